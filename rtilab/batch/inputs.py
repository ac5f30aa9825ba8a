"""Which files an item's result depends on, and whether they have changed."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rtilab.batch.finding import is_capture
from rtilab.core.analysis import Analysis
from rtilab.core.errors import RtilabError
from rtilab.core.files import sha256
from rtilab.core.outputs import MANIFEST
from rtilab.core.threads import thread_map
from rtilab.learning.datasets import files_ending, visible_entries
from rtilab.stack.capture_folder import JOURNAL
from rtilab.stack.folder_calibration import calibration_in
from rtilab.stack.images import IMAGE_SUFFIXES, inspect_image
from rtilab.stack.light_list import read_light_list
from rtilab.stack.matching import images_in, pair_with_images
from rtilab.stack.opening import light_lists_in
from rtilab.stack.raw import is_raw
from rtilab.stack.subject import OBJECT_FILE

# An item within both limits is analysed in about 500 MiB, so that one on each core is safe.
SMALL_FRAME_PIXELS = 2_200_000
SMALL_STACK_PIXELS = 40_000_000


def is_stack(item: Path) -> bool:
    return item.is_dir() or item.suffix.lower() in (".lp", ".dome")


def source_files(item: Path) -> list[Path]:
    """A file itself, or a stack's frames and whatever says how they were lit."""
    if not is_stack(item):
        return [item]
    if is_capture(item):
        folders = filter(Path.is_dir, [item / "frames", item / "extras"])
        shots = [path for folder in folders for path in visible_entries(folder) if path.is_file()]
        return [item / MANIFEST, item / JOURNAL, *shots]
    lists = light_lists_in(item)[:1] if item.is_dir() else [item]
    frames = pair_with_images(read_light_list(lists[0])).paths if lists else images_in(item)
    home = item if item.is_dir() else item.parent
    beside = [path for path in (calibration_in(home), home / OBJECT_FILE) if path and path.is_file()]
    return [*lists, *frames, *beside]


def mueller_files(item: Path) -> list[Path]:
    from rtilab.polarimetry.reading import ARRAY_SUFFIXES

    folder = item.parent if item.is_file() else item / "results" if is_capture(item) else item
    files = files_ending(*ARRAY_SUFFIXES, ".yaml", ".yml")(folder) if folder.is_dir() else []
    if item.is_dir():
        return files
    return [item, *(path for path in files if path.stem.lower() in ("mueller", "normals"))]


def files_of(item: Path, analysis: Analysis) -> list[Path]:
    """All that the item's result depends on."""
    if analysis.always_runs:
        return []
    if analysis.takes == "visits":
        from rtilab.condition.series import visits_in

        return [
            path for visit in visits_in(item) for path in files_of(visit, replace(analysis, takes="stacks"))
        ]
    own = mueller_files(item) if analysis.takes == "Mueller images" else source_files(item)
    return own + (analysis.also_reads(item) if is_capture(item) else [])


def digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def stamp_of(files: Sequence[Path]) -> str:
    """Changes with any write, at no cost in reading. Programs put the modified time back, but not ctime."""
    facts = [(str(path), path.stat()) for path in files]
    return digest([(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in facts])


def content_of(files: Sequence[Path]) -> str:
    """Stays the same when files are touched, copied or moved to another disk."""
    return digest(list(zip([path.name for path in files], thread_map(sha256, files), strict=True)))


def is_large(files: Sequence[Path]) -> bool:
    """Whether the item should have the machine to itself."""
    if any(map(is_raw, files)):
        return True
    biggest = max(files, key=lambda path: path.stat().st_size, default=None)
    if biggest is None:
        return False
    pixels = biggest.stat().st_size // 4
    if biggest.suffix.lower() in IMAGE_SUFFIXES:
        # It may be no image that we read, such as the many pages of a Mueller matrix.
        with suppress(RtilabError):
            info = inspect_image(biggest)
            pixels = max(pixels, info.width * info.height)
    return pixels > SMALL_FRAME_PIXELS or pixels * len(files) > SMALL_STACK_PIXELS
