"""Heights as text: a matrix with a line for each row, or a line for each point's x, y and z."""

import io
import json
import re
from itertools import takewhile
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.files import read_text
from rtilab.topography.formats.instruments import channels_of, need_surface_topography
from rtilab.topography.formats.stored import UM_PER, Channel, Stored, check_shape, with_units

MAX_TEXT_BYTES = 256 << 20
_HOLE = re.compile(r"\b(?:nan|bad|inf)\b", re.IGNORECASE)
_NUMBERS = re.compile(r"(?=.*(?:\d|nan))(?:[-+\d.,;eE\s]|nan)++")
# Whatever a legacy encoding made of the micro sign.
_MICRONS = re.compile(r"(?<![A-Za-z])[^\x00-\x7f\s\uff1a]{1,2}m\b")
_AXIS_TITLE = re.compile(r"(?<![a-z])([xyz])(?![a-z])(?: *[\[(/_] *(\w+))?")
_XYZ_TITLES = re.compile(rf"(?:\W*{_AXIS_TITLE.pattern}){{3}}")
_MOST_POINT_COLUMNS = 10
"""Instruments add the intensity, the colour or the normal to each point."""
_OFF_GRID = 0.25
"""The share of a step by which rounding may have moved a point."""


def is_text_table(path: Path) -> bool:
    """Whether the file ends in text with several numbers to a line."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
        file.seek(max(path.stat().st_size - 4096, 0) // 4 * 4)
        tail = file.read().decode(encoding, "replace")
    return not re.search(r"[\0-\x08]", tail) and bool(re.search(r'(?i)(?:\d|nan|bad)"?[ \t,;]', tail))


def _tidied(path: Path) -> list[tuple[bool, str]]:
    """Each line, and whether it holds numbers. Those get decimal points, spaces between, and nan for gaps."""
    text = _HOLE.sub("nan", read_text(path, MAX_TEXT_BYTES).replace('"', "").replace("−", "-"))
    lines = [(bool(_NUMBERS.fullmatch(line)), line) for line in text.splitlines()]
    if not (rows := [line for is_numbers, line in lines if is_numbers]):
        raise RtilabError(f"{path} holds no lines of numbers alone, as a table of heights does")
    last = rows[-1].strip(" ")
    is_spaced = re.search(r"[\dn] +[-+\d.n]", last)
    separator = ";" if ";" in last else "\t" if "\t" in last else None if is_spaced else ","
    if separator != "," and all(any(mark in row for row in rows) for mark in ".,"):
        raise RtilabError(
            f"{path} has both points and commas in its numbers; save it with no thousands marks"
        )
    padding = min(len(row) - len(row.rstrip(f"{separator or ''} ")) for row in rows)
    tidied, width = [], len(last[: len(last) - padding].split(separator))
    for number, (is_numbers, line) in enumerate(lines, 1):
        line = line if separator == "," else re.sub(r"(?<=\d),(?=\d)", ".", line)
        cells = line[: len(line) - padding].split(separator)
        if is_numbers:
            tidied.append((True, " ".join(cell.strip() or "nan" for cell in cells)))
        elif len(cells) == width and 2 * sum(bool(_NUMBERS.fullmatch(cell)) for cell in cells) > width:
            raise RtilabError(f"{path}: line {number} has a value that is not a number")
        elif line := line.strip(" \t,;"):
            tidied.append((False, _MICRONS.sub("µm", line)))
    return tidied


def read_table(path: Path) -> Stored | list[Channel]:
    lines = _tidied(path)
    rows = [line for is_numbers, line in lines if is_numbers]
    if len(rows) < 2 or len(rows[-1].split()) < 3:
        raise RtilabError(f"{path} holds a profile, not one grid of heights")
    if len(widths := {len(row.split()) for row in rows}) > 1:
        raise RtilabError(
            f"{path} has lines of {min(widths)} and of {max(widths)} numbers; it is cut short, "
            "or its numbers have thousands marks"
        )
    header = [line for _, line in takewhile(lambda each: not each[0], lines)]
    if (width := widths.pop()) == 3 or (width <= _MOST_POINT_COLUMNS and _starts_with_xyz(header)):
        return _from_points(path, np.loadtxt(rows, usecols=(0, 1, 2), ndmin=2), header)
    if width <= _MOST_POINT_COLUMNS and _fills_a_grid(np.loadtxt(rows, usecols=(0, 1), ndmin=2)):
        raise RtilabError(f"{path} lists points in {width} columns; keep only x, y and z, or title them so")
    for edge, inner in (np.loadtxt(rows[:2], ndmin=2), np.loadtxt(rows, usecols=(0, 1), ndmin=2).T):
        if _counts_up(edge[1:]) and not _counts_up(inner[1:]):
            raise RtilabError(f"{path}: the first row or column holds positions; save the heights alone")
    need_surface_topography(path)
    from SurfaceTopography.IO import AscReader

    text = "\n".join(line for _, line in lines)
    return channels_of(AscReader(io.StringIO(text)), path, text[:512].encode())


def _titles(header: list[str]) -> list[tuple[str, str]]:
    """The axes that the columns' titles name, each with its unit: in the title, or in the line under it."""
    last = re.findall(r"\w+", "".join(header[-1:]).lower())
    has_unit_row = len(last) >= 3 and set(last[:3]) <= UM_PER.keys()
    titles = _AXIS_TITLE.findall("".join(header[-2:-1] if has_unit_row else header[-1:]).lower())
    return list(zip((axis for axis, _ in titles), last, strict=False)) if has_unit_row else titles


