"""Take the room's light out of a frame."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands
from rtilab.stack.encoding import Encoding, full_scale
from rtilab.stack.frame import Frame
from rtilab.stack.images import read_image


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


@dataclass(frozen=True, eq=False)
class Ambient:
    """The correction that subtracts a frame shot with the dome dark."""

    path: Path
    name = "ambient light"
    needs_colour = True

    @cached_property
    def _values(self) -> Array:
        return read_image(self.path)

    def apply(self, frame: Frame, path: Path) -> Frame:
        return replace(frame, values=without_ambient(frame.values, self._values, frame.info.encoding))
