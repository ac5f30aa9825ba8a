"""Any camera whose own tethering program saves into a folder. The dome's shutter line or a hand fires it."""

import io
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from filelock import FileLock, Timeout
from PIL import ExifTags, Image
from pydantic import Field

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import Camera, CameraFile, DeviceError
from rtilab.core.documents import Document, Number, one_of
from rtilab.core.errors import RtilabError, some
from rtilab.core.progress import announce
from rtilab_drivers.camera_files import STARTING_TIMEOUTS, OrderBroken, frame_first, usual_gap_s
from rtilab_drivers.watched_folder import Shot, WatchedFolder

POLL_S = 0.03
# The share of the LED's limit spent waiting for a file. The rest is for talking to the dome.
WAITING_SHARE = 0.85


class HotFolderSettings(Document):
    folder: Path
    trigger: Annotated[Literal["dome", "hand"], one_of("dome", "hand")] = "dome"
    exposure_s: Number | None = Field(None, gt=0)
    """When known, the LED need not wait for the file."""
    shutter_lag_s: Number = Field(1, ge=0, le=60)
    """The longest that the camera takes from the pulse to opening its shutter."""
    files_per_shot: int | None = Field(None, ge=1, le=4)
    twin_wait_s: Number = Field(3, ge=0, le=600)
    """How long the first shot waits for a second file, to learn `files_per_shot`."""
    timeout_s: Number = Field(20, gt=0, le=3600)


def _recorded_exposure_s(file: CameraFile) -> float | None:
    with suppress(OSError, KeyError, ValueError, TypeError), Image.open(io.BytesIO(file.data)) as image:
        return float(image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ExposureTime])
    return None


