"""The real serial driver, plugged into a simulated controller."""

from rtilab.acquire.bench import Bench
from rtilab.acquire.leds import Led
from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError
from rtilab_drivers.serial_dome import SerialDome, SerialDomeSettings
from rtilab_simulators.domes.rtilab_firmware import RtilabController
from rtilab_simulators.port import LineFaults, SimulatedPort


class DomeFaults(LineFaults):
    dead_leds: tuple[int, ...] = ()
    """Light numbers, from 1."""


class SimulatedDomeSettings(Document):
    faults: DomeFaults = DomeFaults()


class SimulatedDome(SerialDome):
    Settings = SimulatedDomeSettings

    def __init__(self, settings: SimulatedDomeSettings, bench: Bench) -> None:
        super().__init__(SerialDomeSettings(port="a simulated port"), bench)
        self.controller = RtilabController(1 + max(led.address or 0 for led in bench.rig.leds))
        self.faults = settings.faults
        lights = enumerate(bench.rig.leds, 1)
        self.controller.leds.dead = {led.address or 0 for n, led in lights if n in self.faults.dead_leds}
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


def light_during(bench: Bench, start: float, end: float) -> list[tuple[Led, float]]:
    """The LEDs that were really lit in an exposure, each with the share of it that they lasted."""
    if not isinstance(bench.dome, SimulatedDome):
        raise RtilabError(f"{bench.rig.origin}: a simulated camera needs the simulated dome")
    shares = bench.dome.controller.leds.shares(start, end)
    return [(led, shares[led.address]) for led in bench.rig.leds if led.address in shares]
