"""A map of classes as files: the labels themselves, and their colours painted over a photograph."""

import colorsys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile

from rtilab.core.arrays import Array

OVERLAY_SIDE = 2048
# Okabe and Ito's set comes first: people with colour blindness can tell its members apart.
_FIRST = ["#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#9467e0"]
_REST = [colorsys.hsv_to_rgb(0.382 * i % 1, 0.45 + 0.25 * (i % 3), 0.95 - 0.25 * (i % 2)) for i in range(247)]
PALETTE = [*_FIRST, *("#" + bytes(round(255 * c) for c in rgb).hex() for rgb in _REST)]


def paint_classes(picture: Array, labels: Array, colours: Sequence[str]) -> Array:
    """Tint an 8-bit picture by class, keeping its shading. Pixels outside every class turn dark."""
    # Green carries most of the brightness.
    shade = picture[..., 1] if picture.ndim == 3 else picture
    tints = np.array([[0, 0, 0], *(list(bytes.fromhex(colour[1:])) for colour in colours)])
    level = np.arange(256)[None, :, None] / 255
    table = tints[:, None] * (0.5 + 0.3 * level) + 255 * 0.2 * level**2
    table[0] = 110 * level[0]
    painted: Array = table.astype(np.uint8).reshape(-1, 3).take(labels.astype(np.uint16) * 256 + shade, 0)
    return painted


def write_map(path: Path, layer: Array) -> None:
    tifffile.imwrite(path, layer, compression="zlib", compressionargs={"level": 1}, rowsperstrip=256)
