"""Calibrating from a real stack of 41 frames of 12 MP, against only decoding it."""

import statistics
import tempfile

from tests.benchmarks.measure import RTILAB, data, timed, tool

if __name__ == "__main__":
    stack = data() / "stacks/one-birr"
    with tempfile.TemporaryDirectory() as out:
        timed(command := [*RTILAB, "calibrate", stack, "-o", out])
        pairs = [(timed(command), timed([*tool("peers.py"), "decode", stack])[0]) for _ in range(3)]
    ratio = statistics.median(seconds / decoding for (seconds, _), decoding in pairs)
    print(f"calibrate one-birr  {ratio:.2f} × decoding it  {max(gib for (_, gib), _ in pairs):.2f} GiB")