def _starts_with_xyz(header: list[str]) -> bool:
    return any(_XYZ_TITLES.match(line.lower()) for line in header[-2:])


def _fills_a_grid(places: Array) -> bool:
    across, down = (len(np.unique(column)) for column in places.T)
    return min(across, down) > 2 and across * down == len(places) == len(np.unique(places, axis=0))


def _counts_up(values: Array) -> bool:
    steps = np.diff(values)
    return len(steps) > 2 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0)


def _grid_axis(path: Path, positions: Array) -> tuple[Array, float]:
    """Each point's index, and the step."""
    offsets = positions - positions.min()
    gaps = np.diff(np.unique(offsets))
    if len(gaps):
        step = offsets.max() / np.rint(gaps / np.median(gaps)).sum()
        indices = np.rint(offsets / step)
        if abs(offsets / step - indices).max() < _OFF_GRID:
            return indices.astype(np.intp), float(step)
    raise RtilabError(f"{path} holds a profile or scattered points, not one grid of heights")


def _from_points(path: Path, points: Array, header: list[str]) -> Stored:
    titles = _titles(header)[:3]
    units = {axis: unit for axis, unit in titles if unit in UM_PER}
    if sorted(axis for axis, _ in titles) == ["x", "y", "z"]:
        points = points[:, np.argsort([axis for axis, _ in titles])]
    if not np.isfinite(points[:, :2]).all():
        raise RtilabError(f"{path}: point {np.isfinite(points[:, :2]).all(1).argmin() + 1} lacks its x or y")
    (columns, across), (rows, down) = (_grid_axis(path, points[:, axis]) for axis in (0, 1))
    check_shape(path, shape := (int(rows.max()) + 1, int(columns.max()) + 1))
    if len(np.unique(rows * shape[1] + columns)) < len(points) or len(points) < 2 * max(shape):
        raise RtilabError(f"{path} holds a profile, or scattered or repeated points, not one grid of heights")
    heights = np.full(shape, np.nan)
    heights[rows, columns] = points[:, 2]
    commented = [
        unit for line in header for unit in re.findall(r"^#.*[:\uff1a]\s*(\S+)$", line) if unit in UM_PER
    ]
    # Gwyddion's y runs down. Without its header, it is known by giving the pixels' centres from a corner.
    if not (len(commented) == 2 or np.allclose(points[0, :2], (across / 2, down / 2), rtol=0.01, atol=0)):
        heights = heights[::-1]
    if len(units) == 3:
        down *= UM_PER[units["y"]] / UM_PER[units["x"]]
        return with_units(heights, (across, down), units["x"], units["z"])
    if len(commented) == 2:
        return with_units(heights, (across, down), *commented)
    return Stored(heights, has_unit=False, bare_steps=(across, down))
