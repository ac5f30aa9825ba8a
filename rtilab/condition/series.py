"""Which stacks are visits of one object, in what order, and when they were made."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from natsort import natsorted
from PIL import ExifTags, Image

from rtilab.core.errors import RtilabError
from rtilab.core.outputs import MANIFEST
from rtilab.learning.datasets import visible_entries
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.opening import light_lists_in
from rtilab.stack.stack import Stack

_PLACES = {"before": -1, "after": 1}


def visits_in(folder: Path) -> list[Path]:
    """The stacks right under a folder: captures by date, else by name, 'before' first and 'after' last."""
    if not folder.is_dir() or _is_stack(folder):
        return []
    visits = natsorted(filter(_is_stack, visible_entries(folder)), key=lambda path: path.name.casefold())
    with suppress(RtilabError, ValueError):
        return sorted(visits, key=_captured)
    return sorted(visits, key=lambda path: sum(n for word, n in _PLACES.items() if word in path.name.lower()))


def _is_stack(path: Path) -> bool:
    return path.is_dir() and ((path / MANIFEST).is_file() or bool(light_lists_in(path)))


def _captured(folder: Path) -> datetime:
    return datetime.fromisoformat(CaptureFolder(folder).manifest.created).astimezone(UTC)


def time_of(stack: Stack) -> datetime | None:
    """From a capture's record, else from the first frame's EXIF, whose clock is taken for local time."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if stack.is_capture:
            return _captured(stack.path)
        if not stack.arrays:
            with Image.open(stack.frames[0]) as image:
                taken = image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
            return datetime.strptime(taken, "%Y:%m:%d %H:%M:%S").astimezone(UTC)
    return None


def time_columns(stacks: Sequence[Stack]) -> list[dict[str, object]]:
    """Each visit's time and hours since the first; None for all unless each has a time of its own."""
    times = [time for stack in stacks if (time := time_of(stack))]
    if len(set(times)) < len(stacks):
        return [{"time": None, "hours": None}] * len(stacks)
    return [
        {
            "time": time.isoformat(timespec="seconds"),
            "hours": round((time - times[0]).total_seconds() / 3600, 4),
        }
        for time in times
    ]
