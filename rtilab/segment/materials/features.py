"""Per-pixel features that depend as little as possible on which way the pixel faces.

Sorting a signal within each band of elevation removes the azimuth of the slope. The darkest values are
dropped because that is where cast shadows are. What is left still varies with the amount of slope, but
along a thin curve that the map's units can follow.
"""

import copy
from functools import cache

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.jit import kernel
from rtilab.segment.materials.finish import HALF_ANGLES, finish_features, paint_effect
from rtilab.segment.materials.logarithms import take_logarithms
from rtilab.segment.options import By
from rtilab.stack.frame_store import ALL
from rtilab.stack.lights import Lights, angles
from rtilab.stack.planes import Planes, Raster

MOST_BANDS, FEWEST_IN_BAND = 4, 4
DROPPED_SHARE = 0.4
FLOOR_SHARE = 0.03
_TILE = 256


class Recipe(Document):
    """What fixes the meaning of the features."""

    by: By
    floor: float = Field(gt=0)
    """Added before taking logarithms, so that noise in the dark does not dominate."""
    has_colour: bool
    paint_effect: tuple[float, ...] = Field(
        (0.0,) * len(HALF_ANGLES), min_length=len(HALF_ANGLES), max_length=len(HALF_ANGLES)
    )
    """For `finish`: how much of each gloss feature is explained by the paint's albedo, to be taken out."""


def elevation_bands(lights: Lights) -> list[Array]:
    """Indices of the lights in up to four bands, cut wherever that most narrows the elevations."""
    elevation = angles(lights.directions)[1]
    bands = [np.argsort(elevation.round(3), kind="stable")]
    while len(bands) < MOST_BANDS:
        cuts = [
            (
                cut
                * (1 - cut / len(band))
                * (elevation[band[:cut]].mean() - elevation[band[cut:]].mean()) ** 2,
                i,
                cut,
            )
            for i, band in enumerate(bands)
            for cut in range(FEWEST_IN_BAND, len(band) - FEWEST_IN_BAND + 1)
        ]
        gain, i, cut = max(cuts, default=(0, 0, 0))
        if gain < 150:
            break
        bands[i : i + 1] = np.split(bands[i], [cut])
    return bands


@cache
def _sorting_network(count: int) -> list[tuple[int, int]]:
    """Batcher's merge exchange: a fixed list of compare-and-swaps, so that many pixels sort at once."""
    swaps = []
    top = 1 << max(count - 1, 1).bit_length() - 1
    stride = top
    while stride:
        span, phase, distance = top, 0, stride
        while distance:
            swaps += [(i, i + distance) for i in range(count - distance) if i & stride == phase]
            span, phase, distance = span // 2, stride, span - stride
        stride //= 2
    return swaps


@kernel
def _sorted_levels(
    values: Array, table: Array, order: Array, scales: Array, swaps: Array, groups: Array, out: Array
) -> None:
    tile = np.zeros((len(order), _TILE), np.float32)
    bits = tile.view(np.int32)
    for start in range(0, values.shape[1], _TILE):
        size = min(_TILE, values.shape[1] - start)
        for slot in range(len(order)):
            source, target, scale = values[order[slot], start : start + size], tile[slot], scales[slot]
            if table.size:
                for i in range(size):
                    target[i] = table[np.uint16(source[i])] * scale
            else:
                for i in range(size):
                    target[i] = source[i] * scale
        for swap in range(len(swaps)):
            low, high = bits[swaps[swap, 0]], bits[swaps[swap, 1]]
            for i in range(_TILE):
                a, b = low[i], high[i]
                low[i], high[i] = min(a, b), max(a, b)
        for group in range(len(groups)):
            level = out[group, start : start + size]
            share = np.float32(1 / (groups[group, 1] - groups[group, 0]))
            first = tile[groups[group, 0]]
            for slot in range(groups[group, 0] + 1, groups[group, 1]):
                source = tile[slot]
                for i in range(_TILE):
                    first[i] += source[i]
            for i in range(size):
                level[i] = first[i] * share


