"""Layers as Deep Zoom pyramids, numbered as relight does: level 0 is the one that fits a single tile."""

import math
import re
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.files import read_text
from rtilab.core.threads import row_bands, thread_map
from rtilab.relight import jpeg
from rtilab.relight.model import Relightable
from rtilab.stack.images import inspect_image, read_image
from rtilab.stack.pixels import as_rgb

TILE = 256
_DESCRIPTOR = """<?xml version="1.0" encoding="UTF-8"?>
<Image xmlns="http://schemas.microsoft.com/deepzoom/2008" Format="jpg" Overlap="0" TileSize="{tile}">
  <Size Width="{width}" Height="{height}"/>
</Image>
"""


def _finest_level(width: int, height: int, tile: int) -> int:
    return max(0, math.ceil(math.log2(max(width, height) / tile)))


def write_pyramids(image: Relightable, folder: Path, quality: int) -> None:
    def write_row(level: int, source: Relightable | Array, rows: slice) -> Array:
        """Write one row of tiles of every layer, and return it at half size."""
        layers = source.band(rows) if isinstance(source, Relightable) else source[:, rows]
        for number, layer in enumerate(layers):
            tiles = folder / f"plane_{number}_files" / str(level)
            tiles.mkdir(parents=True, exist_ok=True)
            for left in range(0, layer.shape[1], TILE):
                data = jpeg.encode(layer[:, left : left + TILE], quality)
                (tiles / f"{left // TILE}_{rows.start // TILE}.jpg").write_bytes(data)
        return np.stack([np.asarray(Image.fromarray(layer).reduce(2)) for layer in layers])

    source: Relightable | Array = image
    height = image.height
    for level in range(_finest_level(image.width, image.height, TILE), -1, -1):
        halves = thread_map(partial(write_row, level, source), row_bands(height, 1, TILE), "Writing tiles")
        source = np.concatenate(halves, axis=1)
        height = source.shape[1]
    descriptor = _DESCRIPTOR.format(tile=TILE, width=image.width, height=image.height)
    for number in range(len(image.coding.scale) // 3):
        (folder / f"plane_{number}.dzi").write_text(descriptor)


def read_finest(descriptor: Path, width: int, height: int) -> Array:
    """One layer at full size."""
    numbers = dict(re.findall(r"""(\w+)\s*=\s*["'](\d{1,6})["']""", read_text(descriptor, 1 << 20)))
    tile, overlap, *size = (int(numbers.get(key, 0)) for key in ("TileSize", "Overlap", "Width", "Height"))
    if size != [width, height] or tile < 16:
        raise RtilabError(f"{descriptor} does not describe tiles of a {width} × {height} picture")
    tiles = descriptor.with_name(f"{descriptor.stem}_files") / str(_finest_level(width, height, tile))
    layer = np.empty((height, width, 3), np.uint8)
    for row, column in np.ndindex(math.ceil(height / tile), math.ceil(width / tile)):
        path = tiles / f"{column}_{row}.jpg"
        target = layer[row * tile : (row + 1) * tile, column * tile : (column + 1) * tile]
        top, left, info = overlap * (row > 0), overlap * (column > 0), inspect_image(path)
        spare = info.height - top - target.shape[0], info.width - left - target.shape[1]
        if not 0 <= min(spare) <= max(spare) <= overlap or info.dtype != np.uint8:
            raise RtilabError(f"{path} is {info.layout}, which does not fit its place")
        target[:] = as_rgb(read_image(path))[top : top + target.shape[0], left : left + target.shape[1]]
    return layer
