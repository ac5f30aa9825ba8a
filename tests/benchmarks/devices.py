"""The driver's own cost for each light, and how soon the guardian darkens a dome after SIGKILL."""

import statistics
import time

from rtilab_simulators.domes import CONTROLLERS
from rtilab_simulators.port import SimulatedPort
from tests.drivers.plugged import COUNT, eventually, plugged
from tests.drivers.test_contract import another_program


def switching_ms(protocol):
    with plugged(protocol) as (dome, _, _):
        times = []
        for address in range(COUNT):
            started = time.perf_counter()
            dome.light(address, 5)
            dome.all_off()
            times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def darkening_ms(protocol):
    port = SimulatedPort(CONTROLLERS[protocol](COUNT))
    leds = port.device.leds
    with another_program(600, {protocol: port}) as program:
        eventually(lambda: leds.lit == {6})
        time.sleep(0.2)
        killed = time.monotonic()
        program.kill()
        eventually(lambda: not leds.lit)
    return 1000 * (leds.burns[-1].end - killed)


if __name__ == "__main__":
    print("On a simulated line, which has no baud rate:")
    for name in CONTROLLERS:
        after_kill = "at its own limit" if name == "rtilab" else f"in {darkening_ms(name):.0f} ms"
        print(
            f"{name:12} on and off {switching_ms(name):6.1f} ms   dark after SIGKILL {after_kill}", flush=True
        )
