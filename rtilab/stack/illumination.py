"""How the lamps light each place in the frame."""

from dataclasses import dataclass, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.jit import kernel
from rtilab.stack.flat_field import FlatField
from rtilab.stack.stack import Stack


@dataclass(frozen=True, eq=False)
class Illumination:
    """Point lamps over a level surface, and a distant camera."""

    field: FlatField
    distances: Array | None = None
    """From the frame's centre to each lamp, in frame widths. None for distant lamps."""

    @classmethod
    def of(cls, stack: Stack) -> "Illumination":
        """The lamps are near if both their distances and the scale are known."""
        distant = cls(stack.flat_field)
        if stack.lights.distances_mm is None or stack.scale_mm is None:
            return distant
        width_mm, nearest = stack.scale_mm * stack.info.width, stack.lights.distances_mm.min()
        if nearest < width_mm / 4:
            raise RtilabError(
                f"a frame {width_mm:.4g} mm wide does not fit under lamps {nearest:.4g} mm away: "
                "the scale is in mm per pixel, and the dome's radius in mm"
            )
        return replace(distant, distances=stack.lights.distances_mm / width_mm)

    def of_frames(self, indices: list[int]) -> "Illumination":
        return Illumination(
            self.field.of(indices), None if self.distances is None else self.distances[indices]
        )

    def after_flat_field(self) -> "Illumination":
        """For values that are already calibrated."""
        lights = self.field.lights
        level = None if lights.falloff is None else np.zeros_like(lights.falloff)
        return replace(
            self, field=replace(self.field, lights=replace(lights, gains=None, exposures=None, falloff=level))
        )

    @property
    def is_uniform(self) -> bool:
        return self.distances is None and self.field.is_uniform

    def at(self, ys: Array, xs: Array) -> tuple[Array, Array]:
        """Unit directions (N × 3 × shape) and strengths (N × shape) at rows and columns of the frame.

        `ys` and `xs` broadcast to the shape. It is left out of a result that is the same everywhere.
        """
        directions = self.field.lights.directions
        if self.is_uniform:
            return directions, self.field.gains
        u, v = self.field.places(ys, xs)
        strengths = np.empty((len(directions), *u.shape), np.float32)
        strengths[:] = self.field.at(ys, xs)
        if self.distances is not None:
            lamps = np.column_stack([directions, 0.5 / self.distances]).astype(np.float32)
            directions = np.empty((len(lamps), 3, *u.shape), np.float32)
            flat = directions.reshape(len(lamps), 3, -1), strengths.reshape(len(lamps), -1)
            _shine(lamps, u.flatten(), v.flatten(), not self.field.is_uniform, *flat)
        return directions, strengths


@kernel
def _shine(lamps: Array, u: Array, v: Array, is_measured: bool, directions: Array, strengths: Array) -> None:
    """`lamps` are rows of a direction and of half the frame's width over the distance.

    A fall-off measured on a card already holds the inverse square law, and also the slant at which the light
    met the card. The directions now account for the slant, so it is taken out.
    """
    closer = np.empty_like(u)
    for index in range(len(lamps)):
        x, y, z, nearness = lamps[index, 0], lamps[index, 1], lamps[index, 2], lamps[index, 3]
        to_x, to_y, to_z = directions[index, 0], directions[index, 1], directions[index, 2]
        strength = strengths[index]
        # One loop over all six arrays would not be vectorised.
        for i in range(len(u)):
            across, up = x - nearness * u[i], y - nearness * v[i]
            closer[i] = np.float32(1) / np.sqrt(across * across + up * up + z * z + np.float32(1e-9))
        for i in range(len(u)):
            to_x[i] = (x - nearness * u[i]) * closer[i]
        for i in range(len(u)):
            to_y[i] = (y - nearness * v[i]) * closer[i]
        for i in range(len(u)):
            to_z[i] = z * closer[i]
            strength[i] *= np.float32(1) / closer[i] if is_measured else closer[i] * closer[i]
