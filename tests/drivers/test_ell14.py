from types import SimpleNamespace

import pytest

from rtilab.acquire.devices import DeviceError
from rtilab.core.errors import RtilabError
from rtilab_drivers.ell14 import Ell14Mount, Ell14Settings
from rtilab_simulators.domes.controller import SerialDevice
from rtilab_simulators.polarimeter.mount import Ell14Firmware, SimulatedMountSettings
from rtilab_simulators.port import SimulatedPort

# A real mount's answers, from published logs.
LOGGED = {
    b"0in": b"0IN0E1140050920201501016800023000\r\n",
    b"0gs": b"0GS00\r\n",
    b"0ho0": b"0PO00000000\r\n",
}


class Script(SerialDevice):
    def __init__(self, answers):
        self.answers = LOGGED | answers

    def receive(self, data):
        return self.answers.get(data.strip(), b"")


class Bus(SerialDevice):
    def __init__(self, *mounts):
        self.mounts = mounts

    def receive(self, data):
        return b"".join(mount.receive(data) for mount in self.mounts)


def firmware(address="0", **settings):
    return Ell14Firmware(SimulatedMountSettings(**settings), address)


@pytest.fixture
def connect():
    ports, bench = [], SimpleNamespace(mounts={})

    def opened(device, **settings):
        if not ports:
            ports.append(SimulatedPort(device))
        mount = bench.mounts[len(bench.mounts)] = Ell14Mount(
            Ell14Settings(port=ports[0].name, **settings), bench
        )
        mount.cable = ports[0]
        mount.open()
        return mount

    yield opened
    for each in (*bench.mounts.values(), *ports):
        each.close()


def test_the_documented_bytes(connect):
    mount = connect(Script({b"0ma00004600": b"0GS09\r\n0PO00004603\r\n", b"0ma0000074B": b"0POFFFDD74B\r\n"}))
    assert "11400509" in mount.describe()
    assert mount.turn_to(45) == pytest.approx(45.0075, abs=1e-4)
    assert mount.turn_to(4.6883) == pytest.approx(-355.31 + 360, abs=0.01)


def test_a_bare_ok_is_followed_by_asking_where_it_is(connect):
    assert connect(Script({b"0ma00004600": b"0GS00\r\n", b"0gp": b"0PO00004600\r\n"})).turn_to(45) == 45


@pytest.mark.parametrize("is_reversed", [False, True])
def test_it_reports_where_it_really_stopped(connect, is_reversed):
    mount = connect(device := firmware(miss=0.3, move_s=0.02), reversed=is_reversed)
    for angle in (0, 51.7, -15.1, 359.99, 725):
        reported = mount.turn_to(angle)
        assert 0 < abs(reported - angle) <= 0.31
        assert (reported - (-1 if is_reversed else 1) * device.degrees + 1) % 360 == pytest.approx(
            1, abs=1e-3
        )


def test_two_mounts_share_a_port(connect):
    bus = Bus(firmware("0"), firmware("A"))
    first, second = connect(bus), connect(bus, address="a")
    first.turn_to(10)
    first.close()
    second.turn_to(50)
    assert [round(mount.degrees) for mount in bus.mounts] == [10, 50]
    with pytest.raises(RtilabError, match="two mounts"):
        connect(bus, address="A")


def test_a_jam_is_named_and_the_next_move_works(connect):
    mount = connect(firmware(jams=[2]))
    with pytest.raises(DeviceError, match="mechanical time-out"):
        mount.turn_to(30)
    assert mount.turn_to(30) == pytest.approx(30, abs=0.05)


def test_a_mount_that_stops_short_is_a_fault(connect):
    with pytest.raises(DeviceError, match=r"stops at 31\.02°, not 45"):
        connect(Script({b"0ma00004600": b"0PO00003040\r\n"})).turn_to(45)


def test_another_kind_of_stage_is_refused(connect):
    with pytest.raises(DeviceError, match="is an ELL6"):
        connect(Script({b"0in": b"0IN061140050920201501001F00000000\r\n"}))


def test_silence_ends_in_time(connect, monkeypatch):
    monkeypatch.setattr(Ell14Mount, "answer_s", 0.05)
    with pytest.raises(DeviceError, match=r"address 3 .* heard nothing"):
        connect(firmware(), address=3)


def test_it_connects_again_after_the_cable_was_out(connect):
    mount = connect(firmware())
    mount.cable.unplug()
    with pytest.raises(DeviceError, match="cable"):
        mount.turn_to(20)
    mount.cable.replug()
    assert mount.turn_to(20) == pytest.approx(20, abs=0.05)
