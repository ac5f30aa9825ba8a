"""Kill a program while its LED is lit. The guardian must outlive it, and darken the dome."""

import subprocess
import sys
import time

from rtilab_simulators.domes import CONTROLLERS
from rtilab_simulators.port import SimulatedPort

PROGRAM = """
import sys, time
from rtilab import Bench, Rig
dome = {"driver": "serial", "port": sys.argv[1], "protocol": "nab"}
lights = {"rings": [{"count": 8, "elevation": 45}]}
dome = Bench(Rig.model_validate({"dome": dome, "camera": {"driver": "simulated"}, "lights": lights})).dome
dome.open()
dome.light(6, 600)
print(flush=True)
time.sleep(600)
"""

if __name__ == "__main__":
    port = SimulatedPort(CONTROLLERS["nab"](8))
    with subprocess.Popen([sys.executable, "-c", PROGRAM, port.name], stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        lit = port.device.leds.lit
        program.kill()
    assert lit == {6}
    deadline = time.monotonic() + 60
    while port.device.leds.lit:
        assert time.monotonic() < deadline, "the LED stayed lit"
        time.sleep(0.05)
