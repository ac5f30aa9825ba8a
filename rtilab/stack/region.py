"""Rectangles and masks on a frame."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.stack.drawings import Drawing, read_drawing


class Region(NamedTuple):
    """In pixels, from the top left corner."""

    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def placed(self, layer: Array, frame_shape: tuple[int, int], outside: float = 0) -> Array:
        """A map of this region within a whole frame."""
        if layer.shape[:2] == frame_shape:
            return layer
        frame = np.full((*frame_shape, *layer.shape[2:]), outside, layer.dtype)
        frame[self.slices] = layer
        return frame

    def relative_to(self, outer: "Region") -> "Region":
        """The part that lies in `outer`, measured from its corner. May be empty."""
        left, top = max(self.x - outer.x, 0), max(self.y - outer.y, 0)
        right = min(self.x + self.width - outer.x, outer.width)
        bottom = min(self.y + self.height - outer.y, outer.height)
        return Region(left, top, max(right - left, 0), max(bottom - top, 0))


RegionLike = str | tuple[int, int, int, int] | list[int]


def parse_region(given: RegionLike) -> Region:
    """From four numbers or the text `X,Y,W,H`."""
    fields = re.split(r"[\s,;x]+", given.strip(" ()[]")) if isinstance(given, str) else given
    try:
        region = Region(*map(int, fields))
    except (TypeError, ValueError):
        raise RtilabError(f"a region is X,Y,W,H in whole pixels, not '{given}'") from None
    if min(region) < 0 or 0 in region[2:]:
        raise RtilabError(f"the region {given} is empty or starts outside the frame")
    return region


def region_in_frame(given: RegionLike | None, width: int, height: int) -> Region:
    """The region, checked against the frame; the whole frame if none is given."""
    region = Region(0, 0, width, height) if given is None else parse_region(given)
    if region.x + region.width > width or region.y + region.height > height:
        raise RtilabError(f"the region {','.join(map(str, region))} leaves the {width} × {height} frame")
    return region


@dataclass(frozen=True, eq=False)
class ArrayImage:
    """A mask or strokes that were given as an array and not as a file."""

    values: Array

    def __str__(self) -> str:
        return "the array"


def read_drawn(source: Path | ArrayImage, width: int, height: int, orientation: int = 1) -> Drawing:
    """A mask or strokes as a viewer shows them, on the grid of frames with this `orientation` tag."""
    if not isinstance(source, ArrayImage):
        return read_drawing(source, width, height, orientation)
    values = source.values
    if values.shape not in ((height, width), (height, width, 3)) or values.dtype.kind not in "biuf":
        raise RtilabError(
            f"the array holds {values.dtype} in shape {values.shape}, "
            f"but the frames need numbers in shape {height, width}"
        )
    return Drawing(np.nan_to_num(values.astype(np.uint8) if values.dtype == bool else values))


def read_frame_sized(source: Path | ArrayImage, width: int, height: int, orientation: int = 1) -> Array:
    """H × W or H × W × 3, and 0 where it is transparent."""
    drawing = read_drawn(source, width, height, orientation)
    if drawing.alpha is not None:
        drawing.values[drawing.alpha < 128] = 0
    return drawing.values


def read_mask(path: Path | ArrayImage, width: int, height: int, orientation: int = 1) -> Array:
    """True where a frame-sized image is opaque, and nearer its brightest value than black."""
    drawing = read_drawn(path, width, height, orientation)
    level: Array = drawing.values.max(axis=2) if drawing.values.ndim == 3 else drawing.values
    if drawing.alpha is None:
        if not level.any():
            raise RtilabError(f"{path} is black everywhere; paint the area to keep white")
        return np.asarray(level > level.max() / 2)
    is_opaque = drawing.alpha > drawing.alpha.max() / 2
    is_bright = is_opaque & (level > (white := level.max(where=is_opaque, initial=0)) / 2)
    # Only black and white paint say more than the transparency does: a cut-out photograph is all inside.
    between = is_opaque & (level > 0.1 * white) & (level < 0.9 * white)
    return np.asarray(is_bright if is_bright.any() and between.sum() < 0.1 * is_opaque.sum() else is_opaque)
