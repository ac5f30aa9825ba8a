"""Whether the disk can take a capture."""

import shutil
from pathlib import Path

# For the journal, a few retakes and the results.
SPARE_SHOTS = 4


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(
        next(path for path in (folder, *folder.absolute().parents) if path.exists())
    ).free


def lack_of_space(folder: Path, shots: int, shot_bytes: int) -> str:
    """Empty if there is room."""
    needed, free = (shots + SPARE_SHOTS) * shot_bytes, free_bytes(folder)
    if needed <= free:
        return ""
    return f"{shots} shots need about {needed / 1e6:.0f} MB, but {folder} has {free / 1e6:.0f} MB free"
