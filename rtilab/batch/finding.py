"""Walk a tree for the things that an analysis takes."""

import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rtilab.core.analysis import Takes
from rtilab.core.errors import RtilabError, explain, some
from rtilab.core.outputs import MANIFEST
from rtilab.learning.datasets import files_ending, visible_entries
from rtilab.stack.capture_folder import JOURNAL
from rtilab.stack.folder_calibration import calibration_in
from rtilab.stack.matching import images_in
from rtilab.stack.opening import light_lists_in
from rtilab.stack.ordering import frames_among, own_results
from rtilab.stack.spheres.finding import FEWEST_FRAMES
from rtilab.stack.spheres.lighting import shows_a_sphere

MARKER = "rtilab-batch.json"
"""Marks a folder as the output of a batch."""
MAX_ITEMS = 100_000

Picker = Callable[[Path], list[Path]]
"""Names the items of one folder, without looking into its subfolders."""


@dataclass
class Found:
    items: list[Path] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    barren: list[Path] = field(default_factory=list)
    """Folders with no item in them or above them, and no result of ours."""
    notes: list[str] = field(default_factory=list)


def walk(tree: Path, pick: Picker, out: Path) -> Found:
    """Each folder is entered once, under its own name if it has one in the tree, else through a link."""
    found, seen, dead = Found(), set(), []
    root, out = tree.resolve(), out.resolve()
    folders, links = deque([(tree, False)]), deque[tuple[Path, bool]]()
    while folders or links:
        folder, is_claimed = (folders or links).popleft()
        real = folder.resolve()
        # A link to a folder above the tree would pull in everything beside it.
        if real in seen or real in root.parents or real.is_relative_to(out):
            continue
        seen.add(real)
        try:
            if folder != tree and (folder / MARKER).exists():
                continue
            found.items += (items := pick(folder))
            for entry in [] if is_capture(folder) else visible_entries(folder):
                if not os.access(entry, os.F_OK):
                    dead.append(entry.relative_to(tree))
                elif entry.is_dir():
                    (links if entry.is_symlink() else folders).append((entry, is_claimed or bool(items)))
        except OSError as error:
            found.unreadable[folder] = explain(error)
            continue
        if not (items or is_claimed or own_results(folder)):
            found.barren.append(folder)
        if len(found.items) > MAX_ITEMS:
            raise RtilabError(f"{tree} holds more than {MAX_ITEMS} items; run a batch on each part of it")
    if dead:
        found.notes.append(f"links that lead nowhere were left out: {some(dead)}")
    return found


def is_capture(folder: Path) -> bool:
    # One that has lost its manifest must be reported, not passed over.
    return (folder / MANIFEST).is_file() or ((folder / JOURNAL).is_file() and (folder / "frames").is_dir())


def captures(folder: Path) -> list[Path]:
    return [folder] if is_capture(folder) else []


def listed_stacks(folder: Path) -> list[Path]:
    """A folder with several light lists is a stack for each. The list that `calibrate` reports is none."""
    lists = captures(folder) or light_lists_in(folder)
    if len(lists) == 1 and lists[0].is_file() and lists[0] in own_results(folder):
        return []
    return [folder] if len(lists) == 1 else lists


def stacks(folder: Path) -> list[Path]:
    """Frames with no list are a stack too, if something gives their lights and no list above names them."""
    if (listed := listed_stacks(folder)) or light_lists_in(folder.parent):
        return listed
    frames = frames_among(images) if len(images := images_in(folder)) >= FEWEST_FRAMES else []
    return [folder] if frames and (calibration_in(folder) or shows_a_sphere(frames)) else []


def photographs(folder: Path) -> list[Path]:
    return images_in(folder / "frames" if is_capture(folder) else folder)


def height_maps(folder: Path) -> list[Path]:
    """Stacks count too, as they do for `rtilab topo`."""
    from rtilab.topography.formats import is_height_file

    return captures(folder) or [*listed_stacks(folder), *filter(is_height_file, visible_entries(folder))]


def mueller_images(folder: Path) -> list[Path]:
    from rtilab.polarimetry.reading import ARRAY_SUFFIXES, TABLE_SUFFIX, description_in

    arrays = [path for path in files_ending(*ARRAY_SUFFIXES)(folder) if path.stem.lower() != "normals"]
    if is_capture(folder) or any(path.stem.lower() == "mueller" for path in arrays):
        images = [folder]
    elif description_in(folder):
        images = arrays if len(arrays) > 1 else [folder]
    else:
        images = []
    return images + files_ending(TABLE_SUFFIX)(folder)


def visited_objects(folder: Path) -> list[Path]:
    from rtilab.condition.series import visits_in

    return [folder] if len(visits_in(folder)) > 1 else []


def label_maps(folder: Path) -> list[Path]:
    home = folder / "results" if is_capture(folder) else folder
    return [path for name in ("labels", "cracks", "change") if (path := home / f"{name}.tif").is_file()]


PICKERS: dict[Takes, Picker] = {
    "stacks": stacks,
    "capture folders": captures,
    "height maps": height_maps,
    "photographs": photographs,
    "Mueller images": mueller_images,
    "visits": visited_objects,
    "label maps": label_maps,
}
