"""Write a capture folder. Nothing here overwrites or deletes a frame."""

import hashlib
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from rtilab.core.documents import write_document
from rtilab.core.errors import RtilabError
from rtilab.core.files import sha256, sync_folder, write_durably
from rtilab.stack.capture_folder import JOURNAL, LIGHT_LIST, CaptureFolder
from rtilab.stack.journal import FrameRecord, StoredFile, append_entry
from rtilab.stack.light_list import format_lp
from rtilab.stack.manifest import Manifest
from rtilab.stack.opening import MANIFEST


class CameraFile(NamedTuple):
    suffix: str
    """Lower case, with the dot."""
    data: bytes


def check_destination(path: Path, *, resume: bool) -> None:
    """Refuse a folder whose contents a new capture would mix with."""
    if (path / MANIFEST).exists():
        if not resume:
            raise RtilabError(f"{path} already holds a capture: choose another folder, or add --resume")
    elif path.is_file() or any((path / name).exists() for name in ("frames", "extras", "results", JOURNAL)):
        raise RtilabError(
            f"{path} holds other files of the kind that a capture writes: choose another folder"
        )


class CaptureWriter(CaptureFolder):
    """Holds the folder against other programs until closed."""

    def __init__(self, path: Path, manifest: Manifest, *, resume: bool = False) -> None:
        """Start a capture, or with `resume` take up the one there, whose own manifest then stays."""
        path.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(path / ".lock", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise RtilabError(f"another program is capturing into {path}") from None
        try:
            check_destination(path, resume=resume)
            if not (path / MANIFEST).exists():
                write_document(path / MANIFEST, manifest)
            super().__init__(path)
            for name in ("frames", "extras"):
                (path / name).mkdir(exist_ok=True)
            (path / JOURNAL).touch()
            sync_folder(path)
            self._recover()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._lock.release()

    def log(self, event: str, **details: Any) -> None:
        self._apply(append_entry(self.path / JOURNAL, event, **details))

    def save_frame(self, index: int, files: Sequence[CameraFile], **details: Any) -> FrameRecord:
        """Store a shot: its first file in frames/, any others in extras/. A retake keeps the old frame."""
        stem, (image, *others) = f"{index + 1:04d}", files
        # The new frame reaches the disk before the old one moves, so a full disk costs nothing.
        incoming = self._store(f"{stem}-incoming", image)
        twins = [self._store(stem, file).model_dump() for file in others]
        if index in self.frames:
            self._retire(index)
        name = f"frames/{stem}{image.suffix}"
        self._move(incoming.file, name)
        light = self.manifest.shots[index].light
        self.log("frame", index=index, light=light, file=name, sha256=incoming.sha256, twins=twins, **details)
        self._write_light_list()
        return self.frames[index]

    def save_extra(self, stem: str, file: CameraFile, **details: Any) -> Path:
        """Keep a shot that is not a frame, such as a rejected one."""
        stored = self._store(stem, file)
        self.log("extra", **stored.model_dump(), **details)
        return self.path / stored.file

    def _free_name(self, stem: str, suffix: str) -> str:
        names = (f"extras/{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        return next(name for name in names if not (self.path / name).exists())

    def _store(self, stem: str, file: CameraFile) -> StoredFile:
        name = self._free_name(stem, file.suffix)
        write_durably(self.path / name, file.data)
        return StoredFile(file=name, sha256=hashlib.sha256(file.data).hexdigest())

    def _move(self, old: str, new: str) -> None:
        (self.path / old).rename(self.path / new)
        for name in ("frames", "extras"):
            sync_folder(self.path / name)

    def _retire(self, index: int) -> None:
        old = Path(self.frames[index].file)
        new = self._free_name(f"{old.stem}-replaced", old.suffix)
        # Journal first: `_recover` finishes a move that a crash interrupts.
        self.log("replaced", index=index, was=old.as_posix(), file=new, sha256=self.frames[index].sha256)
        self._move(old.as_posix(), new)

    def _recover(self) -> None:
        """Make frames/ agree with the journal again after a crash."""
        for leftover in [*self.path.glob(".partial-*"), *self.path.glob("*/.partial-*")]:
            if leftover.is_file():
                leftover.unlink()
        for index, record in list(self.frames.items()):
            if not (self.path / record.file).is_file() or sha256(self.path / record.file) != record.sha256:
                self.log("lost", index=index, was=record.file)
        current = {record.file for record in self.frames.values()} | {LIGHT_LIST}
        moves = {entry.get("was"): entry["file"] for entry in self.entries if entry["event"] == "replaced"}
        for stray in sorted((self.path / "frames").glob("[!.]*")):
            if (name := f"frames/{stray.name}") not in current:
                promised = moves.get(name)
                if not promised or (self.path / promised).exists():
                    promised = self._free_name(f"{stray.stem}-unjournalled", stray.suffix)
                self._move(name, promised)
        self._write_light_list()

    def _write_light_list(self) -> None:
        indices = sorted(self.frames)
        names = [Path(self.frames[index].file).name for index in indices]
        write_durably(
            self.path / LIGHT_LIST, format_lp(names, self.manifest.lights.directions[indices]).encode()
        )
