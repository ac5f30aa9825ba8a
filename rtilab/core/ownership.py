"""Which files rtilab wrote.

A folder of results has a hidden ledger for each kind of result, with a fingerprint of each file. A file that
stands alone says inside that it is ours, so that no ledger litters the folder around it.
"""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rtilab.core.files import read_json
from rtilab.core.unlisted_results import unlisted_results

PNG_MARK = b"Software\0rtilab"
FIGURE_MARK = "rtilab figure"
DEPOSIT_MARK = b"rtilab deposit"
_BLOCK, _MOST_BLOCKS = 1 << 16, 128
_MARKS = {
    "height map": b'"rtilab-heights"',
    "report": b'<meta name="generator" content="rtilab',
    "picture": PNG_MARK,
    "calibration": b"\nair: ",
    "figure": FIGURE_MARK.encode(),
    "outlines": b'"rtilab-outlines"',
}
_MEMBERS = {
    "height map": ("main.xml", b"rtilab-heights"),
    "model": ("model.json", b'"rtilab"'),
}


def fingerprint(path: Path) -> str:
    """The size and a digest. Past 8 MiB only evenly spread blocks are read, as hashing would double a run."""
    size, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, max(_BLOCK, size // _MOST_BLOCKS)):
            file.seek(start)
            digest.update(file.read(_BLOCK))
    return f"{size}:{digest.hexdigest()[:32]}"


def files_under(entry: Path, home: Path) -> list[str]:
    """The entry itself, or every file in it if it is a folder, as paths from `home`."""
    if entry.is_symlink() or not entry.is_dir():
        return [entry.relative_to(home).as_posix()]
    inner = [name for each in entry.iterdir() for name in files_under(each, home)]
    return inner or ([] if entry == home else [entry.relative_to(home).as_posix()])


def ledger_of(folder: Path, kind: str) -> Path:
    return folder / f".rtilab-{kind.replace(' ', '-')}.json"


def write_ledger(folder: Path, kind: str, scratch: Path, *versions: Mapping[str, str]) -> None:
    names = sorted({name for version in versions for name in version})
    files = {name: [version[name] for version in versions if name in version] for name in names}
    (scratch / "ledger").write_text(json.dumps({"format": 1, "kind": kind, "files": files}))
    (scratch / "ledger").replace(ledger_of(folder, kind))


def results_in(folder: Path) -> dict[str, dict[str, str]]:
    """For each kind of result, the files that are still as rtilab wrote them, with their fingerprints."""
    listed: dict[str, Any] = {}
    for path in folder.glob(".rtilab-*.json"):
        if isinstance(files := (ledger := read_json(path)).get("files"), dict):
            listed[str(ledger.get("kind"))] = files
    known = {name for files in listed.values() for name in files}
    for kind, names in unlisted_results(folder).items():
        listed.setdefault(kind, dict.fromkeys(set(names) - known))
    results: dict[str, dict[str, str]] = {kind: {} for kind in listed}
    home = folder.resolve()
    for kind, files in listed.items():
        for name, marks in files.items():
            # A ledger is only a file: it must not reach out of its folder, by a link or otherwise.
            is_plain = ".." not in Path(name).parts and (home / name).resolve() == home / name
            if is_plain and not Path(name).is_absolute() and (home / name).is_file():
                mark = fingerprint(home / name)
                if marks is None or mark in str(marks):
                    results[kind][name] = mark
    return results


def is_own_file(path: Path, kind: str) -> bool:
    """Whether a file that stands alone is one of this kind that rtilab wrote."""
    if kind == "record":
        return {"rtilab", "planes"} <= read_json(path).keys()
    if kind == "relightable image":
        record = path.with_name(f"{path.name}.json")
        mark = fingerprint(path)
        return is_own_file(record, "record") and read_json(record).get("fingerprint", mark) == mark
    with suppress(OSError, KeyError, zipfile.BadZipFile):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if kind == "deposit":
                    return archive.comment == DEPOSIT_MARK
                member, sign = _MEMBERS[kind]
                with archive.open(member) as file:
                    return sign in file.read(_BLOCK)
        with path.open("rb") as file:
            ends = file.read(_BLOCK)
            # A PDF names its maker last.
            file.seek(max(path.stat().st_size - _BLOCK, 0))
            ends += file.read() if kind == "figure" else b""
        return kind in _MARKS and _MARKS[kind] in ends and b"rtilab" in ends
    return False
