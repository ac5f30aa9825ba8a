"""A small stand-in for a large stack."""

import math
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map
from rtilab.stack.pixels import shrink
from rtilab.stack.planes import Planes, Raster
from rtilab.stack.region import Region

OVERVIEW_PIXELS = 110_000
MOST_SHARP_FRAMES = MOST_COLOUR_FRAMES = 64


@dataclass(frozen=True, eq=False)
class Detail:
    """Part of the planes, with the colour under single lights."""

    raster: Raster
    colours: list[Array]
    """H × W × 3 for every `colour_step`th frame. Empty for grey stacks."""
    colour_step: int
    places: Array
    """2 × H × W: each pixel's row and column in the planes."""


def read_detail(planes: Planes, factor: int, window: Region, raster: Raster | None = None) -> Detail:
    """`window` counts from the corner of the planes. `raster` is its own, if that is already at hand."""
    step, source = math.ceil(len(planes.indices) / MOST_COLOUR_FRAMES), planes.light_colours
    in_frame = window._replace(x=window.x + planes.region.x, y=window.y + planes.region.y)
    colours = (
        thread_map(lambda i: source.light(i, in_frame, factor), planes.indices[::step]) if source else []
    )
    if not np.array_equal(primaries := planes.info.encoding.primaries.astype(np.float32), np.eye(3)):
        colours = [colour @ primaries for colour in colours]
    rows, columns = (np.arange(part.start, part.stop, factor) + factor // 2 for part in window.slices)
    places = np.array(np.meshgrid(rows, columns, indexing="ij"), np.int32)
    return Detail(raster or planes.raster(factor, *window.slices), colours, step, places)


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
        self._detail: Detail | None = None
        self.derived: dict[object, object] = {}
        """A few things that were worked out from the present frames."""

    def keep(self, key: object, value: object) -> None:
        self.derived = dict([*list(self.derived.items())[-3:], (key, value)])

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

    def colour(self, factor: int) -> Array | None:
        """The mean photograph. It is already free of noise, so a few pixels of each box will do."""
        step = max(step for step in range(1, factor // 3 + 2) if factor % step == 0)
        return self.planes.colour(factor // step, slice(None, None, step), slice(None, None, step))

    def detail(self) -> Detail:
        """The same object until a frame is added."""
        planes = self.planes
        if self._detail is None or len(self._detail.raster.signals) != len(planes.indices):
            raster, self.derived = Raster(self.signals(), self.colour(self.factor), planes.lights), {}
            self._detail = read_detail(planes, self.factor, Region(0, 0, *planes.shape[::-1]), raster)
        return self._detail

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
