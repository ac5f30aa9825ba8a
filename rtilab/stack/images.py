"""Inspect and decode single JPEG, PNG, TIFF and RAW files. The orientation tag is ignored."""

import logging
import mmap
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import imagecodecs
import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.ownership import PNG_MARK
from rtilab.stack.encoding import ADOBE_RGB, SRGB, UNTAGGED, Encoding, gamma_encoding, profile_encoding
from rtilab.stack.exif import Exposure, exposure_in, is_adobe_rgb, tags_of
from rtilab.stack.pixels import to_grey
from rtilab.stack.raw import DEVELOPED, develop, is_raw, raw_exposure, raw_layout

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff"}
MAX_PIXELS = 250_000_000
_SIGNATURES = {b"\xff\xd8": "jpeg", b"\x89P": "png", b"II": "tiff", b"MM": "tiff"}

# Damage is reported once, by us.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class ImageInfo:
    width: int
    height: int
    is_colour: bool
    dtype: np.dtype
    """Of the array that `read_image` returns."""
    encoding: Encoding
    orientation: int = field(default=1, compare=False)
    """The tag by which viewers turn the picture."""
    exposure: Exposure = field(default=Exposure(), compare=False)

    @property
    def layout(self) -> str:
        depth = "float" if self.dtype.kind == "f" else f"{8 * self.dtype.itemsize}-bit"
        return f"{self.width} × {self.height} {depth} {'colour' if self.is_colour else 'grey'}"


@contextmanager
def opened_image(path: Path) -> Iterator[str]:
    """Yield the file's real format, and word whatever a decoder raises."""
    with path.open("rb") as file:
        signature = file.read(2)
    kind = "raw" if signature and is_raw(path) else _SIGNATURES.get(signature)
    if not kind:
        raise RtilabError(f"{path} is {'not a JPEG, PNG, TIFF or RAW image' if signature else 'empty'}")
    try:
        yield kind
    except (OSError, ValueError, RuntimeError, SyntaxError, LookupError, TypeError, struct.error) as error:
        detail = "" if isinstance(error, LookupError) else f" ({error})"
        raise RtilabError(f"{path} is damaged or truncated{detail}") from None


def inspect_image(path: Path) -> ImageInfo:
    """Read the header and check that the file is whole, without decoding it."""
    with opened_image(path) as kind:
        if kind == "raw":
            info = ImageInfo(*raw_layout(path), np.dtype(np.uint16), DEVELOPED, exposure=raw_exposure(path))
        else:
            info = _inspect_tiff(path) if kind == "tiff" else _inspect_jpeg_or_png(path, kind)
    check_size(path, info.width, info.height)
    return info


def check_size(path: Path, width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise RtilabError(f"{path} is {width} × {height}; the limit is {MAX_PIXELS // 10**6} MP")


def usual_encoding(profile: bytes | None, dtype: np.dtype) -> Encoding:
    return profile_encoding(profile) if profile else SRGB if dtype == np.uint8 else UNTAGGED


def _inspect_jpeg_or_png(path: Path, kind: str) -> ImageInfo:
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        image = JpegImageFile(file) if kind == "jpeg" else PngImageFile(file)
        # The search starts after the header, whose thumbnail has an end marker of its own.
        if data.rfind(b"\xff\xd9" if kind == "jpeg" else b"IEND\xaeB`\x82", file.tell()) < 0:
            raise RtilabError(f"{path} is truncated")
        dtype = np.dtype(np.uint16 if kind == "png" and data[24] == 16 else np.uint8)
        is_colour = bool(data[25] & 2) if kind == "png" else image.mode != "L"
        # For a PNG with none in its header, Pillow would decode the picture to look for EXIF after it.
        tags = tags_of(image.getexif()) if "exif" in image.info else {}
    if image.mode == "CMYK":
        raise RtilabError(f"{path} is CMYK; save it as RGB")
    encoding = usual_encoding(image.info.get("icc_profile"), dtype)
    if "icc_profile" not in image.info:
        if "srgb" in image.info:
            encoding = SRGB
        elif gamma := image.info.get("gamma"):
            encoding = gamma_encoding(1 / gamma)
        elif is_adobe_rgb(tags):
            encoding = ADOBE_RGB
    orientation = tags.get("Orientation", 1)
    return ImageInfo(image.width, image.height, is_colour, dtype, encoding, orientation, exposure_in(tags))


def main_page(file: "TiffFile") -> "TiffPage":
    """The first of the largest pictures: a thumbnail may come before it, or hold it as a sub-image."""
    first = file.pages.first
    pages = [page.aspage() for page in (*islice(file.pages, 4), *islice(first.pages or (), 4))]
    return max(pages, key=lambda page: page.imagewidth * page.imagelength)


def tiff_end(page: "TiffPage") -> int:
    """How long a file must be to hold all of this page's pixels."""
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))


