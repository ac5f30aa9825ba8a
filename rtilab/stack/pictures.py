"""Small sRGB pictures of a stack, for people to look at."""

import math

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands
from rtilab.stack.encoding import to_display
from rtilab.stack.images import read_reduced
from rtilab.stack.planes import Planes
from rtilab.stack.stack import Stack


def factor_for_side(shape: tuple[int, ...], side: int) -> int:
    """The least shrinking that brings an image within `side` pixels both ways."""
    return math.ceil(max(shape[:2]) / side)


def brightened(linear: Array) -> Array:
    """8-bit sRGB, exposed so that nearly all of the picture is below white."""
    sparse = linear[:: 1 + len(linear) // 200, :: 1 + linear.shape[1] // 200]
    white, shown = np.float32(max(np.percentile(sparse, 99.5), 1e-6)), np.empty(linear.shape, np.uint8)
    # In bands, the steps stay in the cache and need no fresh memory.
    for rows in row_bands(len(linear), linear.shape[1], 1 << 15):
        shown[rows] = to_display(linear[rows] / white)
    return shown


def brightness_for(picture: Array, step: int = 3) -> float:
    """Stacks are exposed for their highlights, so most want brightening. Looks at every `step`th pixel."""
    return round(float(np.clip(225 / max(np.percentile(picture[::step, ::step].max(2), 99), 1), 1, 4)), 1)


def brightened_render(picture: Array) -> tuple[Array, float]:
    """An 8-bit picture as the viewer first shows it, and the factor by which it was brightened."""
    gain = brightness_for(picture)
    return (np.arange(256) * gain).clip(0, 255).astype(np.uint8).take(picture), gain


def mean_picture(planes: Planes, factor: int) -> Array:
    """The mean photograph in 8 bits: colour if the planes hold it, else grey."""
    height, width = (math.ceil(side / factor) for side in planes.shape)
    mean = np.zeros((height, width, 3) if planes.has_colour else (height, width), np.float32)
    primaries = planes.info.encoding.primaries.astype(np.float32)
    # A few lights from all round already look like the mean.
    chosen = planes.indices[:: 1 + len(planes.indices) // 9]
    for band in row_bands(height, width, pixels=1 << 16):
        rows = slice(band.start * factor, band.stop * factor)
        if (colour := planes.colour(factor, rows)) is not None:
            np.matmul(colour.reshape(-1, 3), primaries, out=mean[band].reshape(-1, 3))
            continue
        for index in chosen:
            stored = planes.plane(index, slice(rows.start, rows.stop, factor), slice(None, None, factor))
            mean[band] += planes.encoding.to_linear(stored)
    return brightened(mean)


def stack_picture(stack: Stack, side: int = 640) -> Array:
    """The frame lit most nearly from the upper left, as relief is usually shown, and soon."""
    index = int(np.argmax(stack.lights.directions @ [-0.5, 0.5, 0.7]))
    stored = stack.read(index) if stack.arrays else read_reduced(stack.frames[index], side // 2)
    step = factor_for_side(stored.shape, side)
    light = stack.info.encoding.to_linear(stored[::step, ::step])
    return brightened(light @ stack.info.encoding.primaries if light.ndim == 3 else light)
