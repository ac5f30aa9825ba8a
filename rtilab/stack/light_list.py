"""Read .lp and .dome light lists, and write .lp."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, some, unknown
from rtilab.core.files import read_text
from rtilab.stack.lights import Lights

MAX_LIGHTS = 5000
MAX_LINE = 2000
# Measured lights scatter a little below the horizon; further down, the axes must be wrong.
LOWEST_Z = -0.2

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_LAST_NUMBER = re.compile(
    r"(?:(.*?)\s*(?:[;|\s]|,\s|,(?=[-+]?\d*\.)))?\s*\"?([-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)"
)
_COUNT = re.compile(r"(\d{1,9})([.,]0+)?([\s;,]+\d+)?")
# Tried in turn. A bare comma comes last because it may be a decimal comma.
_SEPARATORS = [re.compile(pattern) for pattern in (r"\s*[;|]\s*", r",?\s+", r"\s*,\s*")]
_DOME_KINDS = {"directional": "", "spherical": "positionsSphere", "lights3d": "positions3d"}


@dataclass(frozen=True)
class LightList:
    path: Path
    lights: Lights
    names: tuple[str, ...] | None = None
    """The image that each row names; None if the list names none."""
    lines: tuple[int, ...] = ()
    declared: int | None = None
    """The count that the list begins with."""
    image_width_mm: float | None = None
    notes: tuple[str, ...] = ()


def read_light_list(path: Path) -> LightList:
    text = read_text(path)
    is_dome = path.suffix.lower() in (".dome", ".relight")
    return checked(_parse_dome(path, text) if is_dome else _parse_lp(path, text))


def format_lp(names: Sequence[str], directions: Array) -> str:
    """The strict form that every RTI program reads."""
    rows = [f"{name} {x:.6f} {y:.6f} {z:.6f}" for name, (x, y, z) in zip(names, directions, strict=True)]
    return "\n".join([str(len(rows)), *rows]) + "\n"


def _unquoted(field: str) -> str:
    return field.strip().strip("\"'").replace("−", "-")


def _parse_row(line: str) -> tuple[str, list[float]] | None:
    """The last three fields are the direction; whatever precedes them is the name."""
    for separator in _SEPARATORS:
        cuts = list(separator.finditer(line))[-3:]
        if len(cuts) < 2:
            continue
        name, rest = (line[: cuts[0].start()], line[cuts[0].end() :]) if len(cuts) == 3 else ("", line)
        fields = [_unquoted(field) for field in separator.split(rest)]
        if all(_NUMBER.fullmatch(field) for field in fields):
            # "a.jpg,0,5,0,5,0,7" cannot be split with certainty.
            if separator is _SEPARATORS[-1] and re.search(r",\s*[-+]?\d+$", name):
                return None
            return name.strip().strip("\"'"), [float(field.replace(",", ".")) for field in fields]
    return None


def _parse_lp(path: Path, text: str) -> LightList:
    declared, count_line = None, 0
    rows: list[tuple[int, str, list[float]]] = []
    for number, raw in enumerate(text.splitlines(), 1):
        if len(raw) > MAX_LINE:
            raise RtilabError(f"{path}, line {number}: longer than {MAX_LINE} characters")
        line = re.sub(r"\s#\s.*", "", raw).strip().strip(";,").strip()
        if not line.strip("\"';, \t\x1a") or line.startswith(("#", "//")):
            continue
        if row := _parse_row(line):
            rows.append((number, *row))
        elif not rows and declared is None and (count := _COUNT.fullmatch(line.strip("\"';,"))):
            declared, count_line = int(count[1]), number
        elif not rows and sorted(axes := re.findall(r"\b[xyz]\b", line.lower())) == [*"xyz"] != axes:
            raise RtilabError(f"{path}, line {number}: the columns must be in the order name, x, y, z")
        elif rows or re.search(r"\d[.,]\d+[\s;,]+[-+]?\d", line):
            raise RtilabError(f"{path}, line {number}: expected 'name x y z' but found '{line[:80]}'")
        if len(rows) > MAX_LIGHTS:
            raise RtilabError(f"{path}: more than {MAX_LIGHTS} lights")
    if not rows:
        raise RtilabError(f"{path}: no rows of 'name x y z'")
    lines, names, vectors = zip(*rows, strict=True)
    if declared is not None and len(rows) < declared:
        raise RtilabError(
            f"{path}, line {count_line}: declares {declared} lights, but the list ends after "
            f"{len(rows)} at line {lines[-1]}"
        )
    if any(names) and not all(names):
        raise RtilabError(f"{path}, line {lines[names.index('')]}: a file name or a number is missing")
    names, directions, notes = _without_further_columns(path, names, np.array(vectors))
    lights = Lights(directions, f"light list {path.name}")
    return LightList(path, lights, names if any(names) else None, lines, declared, notes=notes)


def _without_further_columns(
    path: Path, names: tuple[str, ...], last: Array
) -> tuple[tuple[str, ...], Array, tuple[str, ...]]:
    """Where rows end in four numbers or more, the direction is the three of them that have unit length."""
    heads, numbers = names, last
    while all(ends := [_LAST_NUMBER.fullmatch(head) for head in heads]) and numbers.shape[1] < 12:
        heads = tuple(_unquoted(end[1] or "") for end in ends if end)
        numbers = np.column_stack([[float(end[2].replace(",", ".")) for end in ends if end], numbers])
    # Whole numbers may be part of the names, as in "shot 12".
    if numbers.shape[1] == 3 or not (
        (numbers[:, :-3] % 1).any()
        or all(re.search(r"\.[a-z]\w{1,3}$", head, re.IGNORECASE) for head in heads)
    ):
        return names, last, ()
    with np.errstate(over="ignore"):
        windows = [numbers[:, first : first + 3] for first in range(numbers.shape[1] - 2)]
        units = [
            i
            for i, each in enumerate(windows)
            if np.quantile(abs(np.linalg.norm(each, axis=1) - 1), 0.8) < 0.05
        ]
    if len(units) != 1:
        raise RtilabError(
            f"{path}: its rows end in {numbers.shape[1]} numbers, and it is not clear which are x, y and z; "
            "keep only the columns name, x, y, z"
        )
    note = f"{path.name}: numbers {units[0] + 1} to {units[0] + 3} of each row were read as x, y, z"
    return heads, windows[units[0]], (note,)


def _parse_dome(path: Path, text: str) -> LightList:
    try:
        document = json.loads(text)
        dome = document.get("dome", document)
        kind = str(dome.get("lightConfiguration", "directional")).strip().lower()
        if (located := _DOME_KINDS.get(kind)) is None:
            raise RtilabError(f"{path}: {unknown('lightConfiguration', kind, _DOME_KINDS)}")
        positions = dome.get(located) or (dome.get("positions") if located else None)
        images = [image for image in document.get("images", []) if not image.get("skip")]
        points = [image["direction"] for image in images] or positions or dome.get("directions") or []
        vectors = np.array([[float(point[axis]) for axis in "xyz"] for point in points])
        names = tuple(str(image["filename"]) for image in images) or None
        diameter, width = float(dome.get("domeDiameter", 0)), float(dome.get("imageWidth", 0))
        offset = float(dome.get("verticalOffset", 0))
    except json.JSONDecodeError as error:
        raise RtilabError(f"{path}, line {error.lineno}: {error.msg}") from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise RtilabError(f"{path}: not a RelightLab dome (a JSON object with x, y, z per light)") from None
    if not 0 < len(vectors) <= MAX_LIGHTS:
        raise RtilabError(f"{path}: holds {len(vectors)} lights; 1 to {MAX_LIGHTS} are supported")
    if not np.isfinite([diameter, width, offset]).all():
        raise RtilabError(f"{path}: domeDiameter, imageWidth and verticalOffset must be numbers")
    distances = None
    if points is positions and (kind == "lights3d" or diameter > 0):
        distances = np.linalg.norm(vectors, axis=1)
    elif kind == "spherical" and diameter > 0:
        vectors = vectors * diameter / 2 + [0, 0, offset]
        distances = np.linalg.norm(vectors, axis=1)
    lights = Lights(vectors, f"dome file {path.name}", distances)
    return LightList(path, lights, names, image_width_mm=width if width > 0 else None)


def checked(listed: LightList) -> LightList:
    """Normalise the directions, refuse impossible ones and note the odd ones."""
    vectors = listed.lights.directions
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(vectors, axis=1)
    places = [f"line {line}" for line in listed.lines] or [f"light {i + 1}" for i in range(len(vectors))]
    for index in np.flatnonzero(~np.isfinite(lengths) | (lengths < 1e-6)):
        raise RtilabError(f"{listed.path}, {places[index]}: the direction has no usable length")
    directions = vectors / lengths[:, None]
    for index in np.flatnonzero(directions[:, 2] < LOWEST_Z):
        raise RtilabError(f"{listed.path}, {places[index]}: the light is under the table (z is negative)")
    notes = list(listed.notes)
    odd = [places[index] for index in np.flatnonzero(abs(lengths - 1) > 0.05)]
    if odd and listed.lights.distances_mm is None:
        notes.append(f"{listed.path.name}: directions not of unit length were normalised ({some(odd, 4)})")
    alike = defaultdict(list)
    for place, rounded in zip(places, directions.round(4).tolist(), strict=True):
        alike[tuple(rounded)].append(place)
    if repeats := [" = ".join(group) for group in alike.values() if len(group) > 1]:
        notes.append(f"{listed.path.name}: a light is repeated ({some(repeats, 4)})")
    return replace(listed, lights=replace(listed.lights, directions=directions), notes=tuple(notes))
