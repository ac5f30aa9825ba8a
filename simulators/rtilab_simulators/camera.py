"""A camera that renders a scene under the lit LEDs, and saves it as a real file."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rtilab.acquire.devices import CameraFile
from rtilab.acquire.leds import Led
from rtilab.core.documents import Number, one_of
from rtilab_simulators.scenes import SCENES, build_scene
from rtilab_simulators.scenes.render import Renderer
from rtilab_simulators.sensor import Sensor
from rtilab_simulators.shutter import ShutterCamera, ShutterSettings

MAX_PIXELS = 61_000_000
# Larger frames are enlarged from this many pixels, with noise added at full size.
RENDERED_PIXELS = 1_000_000
REFERENCE_EXPOSURE_S = 0.01


class SimulatedCameraSettings(ShutterSettings):
    scene: Annotated[str, one_of(*SCENES)] = "coin"
    width: int = Field(960, ge=16, le=20_000)
    height: int = Field(640, ge=16, le=20_000)
    file: Annotated[Literal["jpeg", "tiff"], one_of("jpeg", "tiff")] = "jpeg"
    noise: Number = Field(0.004, ge=0, le=1)
    """Standard deviation, as a share of full scale."""
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _within_the_sensor(self) -> Self:
        if self.width * self.height > MAX_PIXELS:
            raise ValueError("the simulated camera goes up to 60 MP")
        return self


class SimulatedCamera(ShutterCamera):
    Settings = SimulatedCameraSettings

    def open(self) -> None:
        settings = self.settings
        reduction = min(1, (RENDERED_PIXELS / (settings.width * settings.height)) ** 0.5)
        size = round(settings.width * reduction), round(settings.height * reduction)
        self.scene = build_scene(settings.scene, *size, settings.seed)
        self._renderer = Renderer(self.scene)
        self._sensor = Sensor(settings.width, settings.height, settings.file, settings.noise, settings.seed)

    def describe(self) -> str:
        return f"simulated, {self.settings.width} × {self.settings.height}, {self.settings.scene}"

    def develop(self, light: list[tuple[Led, float]]) -> list[CameraFile]:
        radiance = np.zeros((*self.scene.height.shape, 3), np.float32)
        for led, share in light:
            strength = share * (led.gain or 1) * self.exposure_s() / REFERENCE_EXPOSURE_S
            radiance += np.float32(strength) * self._renderer.render(led.direction)
        return [self._sensor.record(radiance)]
