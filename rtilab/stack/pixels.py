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


@kernel
def _weigh_and_add(rgb: Array, rounding: float, grey: Array, sums: Array) -> None:
    # In short runs, the values are still in the cache when they are read the second time.
    for start in range(0, grey.size, 2048):
        run, totals = rgb[3 * start : 3 * (start + 2048)], sums[3 * start :]
        for i in range(len(run)):
            totals[i] += run[i]
        _weigh_channels(run, rounding, grey[start : start + 2048])


def _rounding(image: Array) -> float:
    return 0.5 if image.dtype.kind == "u" else 0.0


def as_rgb(image: Array) -> Array:
    return image if image.ndim == 3 else np.repeat(image[..., None], 3, axis=2)


def to_grey(rgb: Array) -> Array:
    grey = np.empty(rgb.shape[:2], rgb.dtype)
    _weigh_channels(rgb.ravel(), _rounding(rgb), grey.ravel())
    return grey


def to_grey_and_add(rgb: Array, grey: Array, sums: Array) -> None:
    """Write the grey of `rgb`, and add its values to `sums`. Both must be contiguous."""
    _weigh_and_add(rgb.ravel(), _rounding(rgb), grey.ravel(), sums.ravel())


def load_kernels() -> None:
    """The first call of any kernel loads Numba, which takes a while even for cached code."""
    to_grey(np.zeros((1, 1, 3), np.uint8))


@kernel
def _add_rows(rows: Array, table: Array, sums: Array) -> None:
    """Four rows a pass, while they last, which spares most of the writes."""
    length, first = rows.shape[1], len(rows) % 4 if table.size else len(rows)
    for y in range(first):
        row = rows[y]
        if table.size:
            for i in range(length):
                sums[i] += table[np.uint16(row[i])]
        else:
            for i in range(length):
                sums[i] += np.float32(row[i])
    for y in range(first, len(rows), 4):
        a, b, c, d = rows[y], rows[y + 1], rows[y + 2], rows[y + 3]
        for i in range(length):
            upper = table[np.uint16(a[i])] + table[np.uint16(b[i])]
            sums[i] += upper + table[np.uint16(c[i])] + table[np.uint16(d[i])]


@kernel
def _box_means(rows: Array, table: Array, factor: int, out: Array) -> None:
    _, boxes, channels = out.shape
    sums, stride = np.empty(boxes * factor * channels, np.float32), factor * channels
    last_width = rows.shape[1] // channels - (boxes - 1) * factor
    for y in range(len(out)):
        band, means = rows[y * factor : (y + 1) * factor], out[y].reshape(-1)
        share = np.float32(1 / (len(band) * factor))
        sums[:], means[:] = 0, 0
        _add_rows(band, table, sums)
        for offset in range(stride):
            channel = offset % channels
            for x in range(boxes):
                means[np.uint64(x * channels + channel)] += share * sums[np.uint64(x * stride + offset)]
        for i in range(len(means) - channels, len(means)):
            means[i] *= factor / last_width


def shrink(image: Array, factor: int, table: Array | None = None) -> Array:
    """Float32 means of `factor` × `factor` boxes, of `table[image]` if given. Edge boxes may be partial."""
    height, width = image.shape[:2]
    out = np.empty((-(-height // factor), -(-width // factor), image[0, 0].size), np.float32)
    rows = np.ascontiguousarray(image).reshape(height, -1)
    _box_means(rows, np.zeros(0, np.float32) if table is None else table, factor, out)
    return out if image.ndim == 3 else out[..., 0]


def pooled(images: Array, factor: int, combine: np.ufunc = np.add) -> Array:
    """Each box of `factor` pixels a side, in the last two axes, combined. Edge boxes may be partial."""
    for _ in range(2 * (factor > 1)):
        boxes = images[..., ::factor, :].copy()
        for offset in range(1, factor):
            part = images[..., offset::factor, :]
            combine(boxes[..., : part.shape[-2], :], part, out=boxes[..., : part.shape[-2], :])
        images = boxes.swapaxes(-1, -2)
    return np.ascontiguousarray(images)


@kernel
def _scaled_light(stored: Array, table: Array, scales: Array, light: Array) -> None:
    for frame in range(len(stored)):
        source, target, scale = stored[frame], light[frame], scales[frame]
        for i in range(len(source)):
            target[i] = table[source[i]] * scale


def scaled_light(stored: Array, table: Array, scales: Array) -> Array:
    """`table[stored]`, or with an empty table `stored`, times a scale for each frame along the first axis."""
    flat, scales = np.ascontiguousarray(stored).reshape(len(stored), -1), scales.astype(np.float32)
    light = np.empty(flat.shape, np.float32)
    if table.size:
        _scaled_light(flat, table, scales, light)
    else:
        np.multiply(flat, scales[:, None], out=light)
    return light.reshape(stored.shape)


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
