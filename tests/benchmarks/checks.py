"""checks.py STACK: the time that the checks add to reading a sound stack, and that aligning it adds."""

import sys
import time
from dataclasses import replace

import numpy as np

from rtilab import open_stack
from rtilab.stack.alignment import Alignment, as_matrix
from rtilab.stack.checks import checked, glimpses_of
from rtilab.stack.glimpse import Glimpses
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region


def report(name, work):
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{name:32} {time.perf_counter() - wall:5.2f} s wall {time.process_time() - cpu:5.2f} s CPU")


stack = open_stack(sys.argv[1])
whole, frame, glimpses = (
    Region(0, 0, stack.info.width, stack.info.height),
    stack.decode(0),
    glimpses_of(stack),
)
again = Glimpses(stack.info, len(stack))
report("check: sampling the frames", lambda: [again.take(index, frame) for index in range(len(stack))])
report("check: judging them", lambda: checked(stack, lambda _: glimpses))
shaken = Alignment(dict.fromkeys(stack.frames[1:], as_matrix(np.array([2.3, -1.4, 3]), glimpses.shape)))
for name, layers in (("grey", Layers()), ("colour", Layers(mean_colour=True))):
    for kind, steps in (("reading", ()), ("repair: reading again", (shaken,))):
        version = replace(stack, steps=steps, is_checked=True)
        report(f"{kind}, {name}", lambda version=version, layers=layers: Planes.read(version, whole, layers))