def _inspect_tiff(path: Path) -> ImageInfo:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = main_page(file)
        if tiff_end(page) > path.stat().st_size:
            raise RtilabError(f"{path} is truncated")
        dtype = np.dtype(np.float32 if page.dtype and page.dtype.kind == "f" else page.dtype)
        if dtype not in (np.uint8, np.uint16, np.float32) or page.photometric not in (1, 2, 6):
            raise RtilabError(f"{path} is not grey or RGB in 8 bits, 16 bits or float")
        encoding = usual_encoding(page.iccprofile, dtype)
        tags = file.pages.first.tags
        return ImageInfo(
            page.imagewidth, page.imagelength, page.samplesperpixel >= 3, dtype, encoding,
            int(tags.valueof("Orientation", 1)), exposure_in(tags.valueof("ExifTag", {})),
        )  # fmt: skip


def read_image(
    path: Path, *, grey: bool = False, spare: Array | None = None, keep_nan: bool = False
) -> Array:
    """Stored values as H × W or H × W × 3, in uint8, uint16 or float32. Alpha is dropped.

    `spare` is what this returned for a file of the same layout, and may be overwritten.
    """
    with opened_image(path) as kind:
        if kind == "jpeg":
            space = "GRAYSCALE" if grey else None
            image = imagecodecs.jpeg8_decode(path.read_bytes(), outcolorspace=space, out=spare)
        elif kind == "raw":
            image = develop(path)
        else:
            image = imagecodecs.png_decode(path.read_bytes()) if kind == "png" else _read_tiff(path)
    if image.dtype.kind == "f" and not keep_nan:
        np.nan_to_num(image, copy=False, posinf=0, neginf=0)
    if image.ndim == 3:
        image = np.ascontiguousarray(image[..., :3] if image.shape[2] >= 3 else image[..., 0])
    return to_grey(image) if grey and image.ndim == 3 else image


def read_reduced(path: Path, side: int) -> Array:
    """As `read_image`, but a JPEG or RAW may come smaller, and much sooner: at least `side` pixels long."""
    from PIL.JpegImagePlugin import JpegImageFile

    with opened_image(path) as kind:
        if kind == "jpeg":
            with JpegImageFile(path) as image:
                image.draft(None, (side, 1) if image.width > image.height else (1, side))
                return np.asarray(image)
        if kind == "raw" and max(raw_layout(path)) >= 2 * side:
            return develop(path, half_size=True)
    return read_image(path)


def _read_tiff(path: Path) -> Array:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = main_page(file)
        image = page.asarray(maxworkers=1)
    if page.axes.startswith("S"):
        image = np.moveaxis(image, 0, -1)
    if image.dtype.kind == "f":
        return image.astype(np.float32, copy=False)
    return image << (8 * image.itemsize - page.bitspersample) if page.bitspersample % 8 else image


def write_png(path: Path, image: Array) -> None:
    # Run-length matching is several times faster than zlib's default and nearly as small on photographs.
    data = memoryview(imagecodecs.png_encode(np.ascontiguousarray(image), level=1, strategy=3, filter=16))
    # A text chunk after the header says that the file is ours to replace.
    chunk = b"tEXt" + PNG_MARK
    with path.open("wb") as file:
        file.writelines(
            [data[:33], len(PNG_MARK).to_bytes(4), chunk, zlib.crc32(chunk).to_bytes(4), data[33:]]
        )
