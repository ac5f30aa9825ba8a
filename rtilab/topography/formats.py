"""One reader for each kind of height file. Each turns the map so that row 0 is the top."""

import io
import json
import math
import re
import zipfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError

MAX_POINTS = 100_000_000
MAX_BYTES = 2 << 30
_UM_PER_M = 1e6


@dataclass(frozen=True)
class Stored:
    """What a file holds: heights in µm unless `in_pixels`, and the pixel size in µm if it gives one."""

    heights: Array
    pixel_size: tuple[float, float] | None = None
    in_pixels: bool = False


def check_shape(path: Path, shape: tuple[int, ...]) -> None:
    sides = [side for side in shape if side != 1]
    if len(sides) != 2 or min(sides) < 2:
        size = " × ".join(map(str, shape)) or "1"
        raise RtilabError(f"{path} holds {size} values, not one grid of heights at least 2 × 2")
    if math.prod(sides) > MAX_POINTS:
        raise RtilabError(
            f"{path} is {sides[1]} × {sides[0]}; the limit is {MAX_POINTS // 10**6} million points"
        )


def _from_metres(heights: Array, dx: float, dy: float) -> Stored:
    """In x3p and sdf, y rises with the row unless its step is negative."""
    upright = heights[:: -1 if dy > 0 else 1, :: 1 if dx > 0 else -1]
    return Stored(upright * _UM_PER_M, (abs(dx) * _UM_PER_M, abs(dy) * _UM_PER_M))


def _standard_x3p(path: Path) -> Path | io.BytesIO:
    """The file, repacked if its root element has the name that x3ptools and fix3p write."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise RtilabError(f"{path} unpacks to more than the {MAX_BYTES >> 30} GiB allowed")
        for name in (name for name in archive.namelist() if name.split("/")[-1] == "main.xml"):
            text, renamed = re.subn(rb"(</?(?:\w+:)?ISO5436)(?=[\s>])", rb"\1_2", archive.read(name))
            if renamed:
                with zipfile.ZipFile(packed := io.BytesIO(), "w") as repaired:
                    for each in archive.namelist():
                        repaired.writestr(each, text if each == name else archive.read(each))
                return io.BytesIO(packed.getvalue())
    return path


def read_x3p(path: Path) -> Stored:
    import x3pio

    # Editors leave the MD5 sums stale; the zip's own checksums still reveal damage.
    file = x3pio.read(_standard_x3p(path), verify=False)
    if not isinstance(file, x3pio.Surface) or len(file.layers) != 1 or not file.layers[0].is_regular_grid:
        raise RtilabError(
            f"{path} holds a profile, scattered points or several layers, not one grid of heights"
        )
    return _from_metres(file.layers[0].z, file.header.x.increment, file.header.y.increment)


def read_sdf(path: Path) -> Stored:
    import sdfio

    content = path.read_bytes()
    # Text files start with "a". Values are apart by spaces, so a comma between digits is a decimal one.
    file = sdfio.SdfFile.loads(re.sub(rb"(?<=\d),(?=\d)", b".", content) if content[:1] == b"a" else content)
    return _from_metres(file.data, file.header.x_scale, file.header.y_scale)


def read_npy(path: Path) -> Stored:
    # Mapping reads no data yet, and never unpickles.
    return Stored(np.lib.format.open_memmap(path, "r"))


def read_tiff(path: Path) -> Stored:
    """Resolution tags count only in ImageJ's files: elsewhere they tend to hold a printer's 72 dpi."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        check_shape(path, file.series[0].shape)
        page, heights = file.pages.first, file.series[0].asarray()
        if "GDAL_NODATA" in page.tags and heights.dtype.kind == "f":
            heights = np.where(heights == page.nodata, np.nan, heights)
        if '"rtilab-heights"' in page.description:
            ours = json.loads(page.description)
            if ours["version"] != 1:
                raise RtilabError(
                    f"{path} has format {ours['version']}, but this release reads 1; upgrade rtilab"
                )
            size = ours["pixel_size_um"]
            return Stored(heights, (float(size), float(size)) if size else None, ours["unit"] == "px")
        if (file.imagej_metadata or {}).get("unit") in ("micron", "um", "µm", "\\u00B5m"):
            return Stored(heights, (1 / page.resolution[0], 1 / page.resolution[1]))
    return Stored(heights)


def read_instrument(path: Path) -> Stored:
    if not find_spec("SurfaceTopography"):
        raise RtilabError(
            f"{path} is not x3p, sdf, TIFF or .npy; for instruments' own formats, "
            "run: pip install 'rtilab[instruments]'"
        )
    from SurfaceTopography import open_topography
    from SurfaceTopography.Exceptions import CannotDetectFileFormat

    try:
        reader = open_topography(str(path))
    except CannotDetectFileFormat:
        raise RtilabError(f"{path} is not a height map in a known format, or is damaged") from None
    with reader:
        channel = reader.default_channel
        check_shape(path, tuple(channel.nb_grid_pts or ()))
        is_scaled = channel.physical_sizes is not None and channel.unit is not None
        surface = reader.topography(physical_sizes=None if channel.physical_sizes is not None else (1, 1))
        surface = surface.to_unit("µm") if is_scaled else surface
        heights = np.ma.filled(surface.heights().astype(float), np.nan).T[::-1]
        return Stored(heights, tuple(surface.pixel_size) if is_scaled else None)


READERS = {".x3p": read_x3p, ".sdf": read_sdf, ".npy": read_npy, ".tif": read_tiff, ".tiff": read_tiff}
INSTRUMENT_SUFFIXES = (
    ".al3d", ".bcr", ".bcrf", ".dat", ".datx", ".di", ".frt", ".gwy", ".ibw", ".jpk", ".lext", ".mi", ".nid",
    ".nms", ".oir", ".opd", ".opdx", ".plu", ".plux", ".poir", ".spm", ".sur", ".tmd", ".vk3", ".vk4", ".vk6",
    ".vk7", ".zon",
)  # fmt: skip
