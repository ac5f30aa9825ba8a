"""A small stand-in for a large stack."""

import math

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map
from rtilab.stack.pixels import shrink
from rtilab.stack.planes import Planes, Raster

OVERVIEW_PIXELS = 110_000
MOST_SHARP_FRAMES = 64


class Overview:
    """Follows `planes`, and shrinks each frame once: what the live map has shrunk, the final one reuses."""

    def __init__(self, planes: Planes) -> None:
        self.planes = planes
        factor = math.ceil(math.sqrt(math.prod(planes.shape) / OVERVIEW_PIXELS))
        self.sharp_factor = factor if factor < 4 else math.ceil(factor / 2)
        self.factor = factor if factor < 4 else 2 * self.sharp_factor
        self._frames: dict[int, Array] = {}
        self._sharp_frames: dict[int, Array] = {}
        self._sharp_step = math.ceil(planes.planned / MOST_SHARP_FRAMES)

    def _add(self, index: int) -> None:
        sharp = self.planes.shrunk(index, self.sharp_factor)
        self._frames[index] = sharp if self.factor == self.sharp_factor else shrink(sharp, 2)
        if index % self._sharp_step == 0:
            self._sharp_frames[index] = sharp

    def signals(self) -> Array:
        """N × H × W in linear light, `factor` times smaller than the planes."""
        indices = self.planes.indices
        thread_map(self._add, [index for index in indices if index not in self._frames])
        return np.stack([self._frames[index] for index in indices])

    def raster(self) -> Raster:
        return Raster(self.signals(), self.planes.colour(self.factor), self.planes.lights)

    def sharp(self) -> Raster:
        """Some of the frames, only `sharp_factor` times smaller: enough to find spheres in."""
        indices = self.planes.indices
        kept = range(0, len(indices), math.ceil(len(indices) / MOST_SHARP_FRAMES))
        # A capture that stops early needs other frames than were put by.
        frames = [
            self._sharp_frames[index]
            if index in self._sharp_frames
            else self.planes.shrunk(index, self.sharp_factor)
            for index in indices[:: kept.step]
        ]
        return Raster(np.stack(frames), None, self.planes.lights.pick(kept))
