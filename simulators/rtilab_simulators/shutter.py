"""What the simulated cameras share: a shutter that sees only the light that the dome really gave."""

import time
from abc import abstractmethod
from contextlib import ExitStack
from typing import Any

from pydantic import Field

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import Camera, CameraFile
from rtilab.acquire.leds import Led
from rtilab.core.documents import Document, Number
from rtilab_simulators.dome import await_dome, light_during
from rtilab_simulators.faults import CameraFaults, Mishaps, full_disk

WINDOW = Led(azimuth=200, elevation=55)


class ShutterSettings(Document):
    exposure_s: Number = Field(0.01, gt=0)
    shot_s: Number = Field(0, ge=0, le=600)
    """The least time from trigger to file."""
    room_light: Number = Field(0, ge=0, le=10)
    """A window's light, as a share of an LED's."""
    faults: CameraFaults = CameraFaults()


class ShutterCamera(Camera):
    _triggered = 0.0
    _light: list[tuple[Led, float]]

    def __init__(self, settings: Any, bench: Bench) -> None:
        super().__init__(settings, bench)
        self.mishaps, self._disk = Mishaps(settings.faults), ExitStack()

    @abstractmethod
    def develop(self, light: list[tuple[Led, float]]) -> list[CameraFile]:
        """The files of a shot under these LEDs, each lit for that share of the exposure."""

    def close(self) -> None:
        self._disk.close()

    def exposure_s(self) -> float:
        return float(self.settings.exposure_s) * (
            1 + self.mishaps.is_past(self.mishaps.faults.exposure_after)
        )

    def typical_shot(self) -> tuple[float, int]:
        settings = dict(self.settings)
        pixels = settings.get("width", 2000) * settings.get("height", 1500)
        size = 6 * pixels if settings.get("file") == "tiff" else pixels // 3
        return max(self.settings.shot_s, self.exposure_s() + 0.02 + pixels / 4e7), size

    def current_settings(self) -> dict[str, str]:
        return {"shutter": f"{self.exposure_s():g}"}

    def expose(self) -> None:
        faults = self.mishaps.faults
        self.mishaps.trigger()
        if faults.disk_full_after is not None and self.mishaps.shots == 1:
            self._disk.enter_context(full_disk(faults.disk_full_after))
        await_dome(self.bench)
        self._triggered = time.monotonic()
        time.sleep(self.exposure_s())
        self._light = light_during(self.bench, self._triggered, self._triggered + self.exposure_s())
        if self.mishaps.strikes(faults.unlit):
            self._light = []
        if self.settings.room_light:
            self._light = [*self._light, (WINDOW, self.settings.room_light)]

    def download(self) -> list[CameraFile]:
        files = self.mishaps.deliver(lambda: self.develop(self._light))
        time.sleep(max(0, self._triggered + self.settings.shot_s - time.monotonic()))
        return files
