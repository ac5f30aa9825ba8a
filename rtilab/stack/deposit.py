"""A BagIt bag in a zip file, written and checked in one pass.

The bagit library works only on unpacked folders, and changes the working directory of the whole process.
"""

import hashlib
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from rtilab.core.errors import RtilabError
from rtilab.core.ownership import DEPOSIT_MARK, files_under
from rtilab.core.progress import track
from rtilab.core.text import printable

DECLARATION, PAYLOAD_LIST, TAG_LIST = "bagit.txt", "manifest-sha256.txt", "tagmanifest-sha256.txt"
MAX_LIST_BYTES = 64 << 20
_CHUNK = 1 << 20


def write_deposit(path: Path, payload: Mapping[str, Path | bytes], info: Mapping[str, str]) -> int:
    """`payload` goes into data/, and `info` into bag-info.txt. Returns the payload's size in bytes."""
    for name in payload:
        if printable(name).strip() != name:
            raise RtilabError(f"a deposit cannot list a file named '{name}'; rename it")
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = DEPOSIT_MARK

        def add(name: str, source: Path | bytes) -> str:
            """Returns the file's line in a manifest."""
            if isinstance(source, bytes):
                archive.writestr(f"{path.stem}/{name}", source)
                return f"{hashlib.sha256(source).hexdigest()}  {name}\n"
            entry = zipfile.ZipInfo.from_file(source, f"{path.stem}/{name}", strict_timestamps=False)
            digest = hashlib.sha256()
            with source.open("rb") as original, archive.open(entry, "w") as copy:
                while chunk := original.read(_CHUNK):
                    digest.update(chunk)
                    copy.write(chunk)
            return f"{digest.hexdigest()}  {name}\n"

        lines = [
            add(f"data/{name}", payload[name]) for name in track(sorted(payload), "Packing", len(payload))
        ]
        size = sum(entry.file_size for entry in archive.infolist())
        facts = {**info, "Payload-Oxum": f"{size}.{len(lines)}"}
        tags = {
            # Readers disagree about percent signs in the file names of version 1.0.
            DECLARATION: "BagIt-Version: 0.97\nTag-File-Character-Encoding: UTF-8\n",
            "bag-info.txt": "".join(
                f"{key}: {' '.join(printable(text).split())}\n" for key, text in facts.items()
            ),
            PAYLOAD_LIST: "".join(lines),
        }
        add(TAG_LIST, "".join(add(name, text.encode()) for name, text in tags.items()).encode())
    return size


def is_deposit(path: Path) -> bool:
    return path.suffix.lower() == ".zip" if path.is_file() else (path / DECLARATION).is_file()


def check_deposit(path: Path) -> tuple[list[str], list[str]]:
    """The files in a deposit, zipped or unpacked, and its problems."""
    if path.is_dir():
        return _checked(files_under(path, path), lambda name: (path / name).open("rb"))
    try:
        with zipfile.ZipFile(path) as archive:
            entries = {each.partition("/")[2]: each for each in archive.namelist() if not each.endswith("/")}
            return _checked(list(entries), lambda name: archive.open(entries[name]))
    except (zipfile.BadZipFile, NotImplementedError, RuntimeError, EOFError, zlib.error) as error:
        raise RtilabError(f"{path} is damaged, or is no deposit: {error}") from None


def _checked(files: list[str], open_file: Callable[[str], IO[bytes]]) -> tuple[list[str], list[str]]:
    present, listed = set(files), dict[str, str]()
    if lacking := [name for name in (DECLARATION, PAYLOAD_LIST, TAG_LIST) if name not in present]:
        return files, [f"{name} is missing" for name in lacking]
    for manifest in (PAYLOAD_LIST, TAG_LIST):
        with open_file(manifest) as file:
            lines = file.read(MAX_LIST_BYTES).decode(errors="replace").split("\n")
        listed |= {line[64:].strip(): line[:64].lower() for line in lines if line.strip()}
    problems = [
        f"{name} is not in the manifest" for name in files if name[:5] == "data/" and name not in listed
    ]
    for name, expected in track(listed.items(), "Checking", len(listed)):
        if name not in present:
            problems.append(f"{name} is missing")
            continue
        with open_file(name) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:  # type: ignore[call-overload]
                problems.append(f"{name} has changed")
    return files, problems
