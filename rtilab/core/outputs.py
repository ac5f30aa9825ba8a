"""Where every command writes its results. A rerun replaces what rtilab wrote there before, and nothing else.

Call `check_folder` or `check_file` before the work, and write through `filling` or `writing`.
"""

import errno
import os
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike, check_output_folder, partial_name, read_json
from rtilab.core.ownership import files_under, fingerprint, is_own_file, ledger_of, results_in, write_ledger

MANIFEST, RESULTS = "capture.yaml", "results"
_LEFTOVER = re.compile(r"\.partial-[0-9a-f]{8}(\.\w+)?")
# A lone scratch file has no lock, but none lives this long.
_ABANDONED_S = 60


def check_folder(folder: PathLike, kind: str, names: Collection[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder that cannot take this `kind` of result, whose files have these `names` or patterns."""
    _outdated(Path(folder), kind, names, inputs)


def check_file(path: PathLike, kind: str, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot take a file of this `kind`, which `ownership.is_own_file` must know."""
    path = Path(path)
    if path.is_dir():
        raise RtilabError(f"{path} is a folder; give a file name")
    check_output_folder(path.parent)
    check_outside_captures(path)
    _check_no_input([path], inputs)
    if os.path.lexists(path) and (path.is_symlink() or not is_own_file(path, kind)):
        raise RtilabError(f"{path} exists and is no {kind} that rtilab wrote; move it or choose another name")


def accept_edit(path: Path, kind: str) -> None:
    """Let a file of ours be replaced though the user edited it, because the new one keeps what they typed."""
    listed = read_json(ledger_of(path.parent, kind)).get("files", {})
    if path.name in listed:
        with _scratch_in(path.parent) as scratch:
            write_ledger(
                path.parent, kind, scratch, results_in(path.parent)[kind] | {path.name: fingerprint(path)}
            )


def check_outside_captures(path: Path) -> None:
    real = path.resolve()
    for home in (real, *real.parents):
        # A plan may be called capture.yaml too.
        is_capture = (home / "journal.jsonl").is_file() and (home / MANIFEST).is_file()
        if is_capture and real.relative_to(home).parts[:1] != (RESULTS,):
            raise RtilabError(
                f"{path} is part of a capture, which is a permanent record; "
                f"write into {home / RESULTS} or elsewhere"
            )


def _check_no_input(doomed: Iterable[Path], inputs: Iterable[Path]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    read = {identity(path) for path in inputs if path.exists()}
    for path in doomed:
        if path.exists() and identity(path) in read:
            raise RtilabError(f"{path} is an input, and the result would replace it; write elsewhere")


def _outdated(
    folder: Path, kind: str, names: Collection[str], inputs: Iterable[Path]
) -> dict[str, dict[str, str]]:
    """The earlier results that the new one replaces: its own kind, and any that share a name with it."""
    check_output_folder(folder)
    check_outside_captures(folder)
    if not folder.exists():
        return {}
    patterns = [name.casefold() for name in names]
    # Some file systems ignore letter case, and a folder may be copied to one.
    taken = [e for e in folder.iterdir() if any(fnmatchcase(e.name.casefold(), each) for each in patterns)]
    in_the_way = {name for entry in taken for name in files_under(entry, folder)}
    results = {
        other: files
        for other, files in results_in(folder).items()
        if other == kind or in_the_way & set(files)
    }
    own = {name for files in results.values() for name in files}
    _check_no_input((folder / name for name in sorted(in_the_way | own)), inputs)
    if foreign := sorted(in_the_way - own):
        raise RtilabError(
            f"{folder} holds {some(foreign, 4)}, which rtilab did not write or which changed since; "
            f"move {'it' if len(foreign) == 1 else 'them'} or choose another folder"
        )
    return results


@contextmanager
def filling(
    folder: PathLike, kind: str, inputs: Iterable[Path] = (), also_replaces: str = ""
) -> Iterator[Path]:
    """Yield an empty folder, whose files take the place of the earlier result if the block succeeds."""
    folder = Path(folder)
    _outdated(folder, kind, (), inputs := list(inputs))
    with _scratch_in(folder) as scratch:
        (fresh := scratch / "new").mkdir()
        yield fresh
        new = {name: fingerprint(fresh / name) for name in files_under(fresh, fresh)}
        old = _outdated(folder, kind, [entry.name for entry in fresh.iterdir()], inputs)
        old |= _outdated(folder, also_replaces, (), inputs) if also_replaces else {}
        doomed = {name: mark for files in old.values() for name, mark in files.items()}
        # Listing both first leaves every file accounted for, wherever a kill lands.
        write_ledger(folder, kind, scratch, doomed, new)
        for name in doomed:
            (folder / name).unlink()
        for emptied in sorted(
            {parent for name in doomed for parent in Path(name).parents[:-1]}, reverse=True
        ):
            with suppress(OSError):
                (folder / emptied).rmdir()
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (fresh / name).replace(folder / name)
        for other in old.keys() - {kind}:
            ledger_of(folder, other).unlink(missing_ok=True)
        write_ledger(folder, kind, scratch, new)


@contextmanager
def writing(path: PathLike, kind: str, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path of the same name, which becomes `path` if the block succeeds."""
    check_file(path := Path(path), kind, inputs)
    with _scratch_in(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """A hidden folder, with a lock beside it by which the next run tells whether this one is alive."""
    from filelock import FileLock

    scratch = folder / partial_name()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _sweep(folder)
        with FileLock(scratch.with_suffix(".lock")):
            try:
                scratch.mkdir()
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        # NumPy reports a short write with no error number.
        if error.errno in (errno.ENOSPC, errno.EDQUOT) or "requested and" in str(error):
            raise RtilabError(f"the disk that holds {folder} is full; earlier results are intact") from None
        raise
    finally:
        with suppress(OSError):
            scratch.with_suffix(".lock").unlink()


def _sweep(folder: Path) -> None:
    """Remove what killed runs left."""
    from filelock import FileLock

    for entry in folder.iterdir():
        if _LEFTOVER.fullmatch(entry.name) and not entry.is_symlink():
            lock = entry.with_suffix(".lock")
            # A held lock raises Timeout, which is an OSError.
            with suppress(OSError):
                if entry.is_dir() or time.time() - entry.stat().st_mtime > _ABANDONED_S:
                    with FileLock(lock, timeout=0):
                        if entry != lock:
                            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
                    lock.unlink()
