"""One decoded frame, and the corrections that are made to its pixels as it is read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.encoding import full_scale
from rtilab.stack.images import ImageInfo

CLIPPED_LEVEL = 0.995


@dataclass(frozen=True, eq=False)
class Frame:
    values: Array
    """As stored: H × W or H × W × 3."""
    info: ImageInfo
    missing: Array | None = None
    """H × W: true where nothing was measured, and the values only fill in. None if there is no such pixel."""

    @classmethod
    def of(cls, values: Array, info: ImageInfo) -> "Frame":
        """From values as decoded. Those that are not numbers become 0, in place."""
        if values.dtype.kind != "f" or (is_number := np.isfinite(values)).all():
            return cls(values, info)
        values[~is_number] = 0
        return cls(values, info, np.asarray(~is_number.all(axis=2) if values.ndim == 3 else ~is_number))


def is_clipped(stored: Array) -> Array:
    """Where any channel of H × W (× 3) values is at full scale. Floats have no such limit."""
    if stored.dtype.kind == "f":
        return np.zeros(stored.shape[:2], bool)
    full = stored >= int(CLIPPED_LEVEL * full_scale(stored.dtype))
    return np.asarray(full[..., 0] | full[..., 1] | full[..., 2] if full.ndim == 3 else full)


class Correction(Protocol):
    """A change to a frame's pixels that gives stored values again, so that no later step need know of it.

    What is one number per lamp, or smooth across the frame, belongs in the flat field instead.
    """

    @property
    def name(self) -> str:
        """For a result's record."""

    @property
    def needs_colour(self) -> bool:
        """Whether frames must be decoded in colour even when only grey is wanted."""

    def apply(self, frame: Frame, path: Path) -> Frame:
        """`path` says which frame this is."""
