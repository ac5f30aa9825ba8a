"""A small stand-in for a large stack."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map, together
from rtilab.stack.pictures import mean_picture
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


def read_detail(
    planes: Planes,
    factor: int,
    window: Region,
    raster: Raster | None = None,
    held: dict[int, Array] | None = None,
) -> Detail:
    """`window` counts from the corner of the planes. `raster` is its own, if that is already at hand.

    `held` keeps the window's colours, by frame, from one call to the next.
    """
    step, source = math.ceil(len(planes.indices) / MOST_COLOUR_FRAMES), planes.light_colours
    in_frame = window._replace(x=window.x + planes.region.x, y=window.y + planes.region.y)
    primaries, known = planes.info.encoding.primaries.astype(np.float32), {} if held is None else held

    def colour_of(index: int) -> Array:
        if index in known:
            return known[index]
        assert source
        colour = source.light(index, in_frame, factor)
        return colour if np.array_equal(primaries, np.eye(3)) else colour @ primaries

    indices = planes.indices[::step] if source else []
    colours = thread_map(colour_of, indices)
    known.clear()
    known.update(zip(indices, colours, strict=True))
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
        self._colours: dict[int, Array] = {}
        self._photographs: dict[tuple[int, int], Array] = {}
        self._raster: Raster | None = None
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

    def raster(self) -> Raster:
        """The same object until a frame is added."""
        if self._raster is None or len(self._raster.signals) != len(self.planes.indices):
            signals, colour = together(self.signals, partial(self.colour, self.factor))
            self._raster, self._detail, self.derived = Raster(signals, colour, self.planes.lights), None, {}
        return self._raster

    def photograph(self, factor: int) -> Array:
        """The mean photograph in 8 bits. It is kept, as every new stroke or choice shows it again."""
        if (key := (len(self.planes.indices), factor)) not in self._photographs:
            self._photographs = {key: mean_picture(self.planes, factor)}
        return self._photographs[key]

    def detail(self) -> Detail:
        planes, raster = self.planes, self.raster()
        if self._detail is None:
            whole = Region(0, 0, *planes.shape[::-1])
            self._detail = read_detail(planes, self.factor, whole, raster, self._colours)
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
