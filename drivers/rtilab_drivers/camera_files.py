"""What the cameras share: which files are pictures, whether one has fully arrived, and their order."""

import io
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median

from rtilab.acquire.devices import CameraFile
from rtilab.core.errors import RtilabError
from rtilab.stack.images import IMAGE_SUFFIXES, tiff_end
from rtilab.stack.raw import RAW_SUFFIXES

JPEG_SUFFIXES = (".jpg", ".jpeg")
# These are kept beside a RAW file, but cannot be read.
HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
PICTURE_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES | HEIF_SUFFIXES
# In a followed run, the first shot waits this many timeouts: somebody has to start the dome.
STARTING_TIMEOUTS = 3


def usual_gap_s(times: Sequence[float]) -> float:
    return median(later - earlier for earlier, later in pairwise(times)) if len(times) > 1 else 0


class OrderBroken(RtilabError):
    """Not a DeviceError, because another try would pair later files with the wrong lights."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"{cause}, so the files may no longer match the lights")


def frame_first(files: Iterable[CameraFile]) -> list[CameraFile]:
    """A developed picture goes into frames/ if there is one, and otherwise the RAW file."""

    def rank(file: CameraFile) -> tuple[bool, bool, str]:
        return file.suffix not in IMAGE_SUFFIXES | RAW_SUFFIXES, file.suffix in RAW_SUFFIXES, file.suffix

    ranked = sorted(files, key=rank)
    if ranked and ranked[0].suffix in HEIF_SUFFIXES:
        raise RtilabError(
            "the camera saves HEIF, which rtilab cannot read: choose JPEG or RAW, and HDR PQ off"
        )
    return ranked


def is_whole(file: CameraFile) -> bool:
    """False if the file's own structure shows that its end is missing."""
    if file.suffix in JPEG_SUFFIXES:
        return _is_whole_jpeg(file.data)
    if file.suffix == ".png":
        return b"IEND" in file.data[-64:]
    if file.suffix in RAW_SUFFIXES:
        return _is_whole_raw(file.data)
    return _is_whole_tiff(file.data) if file.suffix in (".tif", ".tiff") else bool(file.data)


def _is_whole_jpeg(data: bytes) -> bool:
    # The thumbnail has an end marker of its own, so the segments before the main scan are stepped over.
    place = 2
    while data[place : place + 1] == b"\xff" and data[place + 1 : place + 2] != b"\xda":
        is_padding = data[place + 1 : place + 2] == b"\xff"
        place += 1 if is_padding else 2 + int.from_bytes(data[place + 2 : place + 4])
    return data.find(b"\xff\xd9", place) > 0


def _is_whole_tiff(data: bytes) -> bool:
    import tifffile

    try:
        with tifffile.TiffFile(io.BytesIO(data)) as tiff:
            return tiff_end(tiff.pages.first) <= len(data)
    except Exception:  # A cut can fall anywhere, and tifffile fails in as many ways.
        return False


def _is_whole_raw(data: bytes) -> bool:
    import rawpy

    try:
        raw = rawpy.imread(io.BytesIO(data)) if data else None
    except rawpy.LibRawError:
        # The camera may be newer than LibRaw.
        return True
    if raw is None:
        return False
    try:
        with raw:
            raw.unpack()
    except rawpy.LibRawError as error:
        return not isinstance(error, rawpy.LibRawIOError | rawpy.LibRawDataError)
    return True
