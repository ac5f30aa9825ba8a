"""Per-pixel kernels on whole frames."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""JPEG's weights, so that grey means the same whichever way a frame was decoded."""


@kernel
def _weigh_channels(rgb: Array, rounding: float, grey: Array) -> None:
    for i in range(grey.size):
        # An unsigned index spares the check for negative ones, which would keep the loop from vectorising.
        at = np.uint64(3 * i)
        red, green, blue = rgb[at], rgb[at + np.uint64(1)], rgb[at + np.uint64(2)]
        grey[i] = (
            LUMA[0] * np.float32(red)
            + LUMA[1] * np.float32(green)
            + LUMA[2] * np.float32(blue)
            + np.float32(rounding)
        )


def to_grey(rgb: Array, out: Array | None = None) -> Array:
    grey = np.empty(rgb.shape[:2], rgb.dtype) if out is None else out
    _weigh_channels(rgb.ravel(), 0.5 if rgb.dtype.kind == "u" else 0.0, grey.ravel())
    return grey


@kernel
def _box_means(rows: Array, table: Array, factor: int, channels: int, out: Array) -> None:
    height, length = rows.shape
    width = length // channels
    sums = np.empty(length, np.float32)
    for y in range(out.shape[0]):
        top, bottom = y * factor, min((y + 1) * factor, height)
        sums[:] = 0
        for row in range(top, bottom, 2):
            # Two rows a pass halves the writes. A last odd row is paired with itself at half weight.
            one, two = rows[row], rows[min(row + 1, bottom - 1)]
            weight = np.float32(1 if row + 1 < bottom else 0.5)
            if table.size:
                for i in range(length):
                    sums[i] += weight * (table[np.uint16(one[i])] + table[np.uint16(two[i])])
            else:
                for i in range(length):
                    sums[i] += weight * (np.float32(one[i]) + np.float32(two[i]))
        for x in range(out.shape[1]):
            left, right = x * factor, min((x + 1) * factor, width)
            for channel in range(channels):
                total = np.float32(0)
                for column in range(left, right):
                    total += sums[column * channels + channel]
                out[y, x, channel] = total / ((bottom - top) * (right - left))


def shrink(image: Array, factor: int, table: Array | None = None) -> Array:
    """Float32 means of `factor` × `factor` boxes, of `table[image]` if given. Edge boxes may be partial."""
    height, width = image.shape[:2]
    out = np.empty((-(-height // factor), -(-width // factor), image[0, 0].size), np.float32)
    rows = np.ascontiguousarray(image).reshape(height, -1)
    _box_means(rows, np.zeros(0, np.float32) if table is None else table, factor, out.shape[2], out)
    return out if image.ndim == 3 else out[..., 0]


@kernel
def _look_up(table: Array, rows: Array, planes: Array) -> None:
    for y in range(len(rows)):
        for channel in range(3):
            row, plane = rows[y], planes[channel, y]
            for x in range(len(plane)):
                plane[x] = table[row[np.uint64(3 * x + channel)]]


def look_up(table: Array, rgb: Array) -> Array:
    """`table[rgb]` for H × W × 3 values, laid out in memory a channel at a time, as analyses read it."""
    planes = np.empty((3, *rgb.shape[:2]), table.dtype)
    _look_up(table, np.ascontiguousarray(rgb).reshape(len(rgb), -1), planes)
    return np.moveaxis(planes, 0, 2)
