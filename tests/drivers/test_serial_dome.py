"""Each controller's quirks, and what the driver does about them."""

import time
from types import SimpleNamespace

import pytest

from rtilab import RtilabError
from rtilab.acquire.devices import DeviceError
from rtilab_drivers import dialogue
from rtilab_drivers import serial_dome as driver
from rtilab_simulators.domes import CONTROLLERS
from rtilab_simulators.domes.southampton import SouthamptonController
from rtilab_simulators.port import LineFaults, SimulatedPort
from tests.drivers.plugged import COUNT, LIGHTS, eventually, plugged, serial_dome


def ring(count):
    return {"rings": [{"count": count, "elevation": 45}]}


@pytest.mark.parametrize("use_socket", [False, True])
def test_a_refusal_is_quoted(use_socket):
    with plugged("rtilab", use_socket=use_socket) as (dome, _, leds):
        dome.light(3, 20)
        with pytest.raises(DeviceError, match="ERR range"):
            dome.light(COUNT, 20)
        assert not leds.lit


def test_a_garbled_command_lights_nothing():
    controller = CONTROLLERS["rtilab"](9)
    assert controller.receive(b"$ON 5 2000*36\n") == b"OK ON 5\n"
    assert controller.receive(b"$ON 7 2000*36\n") == b"ERR checksum\n"
    assert not controller.leds.lit


@pytest.mark.parametrize("protocol", ["southampton", "oxford"])
def test_the_table_reaches_all_76_leds(protocol):
    with plugged(protocol, CONTROLLERS[protocol](76), ring(76)) as (dome, _, leds):
        for address in range(76):
            dome.light(address, 30)
            assert leds.burns[-1].address == address
        assert len(leds.burns) == 76
        assert dome.bench.lamp.limit_s == 2


def test_southampton_is_brought_back_into_step_without_lighting_anything():
    for stray in range(1, 6):
        with plugged("southampton", SouthamptonController(76, version="0.1"), ring(76)) as (dome, port, leds):
            port.device.receive(bytes(stray))
            dome._is_in_step = False
            dome.all_off()
            assert not leds.burns


def test_nab_boots_lit_and_has_its_own_command_for_uv():
    lights = ring(64) | {"list": [{"azimuth": 0, "elevation": 80, "band": "uv"}]}
    with plugged("nab", CONTROLLERS["nab"](65), lights) as (dome, _, leds):
        assert (len(leds.burns), leds.lit) == (64, set())
        dome.light(64, 30)
        assert leds.lit == {64}


@pytest.mark.parametrize("protocol", ["nab", "wled", "firmata", "southampton", "rtilab"])
def test_a_restart_in_mid_shot_spoils_the_shot_and_is_darkened(protocol):
    with plugged(protocol) as (dome, port, leds):
        dome.light(3, 30)
        restarts = [port.device.boot]
        port.device.idle = lambda: restarts.pop()() if restarts else b""
        eventually(lambda: dome._disturbance)
        with pytest.raises(DeviceError, match="restarted"):
            dome.confirm()
        assert not leds.lit
        dome.light(13, 30)
        assert leds.lit == {13}


def test_illuminate_is_set_up_whatever_the_last_program_left():
    controller = CONTROLLERS["illuminate"](COUNT)
    controller.receive(b"ac.0\nl.1.2\n")
    with plugged("illuminate", controller, level=200) as (_, _, leds):
        assert (leds.lit, controller.brightness, controller.auto_clear) == (set(), 200, True)


def test_adalight_frames_are_repeated_and_wled_stays_dark_when_they_expire():
    with plugged("adalight", CONTROLLERS["wled"](COUNT)) as (dome, port, leds):
        dome.light(3, 30)
        eventually(lambda: leds.lit == {3})
        writes = port.writes
        eventually(lambda: port.writes >= writes + 2)
        port.device.expiry_s = 0.01
        dome.close()
        eventually(lambda: not leds.lit)
        time.sleep(0.2)
        assert not leds.lit


