"""Pair the rows of a light list with image files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath

from rtilab.core.errors import RtilabError, some
from rtilab.stack.images import IMAGE_SUFFIXES
from rtilab.stack.light_list import LightList
from rtilab.stack.ordering import area, frames_among, name_pattern, shooting_order
from rtilab.stack.raw import is_raw


@dataclass(frozen=True)
class Pairing:
    rows: list[int]
    paths: list[Path]
    notes: list[str]


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def images_in(folder: Path) -> list[Path]:
    """One file per shot: the RAW twin of another image is left out."""
    return _without_twins(_image_files(folder))


def _image_files(folder: Path) -> list[Path]:
    named = [path for path in _visible(folder) if path.suffix.lower() in IMAGE_SUFFIXES or is_raw(path)]
    return [path for path in named if path.is_file()]


def _without_twins(paths: list[Path]) -> list[Path]:
    developed = {path.stem for path in paths if not is_raw(path)}
    return [path for path in paths if not (is_raw(path) and path.stem in developed)]


def _folded(name: str) -> str:
    # macOS stores accents decomposed.
    return unicodedata.normalize("NFC", name).casefold()


def _stem(name: str) -> str:
    stem, dot, suffix = _folded(name).rpartition(".")
    stem = stem if dot and suffix[:1].isalpha() else _folded(name)
    # Spreadsheets drop the leading zeros of a bare number.
    return stem.lstrip("0") if stem.isdigit() else stem


_RULES: dict[str, Callable[[str], str]] = {
    "file name": str,
    "file name, ignoring letter case": _folded,
    "file name, ignoring the extension": _stem,
    # The list may be in a code page that decodes as another.
    "file name, ignoring accented letters": lambda name: re.sub(r"[^ -~]+", "?", _stem(name)),
}


def pair_with_images(listed: LightList) -> Pairing:
    """Match by relative path, then base name, then stem; by natural order only if no name matches."""
    home = listed.path.parent
    names = [PurePosixPath(name.replace("\\", "/")) for name in listed.names or ()]
    exact = [[home / name] if not name.is_absolute() and (home / name).is_file() else [] for name in names]
    if names and all(exact):
        return _by_name(listed, exact, "")
    folders = {folder: _image_files(folder) for folder in [home, *filter(Path.is_dir, _visible(home))]}
    attempts = [(exact, "", home)]
    for rule, key in _RULES.items():
        for folder, images in folders.items():
            by_key = defaultdict(list)
            for image in images:
                by_key[key(image.name)].append(image)
            attempts.append(([_without_twins(by_key[key(name.name)]) for name in names], rule, folder))
    most = max(sum(map(bool, found)) for found, _, _ in attempts)
    if most == 0:
        return _by_order(listed, {folder: _without_twins(images) for folder, images in folders.items()})
    (found, rule, folder), *others = [each for each in attempts if sum(map(bool, each[0])) == most]
    if folder != home:
        rivals = {folder: found} | {other: theirs for theirs, same_rule, other in others if same_rule == rule}
        found = rivals[
            (best := _full_size({each: next(filter(None, rivals[each]))[0] for each in rivals}))[0]
        ]
        if len(best) > 1:
            raise RtilabError(
                f"{listed.path}: its images are in more than one folder "
                f"({some([each.name for each in best])}); move the list into the one to use"
            )
    return _by_name(listed, found, rule)


def _full_size(samples: dict[Path, Path]) -> list[Path]:
    """Of folders, each with one of its images: those that do not hold thumbnails of another."""
    areas = {folder: area(image) for folder, image in samples.items()}
    return [folder for folder, each in areas.items() if each >= max(areas.values()) / 2]


def _by_name(listed: LightList, found: list[list[Path]], rule: str) -> Pairing:
    def row_name(row: int) -> str:
        line = f" (line {listed.lines[row]})" if listed.lines else ""
        return f"{(listed.names or ())[row]}{line}"

    rows = [row for row, paths in enumerate(found) if paths]
    missing = [row_name(row) for row, paths in enumerate(found) if not paths]
    notes = [f"rows were matched by {rule}"] if rule not in ("", "file name") else []
    surplus = listed.declared is not None and len(found) > listed.declared
    if missing and not (surplus and len(rows) == listed.declared):
        raise RtilabError(f"{listed.path}: missing images: {some(missing)}")
    if surplus:
        outcome = f"left out {some(missing)}, with no image" if missing else "each has an image and is used"
        notes.append(f"{listed.path.name} declares {listed.declared} lights in {len(found)} rows; {outcome}")
    owners: dict[Path, int] = {}
    for row in rows:
        if len(found[row]) > 1:
            choices = " or ".join(path.name for path in found[row])
            raise RtilabError(f"{listed.path}: {row_name(row)} could be {choices}")
        if (first := owners.setdefault(found[row][0], row)) != row:
            raise RtilabError(f"{listed.path}: {row_name(first)} and {row_name(row)} are the same image")
    return Pairing(rows, list(owners), notes)


def _by_order(listed: LightList, folders: dict[Path, list[Path]]) -> Pairing:
    count = len(listed.lights)
    cause = "no image has a name from the list" if listed.names else "the list names no images"
    if listed.declared not in (None, count):
        raise RtilabError(f"{listed.path}: declares {listed.declared} lights in {count} rows, and {cause}")
    from rtilab.stack.brackets import bracket_runs

    folders = {folder: frames_among(images) for folder, images in folders.items()}
    fitting = {folder: frames for folder, frames in folders.items() if len(frames) == count}
    fitting = fitting or {each: runs for each in folders if (runs := bracket_runs(folders[each], count))}
    best = _full_size({folder: frames[0] for folder, frames in fitting.items()})
    if not best or (len(best) > 1 and best[0] != listed.path.parent):
        held = [f"{len(images)} in {folder}" for folder, images in folders.items() if images] or ["none"]
        raise RtilabError(
            f"{listed.path}: {cause}, so exactly one folder must hold {count} images; found {some(held)}"
        )
    # A list made for another folder's frames has its order in their numbers, however its rows were sorted.
    names = [PureWindowsPath(name).name for name in listed.names or ()]
    is_numbered = len(set(map(name_pattern, names))) == 1 and len(set(names)) == count
    rows = shooting_order(names) if is_numbered else list(range(count))
    frames = fitting[best[0]]
    note = f"{cause}, so rows were paired with the images in natural order"
    return Pairing(rows, frames, [f"{note}, {frames[0].name} to {frames[-1].name}"])
