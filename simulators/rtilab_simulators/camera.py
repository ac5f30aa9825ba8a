"""A camera that renders a scene under the lit LEDs, and saves it as a real file."""

import time
from fractions import Fraction
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import ndimage

from rtilab.acquire.devices import CameraFile
from rtilab.acquire.leds import Led
from rtilab.core.arrays import Array
from rtilab.core.documents import Number, one_of
from rtilab.core.errors import RtilabError, unknown
from rtilab.stack.lights import angles
from rtilab_simulators.dome import light_during
from rtilab_simulators.scenes import SCENES, build_scene
from rtilab_simulators.scenes.render import Renderer
from rtilab_simulators.sensor import Sensor
from rtilab_simulators.shutter import WINDOW, ShutterCamera, ShutterSettings

MAX_PIXELS = 61_000_000
# Larger frames are enlarged from this many pixels, with noise added at full size.
RENDERED_PIXELS = 1_000_000
REFERENCE_EXPOSURE_S = 0.01
_DIVISORS = [
    round(step * decade) for decade in (1000, 100, 10) for step in (8, 6.4, 5, 4, 3.2, 2.5, 2, 1.6, 1.25, 1)
]
CHOICES = {
    "shutter": [*(f"1/{divisor}" for divisor in (*_DIVISORS, 8, 6, 5, 4, 3, 2)), "1", "2", "4", "8"],
    "aperture": ["2.8", "4", "5.6", "8", "11", "16"],
    "iso": ["100", "200", "400", "800", "1600"],
}


class SimulatedCameraSettings(ShutterSettings):
    scene: Annotated[str, one_of(*SCENES)] = "coin"
    width: int = Field(960, ge=16, le=20_000)
    height: int = Field(640, ge=16, le=20_000)
    file: Annotated[Literal["jpeg", "tiff"], one_of("jpeg", "tiff")] = "jpeg"
    noise: Number = Field(0.004, ge=0, le=1)
    """Standard deviation, as a share of full scale."""
    seed: int = Field(0, ge=0)
    blur: Number = Field(0, ge=0, le=50)
    """Defocus at f/8, as a standard deviation in rendered pixels."""
    live_view: bool = True
    automatic: bool = False
    """Report automatic exposure, as a camera left on P would."""
    misplaced_deg: Number = Field(0, ge=0, le=20)
    """How far the LEDs really are from where the profile lists them, as an RMS angle."""
    gain_spread: Number = Field(0, ge=0, le=1)
    """The standard deviation of the logarithm of the LEDs' brightness."""
    lamp_distance: Number | None = Field(None, ge=2)
    """In half widths of the frame. Light then falls off across the frame, but its direction stays one."""

    @model_validator(mode="after")
    def _within_the_sensor(self) -> Self:
        if self.width * self.height > MAX_PIXELS:
            raise ValueError("the simulated camera goes up to 60 MP")
        return self


class SimulatedCamera(ShutterCamera):
    Settings = SimulatedCameraSettings
    _aperture, _iso = "8", "100"

    def open(self) -> None:
        settings, self._first_exposure_s = self.settings, self.settings.exposure_s
        reduction = min(1, (RENDERED_PIXELS / (settings.width * settings.height)) ** 0.5)
        size = round(settings.width * reduction), round(settings.height * reduction)
        self.scene = build_scene(settings.scene, *size, settings.seed)
        self._renderer = Renderer(self.scene)
        self._sensor = Sensor(settings.width, settings.height, settings.file, settings.noise, settings.seed)
        self._viewfinder = Sensor(*size, "jpeg", settings.noise, settings.seed)
        self._true_leds = {led.address: self.true_led(led) for led in self.bench.rig.nominal_leds}

    def true_led(self, listed: Led) -> Led:
        """Where an LED really is, and how bright: what calibration should find."""
        rng = np.random.default_rng([self.settings.seed, listed.address or 0])
        moved = listed.direction + rng.normal(0, np.radians(self.settings.misplaced_deg) / 2**0.5, 3)
        truth = {"gain": (listed.gain or 1) * float(rng.lognormal(0, self.settings.gain_spread))}
        if self.settings.misplaced_deg:
            azimuth, elevation = angles(moved / np.linalg.norm(moved))
            truth |= {"azimuth": float(azimuth), "elevation": float(elevation)}
        return listed.model_copy(update=truth)

    def describe(self) -> str:
        return f"simulated, {self.settings.width} × {self.settings.height}, {self.settings.scene}"

    def frame_size(self) -> tuple[int, int]:
        return self.settings.width, self.settings.height

    def current_settings(self) -> dict[str, str]:
        labels = {float(Fraction(label)): label for label in CHOICES["shutter"]}
        shutter = labels.get(self.exposure_s(), f"{self.exposure_s():g}")
        return {"shutter": shutter, "aperture": self._aperture, "iso": self._iso}

    def setting_choices(self) -> dict[str, list[str]]:
        return CHOICES

    def change_setting(self, name: str, value: str) -> None:
        if name not in CHOICES:
            raise RtilabError(unknown("setting", name, CHOICES))
        if value not in CHOICES[name] and (name, value) != ("shutter", f"{self._first_exposure_s:g}"):
            raise RtilabError(unknown(name, value, CHOICES[name]))
        if name == "shutter":
            self.settings = self.settings.model_copy(update={"exposure_s": float(Fraction(value))})
        else:
            setattr(self, f"_{name}", value)

    def automatic_settings(self) -> list[str]:
        return ["Exposure is automatic: turn the mode dial to M."] if self.settings.automatic else []

    def live_view(self) -> bytes | None:
        if not self.settings.live_view:
            return None
        now = time.monotonic()
        light = [*light_during(self.bench, now - 0.001, now), (WINDOW, self.settings.room_light)]
        return self._viewfinder.record(self._radiance([each for each in light if each[1]])).data

    def develop(self, light: list[tuple[Led, float]]) -> list[CameraFile]:
        return [self._sensor.record(self._radiance(light))]

    def _radiance(self, light: list[tuple[Led, float]]) -> Array:
        opening = 8 / float(self._aperture)
        exposure = self.exposure_s() / REFERENCE_EXPOSURE_S * opening**2 * int(self._iso) / 100
        radiance = np.zeros((*self.scene.height.shape, 3), np.float32)
        for believed, share in light:
            led = self._true_leds.get(believed.address, believed)
            strength = share * (led.gain or 1) * exposure * self._falloff(led)
            radiance += np.asarray(strength, np.float32) * self._renderer.render(led.direction, led.band)
        if blur := self.settings.blur * opening:
            return ndimage.gaussian_filter(radiance, (blur, blur, 0))
        return radiance

    def _falloff(self, led: Led) -> Array | float:
        """Inverse square and slant: on a flat table, the inverse cube of the distance."""
        if not (distance := self.settings.lamp_distance):
            return 1.0
        height, width = self.scene.height.shape
        x, y, z = led.direction * distance * width / 2
        rows, columns = np.ogrid[:height, :width]
        squared = (columns - (width - 1) / 2 - x) ** 2 + ((height - 1) / 2 - rows - y) ** 2 + z**2
        return np.asarray((squared / (x * x + y * y + z * z)) ** -1.5)[..., None]
