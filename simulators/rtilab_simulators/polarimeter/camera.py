"""A camera behind imperfect retarders. The optics are worked in Jones calculus, unlike rtilab's reduction."""

from io import BytesIO
from typing import Annotated, Any

import numpy as np
import tifffile
from pydantic import Field

from rtilab.acquire.devices import CameraFile
from rtilab.acquire.leds import Led
from rtilab.core.arrays import Array
from rtilab.core.documents import Number, one_of
from rtilab.core.errors import RtilabError
from rtilab.polarimetry.instrument import MOUNTS
from rtilab_simulators.polarimeter.mount import SimulatedMount
from rtilab_simulators.polarimeter.spheres import MATERIALS, Spheres, mueller_of
from rtilab_simulators.shutter import ShutterCamera, ShutterSettings

REFERENCE_EXPOSURE_S = 0.01
BRIGHTNESS = 0.85


class PolarimeterCameraSettings(ShutterSettings):
    scene: Annotated[str, one_of("spheres", "air", *MATERIALS)] = "spheres"
    width: int = Field(360, ge=16, le=2500)
    height: int = Field(240, ge=16, le=2500)
    noise: Number = Field(0.0003, ge=0, le=1)
    black_level: Number = Field(0.01, ge=0, le=1)
    """Like `noise`, a share of full scale."""
    seed: int = Field(0, ge=0)
    retardances: tuple[Number, Number] = (92, 87)
    """At 550 nm; they fall a little towards the red."""
    offsets: tuple[Number, Number] = (1.5, -2.5)
    polariser: Number = 0.8


def _element(axis: float, second: complex) -> Array:
    """The Jones matrix that passes the field along `axis` and multiplies the other by `second`."""
    c, s = np.cos(np.radians(axis)), np.sin(np.radians(axis))
    turn = np.array([[c, s], [-s, c]])
    return np.asarray(turn.T @ np.diag([1, second]) @ turn)


class PolarimeterCamera(ShutterCamera):
    Settings = PolarimeterCameraSettings

    def open(self) -> None:
        settings, rig = self.settings, self.bench.rig
        mounts: list[Any] = [self.bench.mounts.get(name) for name in MOUNTS]
        if not rig.polarimeter or not all(isinstance(mount, SimulatedMount) for mount in mounts):
            raise RtilabError(f"{rig.origin}: this camera needs 'polarimeter', and simulated mounts {MOUNTS}")
        self._mounts: list[SimulatedMount] = mounts
        self._wavelengths = dict(zip(rig.leds, rig.polarimeter.wavelengths_nm, strict=False))
        names = {"spheres": list(MATERIALS), "air": []}.get(settings.scene, [settings.scene])
        self.scene = Spheres(names, settings.width, settings.height) if names else None
        self._rng = np.random.default_rng(settings.seed)
        self._seen: dict[Led, Array] = {}

    def describe(self) -> str:
        return f"simulated, {self.settings.width} × {self.settings.height}, polarised {self.settings.scene}"

    def typical_shot(self) -> tuple[float, int]:
        return max(self.settings.shot_s, self.exposure_s()), 2 * self.settings.width * self.settings.height

    def _radiance(self, led: Led) -> Array:
        settings, wavelength = self.settings, self._wavelengths.get(led, 550)
        if led not in self._seen:
            self._seen[led] = self.scene.matrices(led.direction, wavelength) if self.scene else np.eye(4)
        first, second = (
            _element(
                mount.firmware.degrees + offset, np.exp(-1j * np.radians(delay) * (550 / wavelength) ** 0.3)
            )
            for mount, offset, delay in zip(self._mounts, settings.offsets, settings.retardances, strict=True)
        )
        generated = 2 * mueller_of(first @ _element(0, 0))[:, 0]
        analysed = mueller_of(_element(settings.polariser, 0) @ second)[0]
        return np.asarray(np.tensordot(self._seen[led], np.outer(analysed, generated).astype(np.float32), 2))

    def develop(self, light: list[tuple[Led, float]]) -> list[CameraFile]:
        settings = self.settings
        image = self._rng.normal(settings.black_level, settings.noise, (settings.height, settings.width))
        for led, share in light:
            image += (
                BRIGHTNESS
                * share
                * (led.gain or 1)
                * self.exposure_s()
                / REFERENCE_EXPOSURE_S
                * self._radiance(led)
            )
        tifffile.imwrite(file := BytesIO(), (image.clip(0, 1) * 65535).round().astype(np.uint16))
        return [CameraFile(".tif", file.getvalue())]