def test_another_usb_device_under_the_same_name_is_left_alone(monkeypatch):
    monkeypatch.setattr(driver, "usb_identity", lambda _: (1, 2, "dome"))
    with plugged("rtilab") as (dome, port, _):
        port.unplug()
        monkeypatch.setattr(driver, "usb_identity", lambda _: (1, 2, "printer"))
        eventually(lambda: dome._link is None)
        port.replug()
        writes = port.writes
        with pytest.raises(DeviceError, match="no longer on"):
            dome.all_off()
        assert port.writes == writes


def test_a_guardian_that_fired_or_died_is_replaced_and_spares_the_next_shot():
    with plugged("nab") as (dome, _, leds):
        dome.light(3, 0.05)
        eventually(lambda: not leds.lit)
        dome._guardian.process.kill()
        dome._guardian.process.wait()
        dome.light(4, 30)
        time.sleep(0.5)
        assert leds.lit == {4}
        assert dome._guardian.process.poll() is None


def test_a_guardian_whose_dismissal_was_interrupted_is_replaced():
    with plugged("nab") as (dome, _, leds):
        dome.light(3, 30)
        dome._guardian.dismiss()
        dome.all_off()
        assert not leds.lit and dome._guardian.process.poll() is None


def test_what_a_guardian_wrote_during_a_slow_switch_off_is_checked():
    with plugged("firmata") as (dome, port, leds):
        dome.light(3, 30)
        guardian, watch = dome._guardian, dome._guardian.watch

        def fires_first(limit_s):
            guardian.watch, guardian._state["deadline"] = watch, 0
            # Its "F4 09 01", with one bit flipped.
            port.device.receive(bytes.fromhex("F5 09 01"))
            assert leds.lit == {7}
            return watch(limit_s)

        guardian.watch = fires_first
        dome.all_off()
        assert not leds.lit


def test_a_long_strip_is_lit_only_once_its_frame_has_crossed_the_wire(monkeypatch):
    with plugged("adalight", CONTROLLERS["adalight"](600), count=600) as (dome, port, leds):
        waits = []
        monkeypatch.setattr(dialogue, "time", SimpleNamespace(sleep=waits.append))
        dome.light(3, 30)
        assert sum(waits) >= 600 * 3 * 10 / 115200 > dome.settle_s
        port.catch_up()
        assert leds.lit == {3}


def test_the_wrong_controller_or_port_is_named(tmp_path):
    (profile := tmp_path / "quick.yaml").write_text("based_on: nab\nboot_s: 0\ntimeout_s: 0.05")
    port = SimulatedPort(CONTROLLERS["rtilab"](COUNT))
    with pytest.raises(DeviceError, match="no quick controller answers"):
        serial_dome(port.name, str(profile)).open()
    port.close()
    with pytest.raises(DeviceError, match="does not exist"):
        serial_dome(port.name, "nab").open()


@pytest.mark.parametrize(
    ("protocol", "lights", "settings", "message"),
    [
        ("nab", ring(65), {}, "drives 64 lights"),
        ("southampton", ring(77), {}, "drives 76 lights"),
        ("nab", {"rings": [{"count": 2, "elevation": 9, "band": "uv"}]}, {}, "only one uv light"),
        ("adalight", LIGHTS, {"count": 3}, "the lights need 14"),
        ("firmata", LIGHTS, {"shutter_pin": 5}, "light on its shutter_pin"),
    ],
)
def test_a_rig_that_does_not_fit_is_refused_before_connecting(protocol, lights, settings, message):
    with pytest.raises(RtilabError, match=message):
        serial_dome("unused", protocol, lights, **settings)


def test_seeded_faults_spoil_bytes_and_pull_the_cable():
    with plugged("rtilab") as (dome, port, _):
        port.faults = LineFaults(garbled_bytes=1)
        with pytest.raises(DeviceError):
            dome.light(1, 20)
        with dome._lock:
            port.faults = LineFaults(unplug_after=port.writes, replug_after_s=0.05)
            with pytest.raises(DeviceError, match="lost"):
                dome.light(1, 20)
        eventually(lambda: port.outages[0][1] < float("inf"))
        dome.light(1, 20)
