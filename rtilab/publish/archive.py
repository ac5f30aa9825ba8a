"""A deposit for an archive."""

import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import yaml

from rtilab.core.analysis import Analysis, Flag, Result
from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike
from rtilab.core.outputs import RESULTS, check_file, writing
from rtilab.core.version import VERSION
from rtilab.stack.capture_folder import LIGHT_LIST, CaptureFolder
from rtilab.stack.deposit import write_deposit
from rtilab.stack.light_list import format_lp
from rtilab.stack.opening import open_stack
from rtilab.stack.options import StackOptions
from rtilab.stack.pictures import stack_picture
from rtilab.stack.stack import Stack
from rtilab.stack.subject import OBJECT_FILE, folder_of, subject_of
from rtilab.stack.verify import find_problems

KIND = "deposit"
# BagIt reserves the first four labels.
_LABELS = {
    "name": "External-Description",
    "accession": "External-Identifier",
    "institution": "Source-Organization",
    "notes": "Internal-Sender-Description",
    "operator": "Operator",
    "rights": "Rights",
    "stage": "Treatment-Stage",
}


class ArchiveOptions(StackOptions):
    results: Annotated[
        tuple[Path, ...],
        Flag(
            "PATH", "Add this file or folder of results; may be repeated.", repeats=True, is_for_one_item=True
        ),
    ] = ()


@dataclass(frozen=True, eq=False)
class Deposit(Result):
    stack: Stack
    payload: dict[str, Path | bytes]
    """By path within the bag's data folder."""

    @property
    def notes(self) -> list[str]:
        has_results = any(name.startswith(f"{RESULTS}/") for name in self.payload)
        return [] if has_results else [f"the stack has no {RESULTS} folder: `results` adds others"]

    def figures(self) -> dict[str, int]:
        sizes = [
            len(each) if isinstance(each, bytes) else each.stat().st_size for each in self.payload.values()
        ]
        return {"frames": len(self.stack), "files": len(sizes), "bytes": sum(sizes)}

    def summary(self) -> dict[str, Any]:
        return {"format": 1, **self.figures(), "contents": sorted(self.payload), "notes": self.notes}

    def rows(self) -> list[dict[str, int]]:
        return [self.figures()]

    def picture(self) -> Array:
        return stack_picture(self.stack)

    def save(self, out: PathLike) -> None:
        record = subject_of(self.stack)
        info = {label: text for key, label in _LABELS.items() if (text := getattr(record, key))}
        info |= {"Bagging-Date": date.today().isoformat(), "Bag-Software-Agent": f"rtilab {VERSION}"}
        with writing(
            out, KIND, [each for each in self.payload.values() if isinstance(each, Path)]
        ) as scratch:
            write_deposit(scratch, self.payload, info)


def archive_stack(stack: PathLike | Stack, out: PathLike, **options: Any) -> Deposit:
    """Pack the frames, lights, record and results as a BagIt bag.

    Parameters
    ----------
    stack : path or Stack
        A capture folder, a folder of images or a light list.
    out : path
        The .zip file to write.
    results : sequence of paths, optional
        Further files and folders to add.
    **options
        Those of `open_stack`.

    Returns
    -------
    Deposit
        `payload` lists what was packed.
    """
    given, out = validated(ArchiveOptions, options), Path(out)
    if out.suffix.lower() != ".zip":
        raise RtilabError(f"a deposit is one zip file; give a file name that ends in .zip, not {out}")
    if (stack := open_stack(stack, **given.reading())).arrays:
        raise RtilabError("a deposit holds the camera's files, and a stack of arrays has none")
    check_file(out, KIND, stack.files)
    parts = _capture_parts(stack.path) if stack.is_capture else _plain_parts(stack)
    for path in given.results:
        if not path.exists():
            raise RtilabError(f"`results`: {path} does not exist")
        parts += _files_in(path, f"{RESULTS}/{path.resolve().name}")
    payload: dict[str, Path | bytes] = {}
    for name, source in parts:
        is_itself = isinstance(source, Path) and source.resolve() == out.resolve()
        if not is_itself and payload.setdefault(name, source) != source:
            raise RtilabError(f"two files would be {name} in the deposit; rename one")
    (deposit := Deposit(stack, payload)).save(out)
    return deposit


def _files_in(path: Path, name: str) -> list[tuple[str, Path | bytes]]:
    """All but the hidden ones."""
    if not path.is_dir():
        return [(name, path)] if path.is_file() else []
    entries = (
        each for each in path.iterdir() if each.name[0] != "." and not (each.is_symlink() and each.is_dir())
    )
    return [part for each in entries for part in _files_in(each, f"{name}/{each.name}".lstrip("/"))]


def _capture_parts(folder: Path) -> list[tuple[str, Path | bytes]]:
    # New checksums would vouch for the damage.
    if problems := find_problems(CaptureFolder(folder)):
        raise RtilabError(f"{folder} is not fit to archive: {some(problems, separator='; ')}")
    return _files_in(folder, "")


def _plain_parts(stack: Stack) -> list[tuple[str, Path | bytes]]:
    """Laid out as a capture is, with a light list that names the frames as they lie there."""
    # The deposit leaves this machine, so the record names no folder.
    reading = stack.provenance() | {"stack": folder_of(stack.path).resolve().name, "format": 1}
    reading["lights"] = Path(stack.lights.source).name
    subject = yaml.safe_dump(
        {"format": 1, **subject_of(stack).model_dump()}, sort_keys=False, allow_unicode=True
    )
    lights = format_lp([frame.name for frame in stack.frames], stack.lights.directions).encode()
    return [
        *((f"frames/{frame.name}", frame) for frame in stack.frames),
        *([(LIGHT_LIST, lights)] if stack.lights.are_known else []),
        (f"frames/{OBJECT_FILE}", subject.encode()),
        ("stack.json", json.dumps(reading, indent=2).encode()),
        *((f"extras/{path.name}", path) for path in (*stack.other_files, *stack.left_out)),
        *_files_in(folder_of(stack.path) / RESULTS, RESULTS),
    ]


ARCHIVE = Analysis(
    ArchiveOptions,
    archive_stack,
    ("frames", "files", "bytes"),
    writes="FILE",
    name_in_batch=lambda _: "deposit.zip",
    always_runs=True,
)
