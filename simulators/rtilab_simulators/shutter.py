"""What the simulated cameras share: a shutter that sees only the light that the dome really gave."""

import time
from abc import abstractmethod

from pydantic import Field

from rtilab.acquire.devices import Camera, CameraFile
from rtilab.acquire.leds import Led
from rtilab.core.documents import Document, Number
from rtilab_simulators.dome import light_during


class ShutterSettings(Document):
    exposure_s: Number = Field(0.01, gt=0)
    shot_s: Number = Field(0, ge=0, le=600)
    """The least time from trigger to file."""


class ShutterCamera(Camera):
    _triggered = 0.0
    _light: list[tuple[Led, float]]

    @abstractmethod
    def develop(self, light: list[tuple[Led, float]]) -> list[CameraFile]:
        """The files of a shot under these LEDs, each lit for that share of the exposure."""

    def close(self) -> None:
        pass

    def exposure_s(self) -> float:
        return float(self.settings.exposure_s)

    def current_settings(self) -> dict[str, str]:
        return {"shutter": f"{self.exposure_s():g}"}

    def expose(self) -> None:
        self._triggered = time.monotonic()
        time.sleep(self.exposure_s())
        self._light = light_during(self.bench, self._triggered, self._triggered + self.exposure_s())

    def download(self) -> list[CameraFile]:
        files = self.develop(self._light)
        time.sleep(max(0, self._triggered + self.settings.shot_s - time.monotonic()))
        return files
