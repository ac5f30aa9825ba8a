"""The analysis of stored frames, and the folder where its choices and results are kept."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from rtilab.core.errors import RtilabError
from rtilab.core.files import check_output_folder, read_json, write_durably
from rtilab.core.outputs import RESULTS, check_outside_captures
from rtilab.core.ownership import fingerprint
from rtilab.segment.options import ANALYSIS, Options, store_options, stored_options
from rtilab.stack.stack import Stack
from rtilab.workbench.editor import Editor

if TYPE_CHECKING:
    from rtilab.segment.result import Segmentation
    from rtilab.segment.review import Review

OWNER = "analysis-stack.json"
"""Says which stack the choices beside it belong to."""


def name_of(stack: Stack) -> str:
    source = stack.path.resolve()
    return (source.parent if source.is_file() else source).name


def _identity(stack: Stack) -> str:
    """Unlike the path, it stays the same when the stack is moved."""
    return fingerprint(stack.frames[0]) if stack.files else "arrays"


def _is_free_for(stack: Stack, folder: Path) -> bool:
    is_used = any(folder.glob("analysis[.-]*"))
    return not is_used or read_json(folder / OWNER).get("first_frame") == _identity(stack)


def usual_results(stack: Stack, home: Path) -> Path:
    """A capture's own results, or else a folder under `home` that holds no other stack's choices."""
    if stack.is_capture:
        return stack.path / RESULTS
    folders = (home / f"{name_of(stack)}-{RESULTS}{f'-{n}' * (n > 1)}" for n in count(1))
    return next(folder for folder in folders if _is_free_for(stack, folder))


class StoredAnalysis:
    """Carries on from the choices that were kept. It stores each change once `is_keeping`, or has strokes."""

    def __init__(self, stack: Stack, out: Path, *, is_keeping: bool, keep: tuple[str, ...] = ()) -> None:
        self.stack, self.out, self.is_keeping = stack, out, is_keeping
        is_own = stack.is_capture and out.resolve() == (stack.path / RESULTS).resolve()
        self._folder = stack.path if is_own else out
        if is_keeping:
            self.check()
        is_new = is_own or not (out / ANALYSIS).exists()
        options = Options().for_stack(stack) if is_new else stored_options(out)
        options = options.overridden(keep=keep) if keep else options
        self.editor = Editor(options, self._analyse, self._store)
        self.editor.begin(options, name_of(stack))
        frames = self.editor.frames
        for band, shot in {"": stack, **stack.bands}.items():
            for index in range(len(shot)):
                frames.offer(len(frames.offered), shot.pick([index]), band.upper())
        self._review: Review | None = None
        self._starting = threading.Lock()

    def check(self) -> None:
        """Refuse a folder that cannot take the choices."""
        check_output_folder(self._folder)
        check_outside_captures(self.out)
        if self._folder == self.out and not _is_free_for(self.stack, self.out):
            raise RtilabError(f"{self.out} holds an analysis that is not this stack's; choose another folder")

    def start(self, emit: Callable[[object], None] | None = None) -> "Review":
        """Begin to segment, if that has not begun. Events go to `emit`, or else straight to the editor."""
        from rtilab.segment.review import Review

        with self._starting:
            self._review = self._review or Review(self.stack, self.editor.options, emit or self.editor.take)
        return self._review

    def _analyse(self, options: Options) -> None:
        self.start().choose(options)

    def _store(self, options: Options) -> None:
        self.is_keeping |= options.teach is not None
        if self.is_keeping:
            self.check()
            if self._folder == self.out and not (self.out / OWNER).exists():
                owner = {"format": 1, "stack": str(self.stack.path), "first_frame": _identity(self.stack)}
                write_durably(self.out / OWNER, json.dumps(owner).encode())
            store_options(self._folder, options)

    def keep(self) -> None:
        """Store the choices, now and after each change."""
        with self.editor.changed:
            self.check()
            self.is_keeping = True
            self._store(self.editor.options)

    def save(self) -> "Future[Segmentation]":
        """Store the choices, and write the full-resolution map as soon as it is ready."""
        self.keep()
        return self.start().save(self.out)

    def close(self) -> None:
        if self._review:
            self._review.close()
