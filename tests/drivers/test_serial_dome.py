import pytest

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import DeviceError
from rtilab_simulators.domes.rtilab_firmware import RtilabController
from rtilab_simulators.port import SimulatedPort
from tests.builders import small_rig


@pytest.mark.parametrize("use_socket", [False, True])
def test_the_driver_lights_one_led_at_a_time(use_socket):
    port = SimulatedPort(controller := RtilabController(9), use_socket=use_socket)
    dome = Bench(small_rig(dome={"driver": "serial", "port": port.name})).dome
    dome.open()
    for address in (3, 8):
        dome.light(address, 20)
        assert controller.leds.lit == {address}
    with pytest.raises(DeviceError, match="ERR range"):
        dome.light(9, 20)
    assert not controller.leds.lit
    port.close()
    with pytest.raises(DeviceError, match="lost"):
        dome.light(1, 20)
    dome.close()


def test_a_garbled_command_lights_nothing():
    controller = RtilabController(9)
    assert controller.receive(b"$ON 5 2000*36\n") == b"OK ON 5\n"
    assert controller.receive(b"$ON 7 2000*36\n") == b"ERR checksum\n"
    assert not controller.leds.lit
