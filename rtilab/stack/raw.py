"""Develop a camera's RAW file into linear light, the same way for every frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.stack.encoding import Encoding
from rtilab.stack.exif import Exposure

RAW_SUFFIXES = {
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".fff", ".iiq", ".nef", ".nrw", ".orf",
    ".pef", ".raf", ".rw2", ".rwl", ".srw",
}  # fmt: skip
DEVELOPED = Encoding("linear, developed from RAW")


class UnknownRaw(RtilabError):
    """LibRaw does not know the format, perhaps because the camera is newer than it."""


def is_raw(path: Path) -> bool:
    # Most RAW files begin like a TIFF, so only the name tells.
    return path.suffix.lower() in RAW_SUFFIXES


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import rawpy

    try:
        with path.open("rb") as file, rawpy.imread(file) as raw:
            yield raw
    except rawpy.LibRawFileUnsupportedError:
        raise UnknownRaw(f"{path} is damaged, or a kind of RAW file that rawpy does not know") from None
    except rawpy.LibRawError:
        raise RtilabError(f"{path} is damaged or truncated") from None


def _window(sizes: Any) -> tuple[slice, slice]:
    """The part of the sensor that the camera's own JPEG shows, so that regions and masks fit both."""
    top, left = sizes.crop_top_margin - sizes.top_margin, sizes.crop_left_margin - sizes.left_margin
    bottom, right = top + sizes.crop_height, left + sizes.crop_width
    if 0 <= top < bottom <= sizes.height and 0 <= left < right <= sizes.width:
        return slice(top, bottom), slice(left, right)
    return slice(0, sizes.height), slice(0, sizes.width)


def raw_layout(path: Path) -> tuple[int, int, bool]:
    """Width, height, and whether the sensor sees colour."""
    with _opened(path) as raw:
        rows, columns = _window(raw.sizes)
        return columns.stop - columns.start, rows.stop - rows.start, raw.num_colors > 1


def raw_exposure(path: Path) -> Exposure:
    with _opened(path) as raw:
        return Exposure(
            raw.other.shutter_speed or None, raw.other.iso_speed or None, raw.other.aperture or None
        )


def check_raw(path: Path) -> None:
    """Raise unless all of the sensor's data is there."""
    with _opened(path) as raw:
        raw.unpack()


def develop(path: Path, *, half_size: bool = False) -> Array:
    """16-bit linear sRGB, with white where the sensor saturates."""
    import rawpy

    with _opened(path) as raw:
        window = () if half_size else _window(raw.sizes)
        # Nothing may depend on the picture: daylight balance, no brightening, and bilinear interpolation,
        # which unlike the adaptive kinds keeps a sum of lights equal to the sum of their frames.
        image = raw.postprocess(
            demosaic_algorithm=rawpy.DemosaicAlgorithm.LINEAR,
            gamma=(1, 1),
            no_auto_bright=True,
            adjust_maximum_thr=0,
            output_bps=16,
            user_flip=0,
            half_size=half_size,
        )
    return np.ascontiguousarray(image[window])
