"""What every controller promises, through the real driver and that controller's own simulator."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from rtilab import RtilabError, capture, verify
from rtilab.acquire.devices import DeviceError
from rtilab.acquire.profiles import bundled
from rtilab_simulators.domes import CONTROLLERS
from rtilab_simulators.domes.controller import SerialDevice
from rtilab_simulators.port import SimulatedPort
from tests.builders import small_rig
from tests.drivers.plugged import COUNT, eventually, plugged, serial_dome

every_protocol = pytest.mark.parametrize("protocol", CONTROLLERS)


def test_every_bundled_protocol_has_a_simulator():
    assert set(bundled("protocol")) == set(CONTROLLERS)


@every_protocol
def test_dark_once_open_then_one_led_at_a_time_then_dark(protocol):
    with plugged(protocol) as (dome, _, leds):
        eventually(lambda: not leds.lit)
        for address in (0, 13, 1, 11):
            dome.light(address, 30)
            eventually(lambda: leds.lit == {address})  # noqa: B023
            dome.confirm()
        dome.all_off()
        eventually(lambda: not leds.lit)
        dome.light(2, 30)
        dome.close()
        eventually(lambda: not leds.lit)
        with pytest.raises(DeviceError, match="not open"):
            dome.light(2, 30)


@every_protocol
def test_a_capture_on_the_simulated_dome(protocol, tmp_path):
    (plan := tmp_path / "plan.yaml").write_text("lights: [1, 4, 8]")
    capture(plan, small_rig(dome={"driver": "simulated", "protocol": protocol}), tmp_path / "out")
    assert verify(tmp_path / "out") == 3


@every_protocol
def test_the_shutter_line_fires_or_is_refused(protocol):
    with plugged(protocol, shutter_pin=COUNT + 2) as (dome, port, leds):
        if protocol not in ("rtilab", "nab", "illuminate", "firmata"):
            with pytest.raises(RtilabError, match="no shutter line"):
                dome.fire_shutter()
            return
        seen = []
        port.device.on_shutter = lambda: seen.append(leds.lit)
        dome.light(3, 30)
        dome.fire_shutter()
        assert seen == [{3}]


@every_protocol
def test_unplugging_is_reported_and_the_dome_goes_dark_when_the_cable_is_back(protocol):
    with plugged(protocol) as (dome, port, leds):
        dome.light(4, 30)
        port.unplug()
        for call in (dome.confirm, dome.all_off):
            with pytest.raises(DeviceError, match="cable"):
                call()
        port.replug()
        eventually(lambda: not leds.lit)
        with pytest.raises(DeviceError, match="not steady"):
            dome.confirm()
        dome.light(5, 30)
        eventually(lambda: leds.lit == {5})
        dome.confirm()


class Spoiler(SerialDevice):
    """Loses or changes one chosen byte on its way to a controller."""

    def __init__(self, controller):
        self.controller, self.leds, self.boot, self.idle = (
            controller,
            controller.leds,
            controller.boot,
            controller.idle,
        )
        self.place, self.flip, self.heard = -1, 0, 0

    def receive(self, data):
        place, self.place, self.heard = self.place, self.place - len(data), self.heard + len(data)
        if 0 <= place < len(data):
            data = data[:place] + (bytes([data[place] ^ self.flip]) if self.flip else b"") + data[place + 1 :]
        return self.controller.receive(data)


def survives_one_fault(protocol, flip, share, shares):
    with plugged(protocol, spoiler := Spoiler(CONTROLLERS[protocol](COUNT))) as (dome, _, leds):
        spoiler.heard = 0
        dome.light(12, 30)
        dome.all_off()
        for place in range(share, spoiler.heard, shares):
            spoiler.place, spoiler.flip = place, flip
            # Holding the driver's lock keeps it from mending the dome before we have looked.
            with dome._lock:
                with suppress(DeviceError):
                    dome.light(12, 30)
                    assert leds.lit == {12}, f"byte {place}"
                for _ in range(3):
                    with suppress(DeviceError):
                        dome.all_off()
                        break
                assert not leds.lit, f"byte {place}"


CHECKED = ["rtilab", "nab", "illuminate", "wled", "firmata"]


@pytest.mark.parametrize(
    ("protocol", "flip"),
    [(name, 0) for name in (*CHECKED, "southampton", "enttec")] + [(name, 2) for name in CHECKED],
)
def test_whichever_byte_is_spoiled_success_means_the_right_light(protocol, flip):
    # Most of the time goes on waiting for answers that never come, so the places are tried side by side.
    shares = 24 if protocol == "wled" else 8
    with ThreadPoolExecutor(shares) as pool:
        list(pool.map(lambda share: survives_one_fault(protocol, flip, share, shares), range(shares)))


PROGRAM = """
import sys, time
from tests.drivers.plugged import serial_dome
domes = [serial_dome(*pair.split("=")) for pair in sys.argv[2:]]
for dome in domes:
    dome.open()
for dome in domes:
    dome.light(6, float(sys.argv[1]))
print(flush=True)
time.sleep(600)
"""


@contextmanager
def another_program(limit_s, ports):
    arguments = [str(limit_s), *(f"{port.name}={protocol}" for protocol, port in ports.items())]
    command = [sys.executable, "-c", PROGRAM, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as program:
        try:
            assert program.stdout.readline()
            yield program
        finally:
            program.kill()
            for port in ports.values():
                port.close()


def test_a_second_program_is_refused_and_a_killed_one_leaves_every_dome_dark():
    ports = {name: SimulatedPort(build(COUNT)) for name, build in CONTROLLERS.items() if name != "rtilab"}
    ports["southampton"].device.version = "0.1"
    ports["adalight"].device.expiry_s = 600
    # Over a socket, as on Windows, the guardian has to open the port for itself.
    ports.pop("nab").close()
    ports["nab"] = SimulatedPort(CONTROLLERS["nab"](COUNT), use_socket=True)
    with another_program(600, ports) as program:
        with pytest.raises(DeviceError, match="another program is using this rig"):
            serial_dome(ports["wled"].name, "wled").open()
        assert all(port.device.leds.lit == {6} for name, port in ports.items() if name != "oxford")
        os.killpg(program.pid, signal.SIGKILL)
        eventually(lambda: not any(port.device.leds.lit for port in ports.values()))
        (dome := serial_dome(ports["wled"].name, "wled")).open()
        dome.close()


def test_a_program_killed_while_its_dome_boots_lit_leaves_it_dark():
    port = SimulatedPort(nab := CONTROLLERS["nab"](COUNT))
    obey, nab.receive = nab.receive, lambda _: b""
    with subprocess.Popen([sys.executable, "-c", PROGRAM, "1", f"{port.name}=nab"]) as program:
        eventually(lambda: port.writes, 60)
        program.kill()
    assert len(nab.leds.lit) == COUNT
    nab.receive = obey
    eventually(lambda: not nab.leds.lit)
    port.close()


def test_a_frozen_program_leaves_every_dome_dark_after_the_limit():
    ports = {name: SimulatedPort(build(COUNT)) for name, build in CONTROLLERS.items()}
    ports["adalight"].device.expiry_s = 600
    with another_program(2, ports) as program:
        os.killpg(program.pid, signal.SIGSTOP)
        eventually(lambda: all(port.device.leds.burns[-1].address == 6 for port in ports.values()))
        eventually(lambda: not any(port.device.leds.lit for port in ports.values()))