class HotFolderCamera(Camera):
    Settings = HotFolderSettings

    def __init__(self, settings: HotFolderSettings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self.folder = bench.rig.folder / settings.folder.expanduser()
        self._follows = bench.dome.runs_itself
        if settings.trigger == "dome" and not self._follows and not getattr(bench.dome, "has_shutter", True):
            raise RtilabError(
                f"{bench.rig.origin}: this dome has no shutter line to fire the camera: "
                "give the camera 'trigger: hand', or the dome its shutter_pin"
            )
        self._lock = FileLock(self.folder / ".rtilab-lock", timeout=0, thread_local=False)
        # It exists while a shot's files are on their way, and so outlives a program that is killed.
        self._marker = self.folder / ".rtilab-shot"
        self._due = self._fired_at = 0.0
        self._lit_s: float | None = None
        self._files_per_shot = settings.files_per_shot
        self._arrival_times: list[float] = []

    def describe(self) -> str:
        return f"hot folder {self.folder.resolve().name}"

    def open(self) -> None:
        if not self.folder.is_dir():
            raise RtilabError(f"the hot folder {self.folder} does not exist")
        try:
            self._lock.acquire()
        except Timeout:
            raise RtilabError(f"another program is using this rig's hot folder {self.folder}") from None
        self._watched = WatchedFolder(self.folder)
        self._due = time.monotonic() + self.settings.timeout_s if self._marker.exists() else 0

    def close(self) -> None:
        self._lock.release()

    def exposure_s(self) -> float | None:
        return self.settings.exposure_s  # type: ignore[no-any-return]

    def current_settings(self) -> dict[str, str]:
        return {"shutter": f"{exposure:g}"} if (exposure := self.exposure_s()) else {}

    def _wait(self, until: float, is_done: Callable[[], object]) -> bool:
        while True:
            is_late = time.monotonic() > until
            self._watched.look()
            if is_done() or is_late:
                return bool(is_done())
            time.sleep(POLL_S)

    def _wait_for_a_file(self, seconds: float) -> bool:
        return self._wait(time.monotonic() + seconds, lambda: self._watched.shots)

    def begin_run(self) -> None:
        self._watched.forget()
        self._arrival_times = []
        announce("start the dome's run now")

    def end_run(self) -> None:
        if self._wait_for_a_file(1.5 * usual_gap_s(self._arrival_times)):
            raise OrderBroken("the camera sent more shots than the plan has lights")

    def prepare(self) -> None:
        if self._follows:
            return
        # The file of a shot that failed may yet come, and must not pass for this one's.
        if was_due := self._due:
            self._wait_for_a_file(self._due - time.monotonic())
        if (strays := self._watched.forget()) and not was_due:
            announce(f"ignored {some([shot.name for shot in strays])}: it came between shots")

    def expose(self) -> None:
        settings, window_s = self.settings, WAITING_SHARE * self.bench.lamp.usable_s
        self._lit_s = None
        if self._follows:
            seconds = settings.timeout_s * (1 if self._arrival_times else STARTING_TIMEOUTS)
            if not self._wait_for_a_file(seconds):
                raise DeviceError(self._nothing_came(seconds))
            return
        self._marker.touch()
        self._fired_at = time.monotonic()
        self._due = self._fired_at + window_s + settings.timeout_s
        if settings.trigger == "hand":
            announce("fire the camera now")
            # Only a file that appears while the LED is still on is sure to have been taken in its light.
            if not self._wait_for_a_file(window_s):
                raise DeviceError(f"no file came in the {window_s:.1f} s that the LED may burn (max_on_s)")
            return
        self.bench.dome.fire_shutter()
        needed_s = settings.shutter_lag_s + settings.exposure_s if settings.exposure_s else window_s
        if not self._wait(self._fired_at + min(window_s, needed_s), lambda: self._watched.shots):
            self._lit_s = time.monotonic() - self._fired_at

    def _nothing_came(self, seconds: float) -> str:
        return (
            f"no picture came to {self.folder} in {seconds:g} s: check the shutter cable, "
            "and that the tethering program saves there"
        )

    def download(self) -> list[CameraFile]:
        try:
            files = self._collect()
        except DeviceError as error:
            raise (OrderBroken(error) if self._follows else error) from None
        if self._lit_s is not None:
            exposure = _recorded_exposure_s(files[0]) or self.settings.exposure_s
            if not exposure:
                raise DeviceError("the file came after the LED went dark: give the camera's exposure_s")
            if self.settings.shutter_lag_s + exposure > self._lit_s + POLL_S:
                raise DeviceError(
                    f"an exposure of {exposure:g} s may have outlasted the light: see exposure_s, max_on_s"
                )
        return files

    def _collect(self) -> list[CameraFile]:
        watched, timeout_s = self._watched, self.settings.timeout_s
        if not self._wait_for_a_file(timeout_s):
            self._due = time.monotonic() + timeout_s
            raise DeviceError(self._nothing_came(timeout_s))
        deadline = time.monotonic() + max(timeout_s, self.settings.twin_wait_s + 1)
        is_complete = self._wait(deadline, lambda: watched.shots and self._is_complete(watched.shots[0]))
        if not watched.shots:
            raise DeviceError("the shot's file was removed before it could be read")
        shot = watched.take()
        if not self._follows:
            if watched.shots:
                names = some([shot.name, *(other.name for other in watched.forget())])
                raise DeviceError(f"several pictures came for one shot ({names}): set single-shot drive")
            self._due = 0
            self._marker.unlink(missing_ok=True)
        files = [arrival.file for arrival in shot.arrivals.values() if arrival.file]
        if not is_complete:
            # The camera's format may have been changed, so it is learnt again.
            self._files_per_shot, watched.twin_came_late = self.settings.files_per_shot, False
            lack = "is cut short" if len(files) < len(shot.arrivals) else "lacks its RAW or JPEG twin"
            raise DeviceError(f"{shot.name} {lack} after {timeout_s:g} s")
        self._files_per_shot = self.settings.files_per_shot or len(files)
        self._arrival_times.append(min(arrival.stamp[0] for arrival in shot.arrivals.values()) / 1e9)
        return frame_first(files)

    def _is_complete(self, shot: Shot) -> bool:
        if not all(arrival.read() for arrival in shot.arrivals.values()):
            return False
        if self._files_per_shot is None:
            latest = max(arrival.changed_at for arrival in shot.arrivals.values())
            return len(shot.arrivals) > 1 or time.monotonic() > latest + float(self.settings.twin_wait_s)
        expects_twin = self._watched.twin_came_late and not self.settings.files_per_shot
        return len(shot.arrivals) >= max(self._files_per_shot, 1 + expects_twin)
