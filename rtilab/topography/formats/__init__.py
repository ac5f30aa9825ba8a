"""Height files of every kind."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from rtilab.core.errors import RtilabError
from rtilab.learning.parsing import parsing
from rtilab.stack.images import IMAGE_SUFFIXES
from rtilab.topography.formats.gwyddion import read_gsf, read_gwy
from rtilab.topography.formats.instruments import INSTRUMENT_SUFFIXES, read_instrument
from rtilab.topography.formats.packed import read_sflz, read_sur
from rtilab.topography.formats.standard import read_npy, read_sdf, read_tiff, read_x3p
from rtilab.topography.formats.stored import MAX_BYTES, Channel, Stored, read_channel
from rtilab.topography.formats.text import is_text_table, read_table

READERS: dict[str, Callable[[Path], Stored | list[Channel]]] = {
    ".x3p": read_x3p, ".sdf": read_sdf, ".npy": read_npy, ".tif": read_tiff, ".tiff": read_tiff,
    ".gwy": read_gwy, ".gsf": read_gsf, ".sur": read_sur, ".sflz": read_sflz, ".xyz": read_table,
    **dict.fromkeys(INSTRUMENT_SUFFIXES, read_instrument),
}  # fmt: skip


def _opened(path: Path) -> Stored | list[Channel]:
    if path.stat().st_size > MAX_BYTES:
        raise RtilabError(f"{path} is larger than the {MAX_BYTES >> 30} GiB allowed")
    if reader := READERS.get(path.suffix.lower()):
        return reader(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise RtilabError(f"{path} is a picture, not a map of heights; export the heights")
    return read_table(path) if is_text_table(path) else read_instrument(path)


def read_height_file(path: Path, channel: str | None = None) -> Stored:
    """`channel` is a name, or a number counted from 1; by default, the heights."""
    with parsing(path, "a height map"), np.errstate(invalid="ignore"):
        found = _opened(path)
        return read_channel(path, found if isinstance(found, list) else [Channel("", lambda: found)], channel)


def is_height_file(path: Path) -> bool:
    """True of any file with a height format's own suffix, even if damaged, and of others that open as one."""
    if not path.is_file() or path.suffix.lower() in READERS:
        return path.is_file()
    try:
        with parsing(path, "a height map"):
            return bool(_opened(path))
    except RtilabError:
        return False
