"""The real serial driver, plugged into a simulated controller."""

from typing import Annotated

from rtilab.acquire.bench import Bench
from rtilab.acquire.leds import Led
from rtilab.core.documents import one_of
from rtilab.core.errors import RtilabError
from rtilab_drivers.serial_dome import ControllerSettings, SerialDome, SerialDomeSettings
from rtilab_simulators.domes import CONTROLLERS
from rtilab_simulators.domes.firmata import FirmataController
from rtilab_simulators.domes.nab import NabController
from rtilab_simulators.port import LineFaults, SimulatedPort


class DomeFaults(LineFaults):
    dead_leds: tuple[int, ...] = ()
    """Light numbers, from 1."""


class SimulatedDomeSettings(ControllerSettings):
    controller: Annotated[str, one_of(*CONTROLLERS)] | None = None
    """The simulated device, when `protocol` is a file of your own."""
    faults: DomeFaults = DomeFaults()


class SimulatedDome(SerialDome):
    Settings = SimulatedDomeSettings

    def __init__(self, settings: SimulatedDomeSettings, bench: Bench) -> None:
        shared = settings.model_dump(include=set(ControllerSettings.model_fields))
        super().__init__(SerialDomeSettings(port="a simulated port", **shared), bench)
        # This controller dies with the program.
        self.needs_guardian = False
        rig, self.faults = bench.rig, settings.faults
        if (name := settings.controller or self.protocol.name) not in CONTROLLERS:
            raise RtilabError(f"{rig.origin}: dome.controller: name one of {', '.join(CONTROLLERS)}")
        for number in self.faults.dead_leds:
            if not 1 <= number <= len(rig.leds):
                raise RtilabError(f"{rig.origin}: dome.faults.dead_leds: the rig has no light {number}")
        addresses = [led.address or 0 for led in rig.leds]
        self.controller = CONTROLLERS[name](settings.count or 1 + max(addresses))
        self.controller.leds.dead = {addresses[number - 1] for number in self.faults.dead_leds}
        if isinstance(self.controller, NabController):
            self.controller.uv_address = next((led.address or 0 for led in rig.leds if led.band == "uv"), 64)
        if isinstance(self.controller, FirmataController) and settings.shutter_pin:
            self.controller.shutter_pin = settings.shutter_pin
        self.cable: SimulatedPort | None = None

    def describe(self) -> str:
        return f"simulated, {self.protocol.name} protocol"

    def open(self) -> None:
        self.cable = SimulatedPort(self.controller, faults=self.faults)
        self.port = self.cable.name
        super().open()

    def close(self) -> None:
        super().close()
        if self.cable:
            self.cable.close()


def await_dome(bench: Bench) -> None:
    if isinstance(bench.dome, SimulatedDome) and bench.dome.cable:
        bench.dome.cable.catch_up()


def light_during(bench: Bench, start: float, end: float) -> list[tuple[Led, float]]:
    """The LEDs that were really lit in an exposure, each with the share of it that they lasted."""
    if not isinstance(bench.dome, SimulatedDome):
        raise RtilabError(f"{bench.rig.origin}: a simulated camera needs the simulated dome")
    shares = bench.dome.controller.leds.shares(start, end)
    return [(led, shares[led.address]) for led in bench.rig.leds if led.address in shares]
