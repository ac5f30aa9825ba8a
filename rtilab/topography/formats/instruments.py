"""Instruments' own formats, through SurfaceTopography."""

import struct
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.errors import RtilabError
from rtilab.topography.formats.stored import UM_PER, Channel, Stored, check_shape

INSTRUMENT_SUFFIXES = (
    ".al3d", ".apx", ".bcr", ".bcrf", ".datx", ".di", ".ezd", ".frt", ".hgt", ".ibw", ".jpk", ".lext", ".mdt",
    ".mi", ".mnt", ".nid", ".nms", ".oir", ".opd", ".opdx", ".os3d", ".plu", ".plux", ".poir", ".qep", ".spm",
    ".stp", ".tmd", ".top", ".vk3", ".vk4", ".vk6", ".vk7", ".zmg", ".zon",
)  # fmt: skip
_READ_BY_US = ("asc", "gwy", "npy", "sdf", "sur", "x3p", "xyz")
_PLAIN_ARRAYS = ("h5", "mat", "npz")
_NMS_STEPS_AT = 1376


def need_surface_topography(path: Path) -> None:
    if not find_spec("SurfaceTopography"):
        raise RtilabError(
            f"{path} is in no format that rtilab reads by itself; for instruments' own formats and "
            "matrices of text, run: pip install 'rtilab[instruments]'"
        )


def read_instrument(path: Path, suffix: str = "") -> list[Channel]:
    """Only readers that the suffix or the first bytes call for are tried: some accept any file at all."""
    need_surface_topography(path)
    from SurfaceTopography.IO import MagicMatch, readers

    with path.open("rb") as file:
        head, ending = file.read(512), (suffix or path.suffix).lower()[1:]
    if head.startswith(b"\\*File list"):
        # Nanoscope numbers its files .000, .001 and so on.
        ending = "spm"
    failure: Exception = RtilabError(f"{path} is not a height map in a known format")
    for kind in readers:
        is_likely = kind.can_read(head) == MagicMatch.YES or ending in kind.file_extensions()
        if is_likely and kind.format() not in _READ_BY_US:
            try:
                return channels_of(kind(str(path)), path, head)
            except Exception as error:
                failure = error
    raise failure


def channels_of(reader: Any, path: Path, head: bytes) -> list[Channel]:
    """Of one of SurfaceTopography's readers. A pair of units is its sign that the values are no lengths."""
    return [
        Channel(channel.name or "", partial(_read, channel, path, head))
        for channel in reader.channels
        if channel.dim == 2 and channel.is_height_channel and not isinstance(channel.unit, tuple)
    ]


def _read(channel: Any, path: Path, head: bytes) -> Stored:
    check_shape(path, tuple(channel.nb_grid_pts))
    kind, has_size = channel.reader.format(), channel.physical_sizes is not None
    surface = channel.topography(physical_sizes=None if has_size else (1, 1))
    if channel.unit is not None:
        surface = surface.to_unit("µm")
    # The library indexes by [x, y], with y running down as in Gwyddion.
    heights, size = np.ma.filled(surface.heights().astype(float), np.nan).T, np.array(surface.pixel_size)
    if kind in _PLAIN_ARRAYS:
        heights = heights.T
    elif head.startswith(b"Wyko ASCII"):
        # Each line is a column, from the bottom up.
        heights = np.rot90(heights)
    elif kind == "nms":
        # The steps are in nm. The library takes them for mm.
        size = np.array(struct.unpack_from("<2d", path.read_bytes(), _NMS_STEPS_AT)) * UM_PER["nm"]
    elif kind == "tmd" and b"Exported by surfalize" in head:
        # The format counts in mm, but surfalize writes µm.
        heights, size = heights / UM_PER["mm"], size / UM_PER["mm"]
    has_unit = channel.unit is not None
    return Stored(heights, (size[0], size[1]) if has_unit and has_size else None, has_unit=has_unit)
