"""What a height file holds, before the user's corrections."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, some

MAX_POINTS = 100_000_000
MAX_BYTES = 2 << 30
UM_PER = {
    "pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "um": 1.0, "µm": 1.0, "μm": 1.0, "micron": 1.0, "\\u00B5m": 1.0,
    "mm": 1e3, "cm": 1e4, "in": 25.4e3, "m": 1e6,
}  # fmt: skip
_HEIGHT = re.compile(r"height|topo|surface|höhe|hauteur|(?<![a-z])z(?![a-z])|zsens", re.IGNORECASE)
# A probe's other signals are often calibrated as lengths too. An interferometer's Phase is its heights.
_OTHER_SIGNAL = re.compile(r"ampl|error|defl|friction|deform|indent|intens|thickness", re.IGNORECASE)
# A probe scans back and forth with two sensors. More maps than this of one kind are a series.
_MOST_ALIKE_CHANNELS = 8


@dataclass(frozen=True)
class Stored:
    """Row 0 is the top. Heights are in µm, unless `in_pixels` or the file lacks a unit."""

    heights: Array
    pixel_size: tuple[float, float] | None = None
    """Along x and y, in µm."""
    in_pixels: bool = False
    has_unit: bool = True
    is_usually_um: bool = False
    """True of the formats that have no place for a unit."""
    bare_steps: tuple[float, float] | None = None
    """The pixel size, if the file gives it with no unit."""
    channel: str = ""
    notes: tuple[str, ...] = ()


class Channel(NamedTuple):
    """One of a file's maps whose values are lengths."""

    name: str
    read: Callable[[], Stored]


def check_shape(path: Path, shape: tuple[int, ...]) -> None:
    sides = [side for side in shape if side != 1]
    if len(sides) != 2 or min(sides) < 2:
        size = " × ".join(map(str, shape)) or "1"
        raise RtilabError(f"{path} holds {size} values, not one grid of heights at least 2 × 2")
    if math.prod(sides) > MAX_POINTS:
        raise RtilabError(
            f"{path} is {sides[1]} × {sides[0]}; the limit is {MAX_POINTS // 10**6} million points"
        )


def with_units(heights: Array, steps: tuple[float, float], lateral: str, vertical: str) -> Stored:
    """From values in the named units, either of which may be missing."""
    if vertical not in UM_PER:
        stored = Stored(heights, has_unit=False)
    else:
        stored = Stored(heights.astype(float) * UM_PER[vertical])
    if lateral not in UM_PER:
        return stored
    return replace(stored, pixel_size=(steps[0] * UM_PER[lateral], steps[1] * UM_PER[lateral]))


def as_text(data: bytes) -> str:
    """A name or unit in a binary header. Programs write UTF-8, Latin-1 or, for the micro sign, DOS's."""
    try:
        return data.decode().strip("\0 ")
    except UnicodeDecodeError:
        return data.decode("latin-1").strip("\0 ").replace("æm", "µm")


def read_channel(path: Path, channels: Sequence[Channel], wanted: str | None) -> Stored:
    """The channel with that name or number, counted from 1. By default, the first that holds heights."""
    if not channels:
        raise RtilabError(f"{path} holds no map of heights: only pictures, profiles or other signals")
    names = [channel.name.strip() for channel in channels]
    listed = some([f"{number} {name}" for number, name in enumerate(names, 1)], 12)
    if wanted is None:
        lengths = [index for index, name in enumerate(names) if not _OTHER_SIGNAL.search(name)]
        found = [index for index in lengths if _HEIGHT.search(names[index])] or lengths
        problem = "holds a series of maps, such as a movie" if found else "has no channel of heights"
    else:
        found = [i for i, name in enumerate(names) if wanted.strip().lower() in (name.lower(), str(i + 1))]
        problem = f"has no single channel '{wanted:.40}'"
    if not 0 < len(found) <= _MOST_ALIKE_CHANNELS:
        raise RtilabError(f"{path} {problem}; `channel` takes a name or number from: {listed}")
    stored, name = channels[found[0]].read(), names[found[0]]
    choice = f"read channel {found[0] + 1}, {name}; `channel` takes a name or number from: {listed}"
    is_open = wanted is None and len(names) > 1
    return replace(stored, channel=name, notes=(choice, *stored.notes) if is_open else stored.notes)