class Describer:
    """Turns pixels into D × (their shape) features."""

    def __init__(self, recipe: Recipe, lights: Lights, used: Array | None = None) -> None:
        """`used` are the indices of the lights to take the levels from; by default all."""
        self.recipe, self.lights, used = recipe, lights, np.arange(len(lights)) if used is None else used
        bands = [used[band] for band in elevation_bands(lights.pick(used.tolist()))]
        self._order = np.concatenate(bands)
        # Within a band, a flat matte surface should read the same under every light.
        heights = [lights.directions[band, 2].clip(0.15) for band in bands]
        self._scales = np.concatenate([height.mean() / height for height in heights]).astype(np.float32)
        swaps, groups, first = [], [], 0
        for band in bands:
            swaps += [(first + i, first + j) for i, j in _sorting_network(len(band))]
            kept = first + np.arange(int(DROPPED_SHARE * len(band)), len(band))
            parts = np.array_split(kept, min(len(kept), max(4, 10 // len(bands))))
            groups += [(part[0], part[-1] + 1) for part in parts]
            first += len(band)
        self._swaps, self._groups = np.array(swaps, np.int64).reshape(-1, 2), np.array(groups, np.int64)

    def with_recipe(self, recipe: Recipe) -> "Describer":
        other = copy.copy(self)
        other.recipe = recipe
        return other

    @property
    def levels(self) -> int:
        """How many of the first features are logarithms of light."""
        return 0 if self.recipe.by == "finish" else len(self._groups)

    @property
    def depth(self) -> int:
        if self.recipe.by == "finish":
            return len(HALF_ANGLES)
        return len(self._groups) + 2 * self.recipe.has_colour

    def log_stretch(self, features: Array) -> Array:
        """For D × P features: the log of how far each moves as its light is scaled."""
        if self.recipe.by == "finish":
            return np.asarray(np.log(np.tanh(abs(features)) + 1e-6))
        return np.asarray(np.log((1 - self.recipe.floor * np.exp(-features[: self.levels])).clip(1e-6)))

    def of_raster(self, raster: Raster) -> Array:
        if self.recipe.by == "finish":
            return finish_features(raster, self.recipe.floor, self.recipe.paint_effect)
        return self._material(raster.signals, np.zeros(0, np.float32), self._scales, raster.colour)

    def of_planes(self, planes: Planes, factor: int, rows: slice = ALL, columns: slice = ALL) -> Array:
        if factor > 1 or self.recipe.by == "finish":
            return self.of_raster(planes.raster(factor, rows, columns))
        values, table, scales = planes.scaled_block(rows, columns)
        scales = (self._scales * scales[self._order]).astype(np.float32)
        return self._material(values, table, scales, planes.colour(1, rows, columns))

    def _material(self, values: Array, table: Array, scales: Array, colour: Array | None) -> Array:
        levels, shape = len(self._groups), values.shape[1:]
        features = np.empty((levels + 3 * self.recipe.has_colour, values[0].size), np.float32)
        flat = np.ascontiguousarray(values).reshape(len(values), -1)
        _sorted_levels(flat, table, self._order, scales, self._swaps, self._groups, features)
        if colour is not None:
            features[levels:] = np.moveaxis(colour, 2, 0).reshape(3, -1)
        take_logarithms(features.reshape(-1), self.recipe.floor)
        if colour is not None:
            red, green, blue = features[levels:]
            red -= green
            np.subtract(blue, green, out=green)
            features = features[:-1]
        return features.reshape(len(features), *shape)


def recipe_for(raster: Raster, inside: Array, by: By) -> Recipe:
    floor = FLOOR_SHARE * max(float(raster.signals.mean(axis=0)[inside].mean()), 1e-9)
    recipe = Recipe(by=by, floor=floor, has_colour=raster.colour is not None)
    if by != "finish":
        return recipe
    return recipe.model_copy(update={"paint_effect": paint_effect(raster, inside, floor)})
