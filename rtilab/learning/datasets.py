"""Training data: a folder with a subfolder for each class."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from natsort import natsorted
from numpy.typing import NDArray

from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike
from rtilab.core.outputs import MANIFEST
from rtilab.stack.opening import light_lists_in

MAX_CLASSES = 255
UNKNOWN = "unknown"
"""A classifier's answer for what is like none of its classes."""
# What archivers, file servers and operating systems leave among people's files.
_SYSTEM_FOLDERS = {
    "__macosx",
    "__pycache__",
    "@eadir",
    "$recycle.bin",
    "system volume information",
    "lost+found",
}


@dataclass(frozen=True)
class Dataset:
    """Sample `paths[i]` is of the class `classes[labels[i]]`."""

    classes: tuple[str, ...]
    paths: tuple[Path, ...]
    labels: NDArray[np.intp]


def visible_entries(folder: Path) -> list[Path]:
    """Files and subfolders in natural order (2 before 10), without the hidden ones."""
    shown = (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$")))
    return natsorted((path for path in shown if path.name.lower() not in _SYSTEM_FOLDERS), key=_name)


def _name(path: Path) -> str:
    # macOS stores accents apart from their letters.
    return unicodedata.normalize("NFC", path.name)


def holds_stack(folder: Path) -> bool:
    """True of a capture folder, and of images with a light list."""
    return folder.is_dir() and ((folder / MANIFEST).is_file() or bool(light_lists_in(folder)))


def class_folders(folder: PathLike, least: int = 2) -> dict[str, Path]:
    """Each class's name and subfolder. Files beside the subfolders are ignored."""
    root = Path(folder)
    if not root.is_dir():
        problem = "is a file" if root.exists() else "does not exist"
        raise RtilabError(f"{root} {problem}; give a folder with a subfolder for each class")
    found = {_name(path): path for path in visible_entries(root) if path.is_dir()}
    if not least <= len(found) <= MAX_CLASSES:
        listed = f" ({some(list(found))})" if found else ""
        raise RtilabError(
            f"{root}: needs a subfolder for each of {least} to {MAX_CLASSES} classes, "
            f"but has {len(found)}{listed}"
        )
    return found


def read_dataset(
    folder: PathLike, find: Callable[[Path], list[Path]], wanted: str, least_samples: int = 1
) -> Dataset:
    """`find` lists the samples in one class's subfolder; `wanted` names them in messages: "height maps"."""
    samples = {name: find(path) for name, path in class_folders(folder).items()}
    if short := [f"{name} has {len(paths)}" for name, paths in samples.items() if len(paths) < least_samples]:
        raise RtilabError(f"{folder}: too few {wanted}: each class needs {least_samples}, but {some(short)}")
    return Dataset(
        classes=tuple(samples),
        paths=tuple(path for paths in samples.values() for path in paths),
        labels=np.repeat(np.arange(len(samples)), [len(paths) for paths in samples.values()]),
    )


def files_ending(*suffixes: str) -> Callable[[Path], list[Path]]:
    """A `find` for `read_dataset`: a folder's files with one of these lower-case suffixes."""
    return lambda folder: [
        path for path in visible_entries(folder) if path.suffix.lower() in suffixes and path.is_file()
    ]
