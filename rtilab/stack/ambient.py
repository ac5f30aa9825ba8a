"""Take the room's light out of a frame."""

from functools import cache

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands
from rtilab.stack.encoding import Encoding, full_scale


@cache
def _byte_differences(encoding: Encoding) -> Array:
    levels = np.arange(256, dtype=np.uint8)
    return _difference(levels[:, None], levels[None], encoding).ravel()


def _difference(lit: Array, ambient: Array, encoding: Encoding) -> Array:
    light = np.maximum(encoding.to_linear(lit) - encoding.to_linear(ambient), 0)
    if lit.dtype.kind == "f":
        return encoding.from_linear(light)
    white = full_scale(lit.dtype)
    # A clipped pixel stays clipped, so that no analysis takes it for a measurement.
    return np.where(lit == white, white, encoding.from_linear(light) * white + 0.5).astype(lit.dtype)


def without_ambient(frame: Array, ambient: Array, encoding: Encoding) -> Array:
    """Subtract in linear light, and give stored values again."""
    result = np.empty_like(frame)
    for rows in row_bands(*frame.shape[:2]):
        if frame.dtype == np.uint8:
            result[rows] = _byte_differences(encoding).take(
                frame[rows].astype(np.uint16) << 8 | ambient[rows]
            )
        else:
            result[rows] = _difference(frame[rows], ambient[rows], encoding)
    return result
