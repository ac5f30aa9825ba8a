"""The little that the checks need of each frame. It is taken as the frame is decoded."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.flat_field import linear_light
from rtilab.stack.frame import Frame
from rtilab.stack.images import ImageInfo
from rtilab.stack.pixels import shrink, to_grey
from rtilab.stack.shifts import TILE, cut_tiles, tile_corners

OVERVIEW_SIDE, THUMBNAIL_SIDE, POINTS_A_SIDE = 512, 192, 48
# More tiles than this, over all the frames, would cost time and tell no more.
_TILES_IN_ALL = 1200


@dataclass(frozen=True, eq=False)
class Glimpse:
    """Pictures are grey linear light, before any flat field."""

    overview: Array
    thumbnail: Array
    tiles: Array
    """P × TILE × TILE, in fine detail. There are none in a tiny frame."""
    points: Array
    """Stored values of evenly spread pixels, a column for each channel."""
    peak: float
    """The highest stored value, if the points leave in doubt what white is."""


class Tiles(NamedTuple):
    of: Callable[[int], Array]
    """A frame's tiles."""
    places: Array
    """Of their middles, from the frame's centre, in the frame's pixels."""
    factor: int


class Glimpses(dict[int, Glimpse]):
    """By frame. They cover the whole frame, so that every region of a stack gets the same repairs."""

    def __init__(self, info: ImageInfo, planned: int) -> None:
        super().__init__()
        self.shape = info.height, info.width
        shrinking = max(self.shape) / (OVERVIEW_SIDE if planned <= 200 else THUMBNAIL_SIDE)
        self._step = math.ceil(shrinking / 3)
        self._box = math.ceil(shrinking / self._step)
        self._further = math.ceil(max(self.shape) / (self._step * self._box * THUMBNAIL_SIDE))
        self.tile_factor = min(1 + max(self.shape) // 2000, max(min(self.shape) // TILE, 1))
        self._most_tiles = int(np.clip(_TILES_IN_ALL // planned, 6, 30 if self.tile_factor < 4 else 16))
        self._corners = tile_corners(self.shape, TILE * self.tile_factor, self._most_tiles)

    def take(self, index: int, frame: Frame) -> None:
        def light(stored: Array, factor: int) -> Array:
            grey = to_grey(stored) if stored.ndim == 3 else stored
            return np.array(linear_light(grey, frame.info.encoding, factor))

        values, tiles = frame.values, np.zeros((0, TILE, TILE), np.float32)
        if len(self._corners):
            cut = cut_tiles(values, self._corners, TILE * self.tile_factor)
            tiles = light(np.concatenate(cut), self.tile_factor).reshape(-1, TILE, TILE)
        # Green stands for grey, as gathering three channels from all over a large frame is slow.
        sparse = values[:: self._step, :: self._step]
        overview = light(sparse[..., 1] if self._step > 1 and sparse.ndim == 3 else sparse, self._box)
        every = slice(None, None, math.ceil(max(self.shape) / POINTS_A_SIDE))
        points = values[every, every].reshape(-1, values[0, 0].size).copy()
        is_plain = values.dtype == np.uint8 or (values.dtype == np.uint16 and points.max() >= 1 << 14)
        peak = float(points.max() if is_plain else values.max())
        self[index] = Glimpse(overview, shrink(overview, self._further), tiles, points, peak)

    def keep(self, indices: list[int]) -> "Glimpses":
        """Those of some frames, numbered from 0."""
        kept = copy.copy(self)
        kept.clear()
        kept.update(enumerate(self[index] for index in indices))
        return kept

    def stacked(self, part: str) -> Array:
        return np.stack([getattr(self[index], part) for index in sorted(self)])

    def from_fine_to_coarse(self) -> Iterator[Tiles]:
        def tiles(of: Callable[[int], Array], corners: Array, side: int, unit: int) -> Tiles:
            middles = (corners + side / 2) * unit - np.array(self.shape) / 2
            return Tiles(of, middles @ np.array([1j, 1]), side * unit // TILE)

        def cut_from(part: str, unit: int) -> Tiles:
            corners = tile_corners(getattr(self[0], part).shape, TILE, self._most_tiles)
            return tiles(
                lambda index: cut_tiles(getattr(self[index], part), corners, TILE), corners, TILE, unit
            )

        unit = self._step * self._box
        levels = [
            tiles(lambda index: self[index].tiles, self._corners, TILE * self.tile_factor, 1),
            cut_from("overview", unit),
            cut_from("thumbnail", unit * self._further),
        ]
        return iter({level.factor: level for level in levels if len(level.places) >= 4}.values())
