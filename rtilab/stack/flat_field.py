"""The one place that knows how strongly each lamp lights each pixel: its gain times its fall-off."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.encoding import Encoding
from rtilab.stack.lights import Lights
from rtilab.stack.pixels import shrink
from rtilab.stack.region import Region


@dataclass(frozen=True, eq=False)
class FlatField:
    lights: Lights
    width: int
    height: int
    """Of the whole frame, in pixels."""

    @property
    def is_uniform(self) -> bool:
        """Whether one number per frame does, so that stored values and a table can stand for light."""
        return self.lights.falloff is None

    @property
    def gains(self) -> Array:
        """With each frame's exposure."""
        gains = np.ones(len(self.lights)) if self.lights.gains is None else self.lights.gains
        return gains if self.lights.exposures is None else gains * self.lights.exposures

    @property
    def corrections(self) -> list[str]:
        measured = {
            "exposure": self.lights.exposures,
            "gain": self.lights.gains,
            "fall-off": self.lights.falloff,
        }
        return [name for name, values in measured.items() if values is not None]

    def of(self, indices: list[int]) -> "FlatField":
        return FlatField(self.lights.pick(indices), self.width, self.height)

    def places(self, ys: Array, xs: Array) -> list[Array]:
        """Right and up from the frame's centre, in half widths."""
        right, up = (2 * xs + 1 - self.width) / self.width, (self.height - 1 - 2 * ys) / self.width
        return list(np.broadcast_arrays(np.float32(right), np.float32(up)))

    def at(self, ys: Array, xs: Array) -> Array:
        """N × the shape that rows and columns of the frame broadcast to. Uniform sides have length 1."""
        u, v = self.places(ys, xs)
        gains = self.gains.astype(np.float32).reshape(-1, *[1] * u.ndim)
        if self.lights.falloff is None:
            return gains
        terms = np.stack([u, v, u * u, u * v, v * v])
        strengths: Array = np.exp(np.tensordot(self.lights.falloff.astype(np.float32), terms, 1))
        strengths *= gains
        return strengths

    def over(self, region: Region, factor: int = 1) -> Array:
        """N × H × W at the middles of a region's boxes."""
        ys, xs = (np.arange(part.start, part.stop, factor) + (factor - 1) / 2 for part in region.slices)
        return self.at(ys[:, None], xs)

    def light(self, stored: Array, encoding: Encoding, region: Region, factor: int = 1) -> Array:
        """One frame's `region`, given as stored values, in calibrated light. For a field of one lamp."""
        light = linear_light(stored, encoding, factor)
        if not self.corrections:
            return light
        [strength] = self.over(region, factor)
        return np.asarray(light / (strength[..., None] if light.ndim == 3 else strength))


def linear_light(stored: Array, encoding: Encoding, factor: int = 1) -> Array:
    """Float32 linear light, averaged over boxes of `factor` pixels a side."""
    if factor == 1:
        return encoding.to_linear(stored)
    if stored.dtype.kind == "f":
        return shrink(encoding.to_linear(stored), factor)
    return shrink(stored, factor, encoding.table(stored.dtype))
