"""The real serial driver on a simulated controller that the test keeps hold of."""

import time
from contextlib import contextmanager

from rtilab.acquire.bench import Bench
from rtilab_simulators.domes import CONTROLLERS
from rtilab_simulators.port import SimulatedPort
from tests.builders import small_rig

COUNT = 14
LIGHTS = {"rings": [{"count": COUNT, "elevation": 45}]}


def serial_dome(port, protocol, lights=LIGHTS, **settings):
    dome = {"driver": "serial", "port": port, "protocol": protocol, **settings}
    return Bench(small_rig(dome=dome, lights=lights)).dome


@contextmanager
def plugged(protocol, controller=None, lights=LIGHTS, use_socket=False, **settings):
    port = SimulatedPort(controller or CONTROLLERS[protocol](COUNT), use_socket=use_socket)
    dome = serial_dome(port.name, protocol, lights, **settings)
    try:
        dome.open()
        yield dome, port, port.device.leds
    finally:
        dome.close()
        port.close()


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result
