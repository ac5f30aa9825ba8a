"""Write a capture folder. Nothing here overwrites or deletes a frame."""

import hashlib
import threading
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from rtilab.core.documents import write_document
from rtilab.core.errors import RtilabError
from rtilab.core.files import check_output_folder, rename, sha256, sync_folder, write_durably
from rtilab.core.outputs import MANIFEST
from rtilab.stack.capture_folder import JOURNAL, LIGHT_LIST, CaptureFolder
from rtilab.stack.journal import FrameRecord, ShotRecord, StoredFile, append_entry
from rtilab.stack.light_list import format_lp
from rtilab.stack.manifest import Manifest


class CameraFile(NamedTuple):
    suffix: str
    """Lower case, with the dot."""
    data: bytes


def check_destination(path: Path, *, resume: bool) -> None:
    """Refuse a folder whose contents a new capture would mix with."""
    check_output_folder(path)
    if (path / MANIFEST).exists():
        if not resume:
            raise RtilabError(f"{path} already holds a capture: choose another folder, or add `resume=True`")
    elif any((path / name).exists() for name in ("frames", "extras", "results", JOURNAL)):
        raise RtilabError(
            f"{path} holds other files of the kind that a capture writes: choose another folder"
        )


class CaptureWriter(CaptureFolder):
    """Holds the folder against other programs until closed. Any thread may write."""

    def __init__(self, path: Path, manifest: Manifest, *, resume: bool = False) -> None:
        """Start a capture, or with `resume` take up the one there. Its manifest stays once it has a frame."""
        path.mkdir(parents=True, exist_ok=True)
        self._writing = threading.RLock()
        self._lock = FileLock(path / ".lock", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise RtilabError(f"another program is capturing into {path}") from None
        try:
            check_destination(path, resume=resume)
            if is_new := not (path / MANIFEST).exists() or _is_unused(CaptureFolder(path)):
                write_document(path / MANIFEST, manifest)
            super().__init__(path)
            for name in ("frames", "extras"):
                (path / name).mkdir(exist_ok=True)
            (path / JOURNAL).touch()
            sync_folder(path)
            self.recover()
            if is_new:
                self.log("manifest", sha256=sha256(path / MANIFEST))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._lock.release()

    def log(self, event: str, **details: Any) -> None:
        with self._writing:
            try:
                self._apply(append_entry(self.path / JOURNAL, event, **details))
            except (OSError, KeyboardInterrupt):
                # The line may be in the file nevertheless.
                self._catch_up()
                raise

    def amend(self, **changes: Any) -> None:
        """Change what capture.yaml says of the object or the plan. The journal keeps what it said."""
        with self._writing:
            self.log("edited", was=self.manifest.model_dump(mode="json", include=set(changes)))
            self.manifest = self.manifest.model_copy(update=changes)
            write_document(self.path / MANIFEST, self.manifest)
            self.log("manifest", sha256=sha256(self.path / MANIFEST))

    def receive(self, stem: str, files: Sequence[CameraFile]) -> ShotRecord:
        """Put a shot safely in extras/, before anything is known about it. `accept` or `keep` follows."""
        image, *twins = (self._store(stem, file) for file in files)
        return ShotRecord(file=image.file, sha256=image.sha256, twins=tuple(twins))

    def accept(self, index: int, shot: ShotRecord, **details: Any) -> FrameRecord:
        """Make a received shot the frame with that index. An earlier frame there moves to extras/."""
        with self._writing:
            if index in self.frames:
                self.withdraw(index, "shot again")
            name = f"frames/{index + 1:04d}{Path(shot.file).suffix}"
            self._move(shot.file, name)
            record = shot.model_dump(mode="json") | {"file": name}
            self.log("frame", index=index, light=self.manifest.shots[index].light, **record, **details)
            self._write_light_list()
            return self.frames[index]

    def keep(self, shot: ShotRecord, label: str, event: str = "extra", **details: Any) -> None:
        """Journal a received shot that is not a frame. `label` goes into its name."""
        with self._writing:
            old = Path(shot.file)
            name = self._free_name(f"{old.stem.split('-')[0]}-{label}", old.suffix)
            self._move(shot.file, name)
            self.log(event, **shot.model_dump(mode="json") | {"file": name}, kind=label, **details)

    def withdraw(self, index: int, reason: str) -> None:
        """Move a frame to extras/, so that its light is missing again."""
        with self._writing:
            record, old = self.frames[index], Path(self.frames[index].file)
            if (self.path / old).exists():
                new = self._free_name(f"{old.stem}-replaced", old.suffix)
                moved = record.model_dump(mode="json", include={"index", "sha256", "twins"})
                # Journal first: `recover` finishes a move that a crash interrupts.
                self.log("replaced", was=record.file, file=new, **moved, reason=reason)
                self._move(record.file, new)
            else:
                self.log("lost", index=index, was=record.file)
            self._write_light_list()

    def _free_name(self, stem: str, suffix: str) -> str:
        names = (f"extras/{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        return next(name for name in names if not (self.path / name).exists())

    def _store(self, stem: str, file: CameraFile) -> StoredFile:
        with self._writing:
            name = self._free_name(stem, file.suffix)
            write_durably(self.path / name, file.data)
        return StoredFile(file=name, sha256=hashlib.sha256(file.data).hexdigest())

    def _move(self, old: str, new: str) -> None:
        if (self.path / new).exists():
            self._move(new, self._free_name(f"{Path(new).stem}-unjournalled", Path(new).suffix))
        rename(self.path / old, self.path / new)
        for name in ("frames", "extras"):
            sync_folder(self.path / name)

    def _is_whole(self, record: FrameRecord) -> bool:
        files = zip(self.files_of(record), (record, *record.twins), strict=True)
        return all(path.is_file() and sha256(path) == stored.sha256 for path, stored in files)

    def recover(self) -> None:
        """Make frames/ agree with the journal again after a crash or a failed write."""
        with self._writing:
            self._catch_up()
            for leftover in [*self.path.glob(".partial-*"), *self.path.glob("*/.partial-*")]:
                if leftover.is_file():
                    leftover.unlink()
            for index, record in self.frames.items():
                if not self._is_whole(record):
                    self.log("lost", index=index, was=record.file)
            current = {record.file for record in self.frames.values()} | {LIGHT_LIST}
            moves = {each.get("was"): each["file"] for each in self.entries if each["event"] == "replaced"}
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


def _is_unused(folder: CaptureFolder) -> bool:
    return not any(entry["event"] in ("frame", "ambient") for entry in folder.entries)
