"""The pictures that another program saves into a folder, grouped into shots. Nothing here changes them."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from natsort import natsort_key

from rtilab.acquire.devices import CameraFile, DeviceError
from rtilab.core.errors import RtilabError, explain
from rtilab_drivers.camera_files import JPEG_SUFFIXES, PICTURE_SUFFIXES, is_whole

MAX_ENTRIES = 50_000
MAX_FILE_BYTES = 2 << 30
# A file must keep its size this long. A JPEG's end marker says more than a RAW file's structure does.
STEADY_JPEG_S, STEADY_S = 0.1, 0.6
# Subfolders in which tethering programs and file servers keep previews.
_CACHES = ("captureone", "cache", "thumbs", "thumbnails", "@eadir")


@dataclass
class Arrival:
    path: Path
    stamp: tuple[int, int]
    """Time of change and size."""
    changed_at: float = field(default_factory=time.monotonic)
    is_judged: bool = False
    file: CameraFile | None = None

    def read(self) -> CameraFile | None:
        """The file, once all of it is there."""
        suffix = self.path.suffix.lower()
        steady_s = STEADY_JPEG_S if suffix in JPEG_SUFFIXES else STEADY_S
        if not self.is_judged and time.monotonic() - self.changed_at > steady_s:
            if self.stamp[1] > MAX_FILE_BYTES:
                raise RtilabError(f"{self.path} is larger than the 2 GiB allowed for a frame")
            try:
                file = CameraFile(suffix, self.path.read_bytes())
            except OSError:
                # Windows locks a file while it is being written.
                return None
            self.is_judged = True
            self.file = file if len(file.data) == self.stamp[1] and is_whole(file) else None
        return self.file


@dataclass
class Shot:
    """The files that share a name."""

    name: str
    arrivals: dict[str, Arrival] = field(default_factory=dict)


class WatchedFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.shots: list[Shot] = []
        """Not yet taken, oldest first."""
        self.twin_came_late = False
        self._old = set(self._listing())
        self._taken: dict[str, set[str]] = {}

    def _listing(self) -> dict[str, tuple[int, int]]:
        """Tethering programs often make a subfolder for each day or session."""
        found, folders, count = {}, [str(self.folder)], 0
        try:
            while folders:
                with os.scandir(folders.pop()) as listing:
                    entries = [entry for entry in listing if not entry.name.startswith((".", "~"))]
                if (count := count + len(entries)) > MAX_ENTRIES:
                    raise RtilabError(
                        f"{self.folder} holds more than {MAX_ENTRIES} files: use an empty folder"
                    )
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        # Frames that rtilab itself has saved are not new shots.
                        if entry.name.lower() not in _CACHES and not Path(entry, "capture.yaml").exists():
                            folders.append(entry.path)
                    elif entry.name[entry.name.rfind(".") :].lower() in PICTURE_SUFFIXES:
                        with suppress(FileNotFoundError):
                            found[entry.path] = entry.stat().st_mtime_ns, entry.stat().st_size
        except OSError as error:
            raise DeviceError(f"the hot folder cannot be read: {explain(error)}") from None
        return found

    def look(self) -> None:
        listing = self._listing()
        # A name that goes and comes back is a new picture; one whose file is only edited is not.
        self._old.intersection_update(listing)
        for known in self.shots:
            known.arrivals = {path: arrival for path, arrival in known.arrivals.items() if path in listing}
        self.shots = [shot for shot in self.shots if shot.arrivals]
        for path in sorted(
            listing.keys() - self._old, key=lambda path: (listing[path][0], natsort_key(path))
        ):
            name = Path(path).stem.lower()
            shot = next((shot for shot in self.shots if shot.name == name), None)
            if shot is None:
                if self._is_late_twin(Path(path)):
                    self._old.add(path)
                    self.twin_came_late = True
                    continue
                self.shots.append(shot := Shot(name))
            if path not in shot.arrivals or shot.arrivals[path].stamp != listing[path]:
                shot.arrivals[path] = Arrival(Path(path), listing[path])

    def _is_late_twin(self, path: Path) -> bool:
        others = self._taken.get(path.stem.lower(), set()) & self._old
        return bool(others) and all(Path(other).suffix.lower() != path.suffix.lower() for other in others)

    def take(self) -> Shot:
        shot = self.shots.pop(0)
        self._old.update(shot.arrivals)
        self._taken[shot.name] = set(shot.arrivals)
        return shot

    def forget(self) -> list[Shot]:
        """Take whatever has come so far."""
        self.look()
        return [self.take() for _ in list(self.shots)]
