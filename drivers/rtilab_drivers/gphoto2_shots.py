"""Tell which of the files that a camera announces make up one shot, and fetch them."""

import re
import time
from collections.abc import Callable
from pathlib import PurePosixPath

from rtilab.acquire.devices import CameraFile, DeviceError
from rtilab.core.errors import some
from rtilab_drivers.camera_files import JPEG_SUFFIXES, frame_first, is_whole
from rtilab_drivers.gphoto2_link import CameraLink

POLL_S = 0.02
TWIN_WAIT_S = 1.5
# A plus in the format's name suggests a second file, though newer Nikons call single ones NEF+Fine.
LIKELY_TWIN_WAIT_S = 6


def is_in_ram(path: PurePosixPath) -> bool:
    """libgphoto2 names such files captNNNN, in the root or in a store; Fuji has a store for them."""
    is_named_so = bool(re.fullmatch(r"capt\d+", path.stem)) and len(path.parts) <= 3
    return is_named_so or str(path.parent) in ("/", "/store_00000000", "/store_10000001")


class ShotCollector:
    def __init__(self, files_per_shot: int | None, timeout_s: float) -> None:
        self._given, self._timeout_s = files_per_shot, timeout_s
        self._expected, self._format = files_per_shot, ""
        self._queue: list[PurePosixPath] = []
        self._last: list[PurePosixPath] = []
        self.collected_at: list[float] = []
        self.is_expecting = False
        """A shot was fired and not collected, so its files may still come."""

    def add(self, path: PurePosixPath) -> None:
        if path not in self._queue:
            self._queue.append(path)

    def wait(self, link: CameraLink, seconds: float, is_done: Callable[[], object] | None = None) -> bool:
        """Until a file is there, or `is_done`. The library's own timeout is no use: it may end at once."""
        deadline = time.monotonic() + seconds
        while True:
            is_late = time.monotonic() > deadline
            for folder, name in link.call("new_files", extra_s=2):
                self.add(PurePosixPath(folder, name))
            if (has_come := bool(is_done() if is_done else self._queue)) or is_late:
                return has_come
            time.sleep(POLL_S)

    def clear(self, link: CameraLink, picture_format: str) -> None:
        """Forget earlier files, which would be taken for the next shot's."""
        self.wait(link, TWIN_WAIT_S if self.is_expecting else 0, lambda: False)
        if picture_format != self._format:
            self._format, self._expected = picture_format, self._given
        elif not self._given and len(self._last) == len(self._queue) == 1:
            (last,), (late,) = self._last, self._queue
            if last.stem == late.stem and last.suffix != late.suffix:
                self._expected = 2
        if self.is_expecting:
            self._free(link, self._queue)
        self._queue, self._last, self.collected_at, self.is_expecting = [], [], [], False

    def _first_shot(self) -> list[PurePosixPath]:
        """The oldest file of each kind."""
        oldest: dict[str, PurePosixPath] = {}
        for path in self._queue:
            oldest.setdefault(path.suffix.lower(), path)
        return list(oldest.values())

    def collect(self, link: CameraLink, *, more_may_follow: bool) -> list[CameraFile]:
        expected = self._expected
        seconds = self._timeout_s if expected else LIKELY_TWIN_WAIT_S if "+" in self._format else TWIN_WAIT_S
        self.wait(link, seconds, lambda: len(self._first_shot()) >= (expected or 2))
        paths = self._first_shot()
        names = some([path.name for path in self._queue]) or "nothing"
        if len(paths) < (expected or 1):
            raise DeviceError(
                f"the shot gave {names} instead of {expected or 1} files: if the camera sends no more, "
                "set files_per_shot"
            )
        card_names = {path.stem for path in paths if not is_in_ram(path)}
        if len(card_names) > 1 or (len(self._queue) > len(paths) and not more_may_follow):
            raise DeviceError(f"one shot gave {names}: set single-shot drive, and leave the shutter button")
        files = [self._fetch(link, path) for path in paths]
        self._free(link, paths)
        self._queue = [path for path in self._queue if path not in paths]
        self._expected, self._last, self.is_expecting = self._given or len(paths), paths, False
        self.collected_at.append(time.monotonic())
        return frame_first(files)

    @staticmethod
    def _fetch(link: CameraLink, path: PurePosixPath) -> CameraFile:
        place = str(path.parent), path.name
        size = link.call("size", *place)
        file = CameraFile(path.suffix.lower(), link.call("fetch", *place))
        # Unpacking a RAW file is slow, and tells no more than its size.
        if len(file.data) < size or ((not size or file.suffix in JPEG_SUFFIXES) and not is_whole(file)):
            raise DeviceError(f"{path.name} arrived cut short: try another USB cable or socket")
        return file

    @staticmethod
    def _free(link: CameraLink, paths: list[PurePosixPath]) -> None:
        """Shots left in the camera's RAM fill it up. Those on a card are kept."""
        for path in filter(is_in_ram, paths):
            link.call("delete", str(path.parent), path.name)
