"""Reading typed text, and writing so that a failure leaves what was there."""

import csv
import hashlib
import json
import os
import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from rtilab.core.errors import RtilabError

PathLike: TypeAlias = str | os.PathLike[str]
MAX_TEXT_BYTES = 4 << 20


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Unicode, or else Windows-1252. No byte is replaced."""
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise RtilabError(f"{path}: larger than the {limit >> 20} MiB allowed for this kind of file")
    # Given more code pages to choose from, a few accents among many digits are often guessed wrong.
    unicode = json.detect_encoding(data).removesuffix("-sig")
    if not (readings := from_bytes(data, cp_isolation=[unicode, "cp1252"], threshold=99)):
        raise RtilabError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(min(readings, key=lambda reading: reading.encoding == "cp1252"))


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object; empty if the file is missing or holds anything else."""
    try:
        document = json.loads(read_text(path, 16 * MAX_TEXT_BYTES))
    except (OSError, ValueError, RecursionError, RtilabError):
        return {}
    return document if isinstance(document, dict) else {}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def partial_name() -> str:
    return f".partial-{uuid.uuid4().hex[:8]}"


def rename(old: Path, new: Path) -> None:
    """Replaces `new`. On Windows, a virus scanner holds a fresh file for a moment."""
    for wait_s in (0.02, 0.1, 0.3, 1, 2) if sys.platform == "win32" else ():
        with suppress(PermissionError):
            old.replace(new)
            return
        time.sleep(wait_s)
    old.replace(new)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    if path.is_dir():
        raise RtilabError(f"{path} is a folder; give a file name")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(partial_name() + path.suffix)
    try:
        yield scratch
        rename(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def check_output_folder(folder: PathLike) -> None:
    """Refuse before long work a folder that could not be written after it."""
    existing = next(path for path in (Path(folder), *Path(folder).absolute().parents) if path.exists())
    if not existing.is_dir():
        raise RtilabError(f"{existing} is a file; give a folder")
    if not os.access(existing, os.W_OK):
        raise RtilabError(f"{existing} is read-only")


def flush_to_disk(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        # There, fsync stops at the drive's cache. Network shares lack this call.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    """Put a folder's new and renamed entries on the disk. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_durably(path: Path, data: bytes) -> None:
    """After a crash or power cut, `path` is either as it was or holds all of `data`."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(data)
        file.flush()
        flush_to_disk(file.fileno())
    sync_folder(path.parent)


def write_json(path: Path, document: object) -> None:
    path.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n", "utf-8", "backslashreplace")


def _as_cell(value: object) -> object:
    # A leading apostrophe stops a spreadsheet from running the text as a formula.
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def write_csv(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """One column for every key of any row."""
    rows = list(rows)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_cell, columns))
        writer.writerows([_as_cell(row.get(column)) for column in columns] for row in rows)
