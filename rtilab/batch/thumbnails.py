"""Small pictures for the index page."""

from pathlib import Path

import numpy as np
from PIL import Image

from rtilab.batch.records import THUMBNAIL
from rtilab.core.arrays import Array
from rtilab.stack.images import read_reduced
from rtilab.stack.pictures import as_rgb, brightened, factor_for_side
from rtilab.stack.stack import Stack

SIDE = 320
_LOW_TO_HIGH = np.array([(38, 52, 110), (42, 130, 150), (150, 196, 130), (250, 236, 170)])


def write_thumbnail(folder: Path, picture: Array) -> None:
    """`picture` is 8-bit sRGB."""
    image = Image.fromarray(np.ascontiguousarray(as_rgb(picture)[..., :3]))
    image.thumbnail((SIDE, SIDE))
    image.save(folder / THUMBNAIL, quality=85)


def _thinned(layer: Array) -> Array:
    step = factor_for_side(layer.shape, 2 * SIDE)
    return layer[::step, ::step]


def stack_picture(stack: Stack) -> Array:
    """The frame lit most nearly from the upper left, as relief is usually shown."""
    frame = stack.frames[int(np.argmax(stack.lights.directions @ [-0.5, 0.5, 0.7]))]
    return brightened(stack.info.encoding.to_linear(_thinned(read_reduced(frame, SIDE))))


def height_picture(heights: Array) -> Array:
    """Dark blue for low, yellow for high, and white where nothing was measured."""
    heights = _thinned(heights)
    known = np.isfinite(heights)
    picture = np.full((*heights.shape, 3), 255, np.uint8)
    if known.any():
        low, high = np.percentile(heights[known], [0.5, 99.5])
        levels = np.linspace(low, high, len(_LOW_TO_HIGH))
        picture[known] = np.transpose([np.interp(heights[known], levels, ramp) for ramp in _LOW_TO_HIGH.T])
    return picture
