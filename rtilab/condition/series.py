"""Which stacks are visits of one object, in what order, and when they were made."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from natsort import natsorted
from PIL import ExifTags, Image

from rtilab.core.outputs import MANIFEST
from rtilab.learning.datasets import visible_entries
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.opening import light_lists_in, open_frames
from rtilab.stack.stack import Stack

_PLACES = {"before": -1, "after": 1}


def visits_in(folder: Path) -> list[Path]:
    """The stacks right under a folder, by name."""
    if not folder.is_dir() or _is_stack(folder):
        return []
    return natsorted(filter(_is_stack, visible_entries(folder)), key=lambda path: path.name.casefold())


def earliest_first(visits: Sequence[Path]) -> list[Path]:
    """By time, if each has its own. A camera's clock may be wrong, so 'before' and 'after' overrule it."""
    times = {path: time for path in visits if (time := time_of(open_frames(path)))}
    if len(set(times.values())) == len(visits):
        visits = sorted(visits, key=times.__getitem__)
        if all((path / MANIFEST).is_file() for path in visits):
            return visits
    return sorted(visits, key=lambda path: sum(_PLACES.get(word, 0) for word in _words(path.name)))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)]


def _is_stack(path: Path) -> bool:
    return path.is_dir() and ((path / MANIFEST).is_file() or bool(light_lists_in(path)))


def time_of(stack: Stack) -> datetime | None:
    """From a capture's record, else from the first frame's EXIF, whose clock is taken for local time."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if stack.is_capture:
            return datetime.fromisoformat(CaptureFolder(stack.path).manifest.created).astimezone(UTC)
        if not stack.arrays:
            with Image.open(stack.frames[0]) as image:
                taken = image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
            return datetime.strptime(taken, "%Y:%m:%d %H:%M:%S").astimezone(UTC)
    return None


def time_columns(stacks: Sequence[Stack]) -> list[dict[str, object]]:
    """Each visit's time and hours since the first; None for all unless each is later than the last."""
    times = [time for stack in stacks if (time := time_of(stack))]
    if len(times) < len(stacks) or times != sorted(set(times)):
        return [{"time": None, "hours": None}] * len(stacks)
    return [
        {
            "time": time.isoformat(timespec="seconds"),
            "hours": round((time - times[0]).total_seconds() / 3600, 4),
        }
        for time in times
    ]
