"""journal.jsonl: the append-only record of a capture."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import Field, field_validator

from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError
from rtilab.core.files import flush_to_disk, read_text

MAX_JOURNAL_BYTES = 64 << 20


class StoredFile(Document):
    file: str
    """Relative to the capture folder."""
    sha256: str

    @field_validator("file")
    @classmethod
    def _inside_the_folder(cls, file: str) -> str:
        parts = PurePosixPath(file).parts
        if len(parts) != 2 or parts[0] not in ("frames", "extras") or parts[1] == ".." or "\\" in file:
            raise ValueError(f"'{file}' is not in frames/ or extras/")
        return file


class ShotRecord(StoredFile):
    twins: tuple[StoredFile, ...] = ()
    """Other files of the same shot, such as its RAW."""


class FrameRecord(ShotRecord):
    index: int
    """The shot's place in the manifest, from 0."""
    light: int
    angles: dict[str, float] | None = None
    """What the rotation mounts reported."""
    exposure_s: float | None = None
    """The shutter speed, where rtilab set it."""
    checks: dict[str, Any] | None = None


class BracketRecord(ShotRecord):
    """Another exposure of a frame."""

    index: int
    stops: float
    """As planned."""
    ratio: float = Field(ge=1e-4, le=1e4)
    """Its exposure over the frame's, as the camera was set."""
    checks: dict[str, Any] | None = None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def read_journal(path: Path) -> list[dict[str, Any]]:
    """Every whole line. A last line that a crash cut short never counted."""
    entries = []
    lines = read_text(path, MAX_JOURNAL_BYTES).split("\n")[:-1] if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            entry = None
        if not isinstance(entry, dict) or "event" not in entry:
            raise RtilabError(f"{path}, line {number}: damaged")
        entries.append(entry)
    return entries


def append_entry(path: Path, event: str, **details: Any) -> dict[str, Any]:
    """Add one line and wait until it is on the disk."""
    entry = {"event": event, "time": now(), **details}
    with path.open("a+b", buffering=0) as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.truncate(path.read_bytes().rfind(b"\n") + 1)
        line = json.dumps(entry).encode() + b"\n"
        while line:
            line = line[file.write(line) :]
        flush_to_disk(file.fileno())
    return entry
