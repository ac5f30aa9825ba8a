"""The formats that belong to no one instrument or program: x3p, sdf, TIFF and .npy."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.topography.formats.instruments import read_instrument
from rtilab.topography.formats.stored import MAX_BYTES, UM_PER, Channel, Stored, check_shape

# JPK and Park Systems put a preview where other programs look, and the heights elsewhere.
_INSTRUMENT_TAGS = {32768: ".jpk", 50432: ".tiff"}


def _from_metres(heights: Array, dx: float, dy: float, origin: object) -> Stored:
    """In x3p and sdf, y rises with the row unless its step is negative. `origin` may name the writer."""
    notes = tuple(
        f"read with y upwards, as the standard says; {writer}, which wrote it, shows it upside down"
        for writer in ("Gwyddion", "surfalize")
        if writer.lower() in str(origin).lower()
    )
    upright = heights[:: -1 if dy > 0 else 1, :: 1 if dx > 0 else -1]
    return Stored(upright * UM_PER["m"], (abs(dx) * UM_PER["m"], abs(dy) * UM_PER["m"]), notes=notes)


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
    return _from_metres(file.layers[0].z, file.header.x.increment, file.header.y.increment, file.metadata)


def _standard_sdf_text(content: bytes) -> bytes:
    # Values are apart by spaces, so a comma between digits is a decimal one.
    text = re.sub(rb"(?<=\d),(?=\d)", b".", re.sub(rb"[\x80-\xff]", b"?", content))
    if text.startswith(b"aBCR-0.0"):
        # Gwyddion writes a draft of the format, with months counted from 0 and no end to the data.
        text = re.sub(rb"(Date *= *)\d+", rb"\g<1>010120000000", text.replace(b"0.0", b"1.0", 1))
        text = re.sub(rb"(NumDataSet|NanPresent).*\n", b"", text) + b"*\n*\n"
    return text


def read_sdf(path: Path) -> Stored:
    import sdfio

    content = path.read_bytes()
    file = sdfio.SdfFile.loads(_standard_sdf_text(content) if content.startswith(b"a") else content)
    # In the standard's forerunner, BCR, the top row comes first. sdfio turns those itself.
    origin = file.header if content[1:4] == b"ISO" else ""
    return _from_metres(file.data, file.header.x_scale, file.header.y_scale, origin)


def read_npy(path: Path) -> Stored:
    # Mapping reads no data yet, and never unpickles.
    return Stored(np.lib.format.open_memmap(path, "r"), has_unit=False, is_usually_um=True)


def read_tiff(path: Path) -> Stored | list[Channel]:
    """Resolution tags count only in ImageJ's files: elsewhere they tend to hold a printer's 72 dpi."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        for tag, suffix in _INSTRUMENT_TAGS.items():
            if tag in file.pages.first.tags:
                return read_instrument(path, suffix)
        series = max(file.series, key=lambda each: (each.dtype.kind == "f", each.size))
        check_shape(path, series.shape)
        page, heights = series.keyframe, series.asarray()
        if page.is_reduced or (page.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej):
            raise RtilabError(f"{path} is a preview picture, not a map of heights; export the heights")
        if "GDAL_NODATA" in page.tags and heights.dtype.kind == "f":
            heights = np.where(heights == page.nodata, np.nan, heights)
        if '"rtilab-heights"' in page.description:
            ours = json.loads(page.description)
            if ours["version"] != 1:
                raise RtilabError(
                    f"{path} has format {ours['version']}, but this release reads 1; upgrade rtilab"
                )
            across, down = np.broadcast_to(ours["pixel_size_um"] or 0, 2)
            return Stored(heights, (across, down) if across else None, ours["unit"] == "px")
        factor = UM_PER.get((file.imagej_metadata or {}).get("unit", ""))
        size = (factor / page.resolution[0], factor / page.resolution[1]) if factor else None
    return Stored(heights, size, has_unit=False, is_usually_um=True)
