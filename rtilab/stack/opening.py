"""Open whatever a user calls a stack."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike
from rtilab.core.outputs import MANIFEST
from rtilab.stack.encoding import Encoding, named_encoding
from rtilab.stack.images import IMAGE_SUFFIXES
from rtilab.stack.light_list import read_light_list
from rtilab.stack.matching import pair_with_images
from rtilab.stack.options import StackOptions
from rtilab.stack.stack import Stack, common_info

__all__ = ["MANIFEST", "light_lists_in", "open_stack"]


def open_stack(source: PathLike | Stack, **options: Any) -> Stack:
    """Open a capture folder, a folder of images with a light list, or a light list. A `Stack` passes through.

    Options: `encoding` (`srgb`, `linear` or a gamma) overrides the files' own; `scale` is in mm per pixel.
    """
    given = validated(StackOptions, options)
    forced = named_encoding(given.encoding) if given.encoding else None
    if not isinstance(source, Stack | str | os.PathLike):
        raise RtilabError(f"a stack is a path or a Stack, not {type(source).__name__}; see Stack.from_arrays")
    if isinstance(source, Stack):
        stack = replace(source, info=replace(source.info, encoding=forced)) if forced else source
    else:
        stack = _open_path(Path(source), forced)
    return replace(stack, scale_mm=given.scale or stack.scale_mm)


def light_lists_in(folder: Path) -> list[Path]:
    """The folder's .lp files, or failing that its .dome files."""
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    lp, dome = ([path for path in files if path.suffix.lower() == suffix] for suffix in (".lp", ".dome"))
    return lp or dome


def _open_path(path: Path, encoding: Encoding | None) -> Stack:
    if not path.exists():
        raise RtilabError(f"{path} does not exist")
    if (path / MANIFEST).is_file():
        from rtilab.stack.capture_folder import CaptureFolder

        return CaptureFolder(path).stack(encoding)
    if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
        raise RtilabError(f"{path} is one image; give the folder that holds the frames and their light list")
    listed = read_light_list(_only_list(path) if path.is_dir() else path)
    pairing = pair_with_images(listed)
    # In name order, a result does not depend on the order of the rows.
    frames, rows = zip(*sorted(zip(pairing.paths, pairing.rows, strict=True)), strict=True)
    info = common_info(frames, encoding)
    scale = listed.image_width_mm / info.width if listed.image_width_mm else None
    notes = *listed.notes, *pairing.notes
    return Stack(path, frames, listed.lights.pick(rows), info, scale, notes, other_files=(listed.path,))


def _only_list(folder: Path) -> Path:
    lists = light_lists_in(folder)
    if not lists:
        raise RtilabError(f"{folder} holds no light list (.lp or .dome) and is not a capture folder")
    if len(lists) > 1:
        raise RtilabError(f"{folder} holds several light lists ({some([p.name for p in lists])}); name one")
    return lists[0]
