"""Photometric stereo that withstands shadows and highlights, and works on metal."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.jit import kernel
from rtilab.shape.fitting import LAMP, LANES, TILE, fit_pixels

_CACHE_LINE = 64
_NO_TABLE = np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Surface:
    normals: Array
    """Pixel shape × 3 unit vectors: x right, y up, z to the camera."""
    albedo: Array
    """Diffuse: what the pixel would read, without its gloss, when lit along its normal. Near 0 on metal."""
    gloss: Array
    """The light in the whole lobe, in the units of `albedo`. Rough where no lamp meets the highlight."""
    uncertainty: Array
    """The normal's standard error in degrees; 90 where no light arrived."""
    misfit: Array
    """How far the values scatter round the model, as a share of their mean."""


def solve(
    signals: Array, directions: Array, strengths: Array | None = None, table: Array = _NO_TABLE
) -> Surface:
    """Fit N × (any pixel shape) linear values, each pixel on its own.

    `directions` are unit vectors, N × 3 or N × 3 × pixel shape. `strengths`, N or N × pixel shape, are the
    lights' brightness. Values from 0.97 to 1 may be clipped, and count as lower bounds. With a
    `table` that is not empty, the values are `table[signals]`.
    """
    count, shape = len(signals), signals.shape[1:]
    strengths = np.ones(count) if strengths is None else strengths
    if not count or directions.shape not in ((count, 3), (count, 3, *shape)):
        raise RtilabError(f"directions of shape {directions.shape} do not suit signals of {signals.shape}")
    if strengths.shape not in ((count,), signals.shape):
        raise RtilabError(f"strengths of shape {strengths.shape} do not suit signals of {signals.shape}")
    pixels = signals[0].size
    normals, maps = np.empty((pixels, 3), np.float32), np.empty((4, pixels), np.float32)
    if pixels:
        tiles, lamps = _workspace(2, TILE), _workspace(2 * count, LAMP).reshape(2, count)
        fit_pixels(
            _in_tiles(signals, table), _flat(directions, count, 3), _flat(strengths, count), tiles, lamps,
            tiles.view(np.int32).reshape(2, -1, LANES), lamps.view(np.float32).reshape(2, -1, LANES),
            normals, maps,
        )  # fmt: skip
    return Surface(normals.reshape(*shape, 3), *maps.reshape(4, *shape))


@kernel
def _arrange(signals: Array, table: Array, tiles: Array) -> None:
    for number in range(len(tiles)):
        for lamp in range(len(signals)):
            source, target = signals[lamp, number * LANES : (number + 1) * LANES], tiles[number, lamp]
            if table.size:
                for i in range(len(source)):
                    target[i] = table[np.uint16(source[i])]
            else:
                for i in range(len(source)):
                    target[i] = source[i]
            for i in range(len(source), LANES):
                target[i] = target[i - 1]


def _in_tiles(signals: Array, table: Array) -> Array:
    """In the order in which the fit reads them, so that the processor can fetch ahead."""
    flat = np.require(signals, None if table.size else np.float32, ["C", "W"]).reshape(len(signals), -1)
    tiles = np.empty((-(-flat.shape[1] // LANES), len(flat), LANES), np.float32)
    _arrange(flat, table, tiles)
    return tiles


def _flat(values: Array, *leading: int) -> Array:
    # Numba would compile again for a read-only array.
    return np.require(values, np.float32, ["C", "W"]).reshape(*leading, -1)


def _workspace(count: int, record: np.dtype) -> Array:
    """Zeroed records that start on a cache line."""
    spare = np.zeros(count * record.itemsize + _CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % _CACHE_LINE :][: count * record.itemsize].view(record)
