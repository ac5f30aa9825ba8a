"""A tethered camera, through libgphoto2."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import PurePosixPath
from typing import Any

from pydantic import Field

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import Camera, CameraFile, DeviceError
from rtilab.core.documents import Document, Number
from rtilab.core.errors import RtilabError, unknown
from rtilab.stack.images import IMAGE_SUFFIXES

# Makers name one setting differently; the first name that the camera knows is used.
SETTING_NAMES = {
    "shutter": ("shutterspeed2", "shutterspeed"),
    "aperture": ("aperture", "f-number"),
    "iso": ("iso",),
    "target": ("capturetarget",),
}
REMEDIES = {
    -53: "another program holds the camera: run 'gio mount -s gphoto2', or quit Photos and Image Capture",
    -105: "no camera was found: check the cable, and that it is on and not asleep",
    -110: "the camera is busy: set it to manual focus, and check that its card has room",
}
RAM_FOLDERS = ("/", "/store_00000000")


class Gphoto2Settings(Document):
    set: dict[str, str] = Field(default_factory=dict)
    """Settings applied on connecting: shutter, aperture, iso, target or any libgphoto2 name."""
    files_per_shot: int = Field(1, ge=1, le=4)
    timeout_s: Number = Field(20, gt=0)


def seconds(label: str) -> float | None:
    """From labels such as `1/250`, `0.0100s` and `2,5`; None for `Bulb`."""
    try:
        return float(Fraction(label.strip().rstrip('s"').replace(",", ".")))
    except (ValueError, ZeroDivisionError):
        return None


class Gphoto2Camera(Camera):
    Settings = Gphoto2Settings

    def __init__(self, settings: Gphoto2Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        try:
            import gphoto2
        except ImportError:
            raise RtilabError("the gphoto2 driver needs Linux or macOS") from None
        self._gp = gphoto2
        self._camera: Any = None
        self._model = "gphoto2 camera"
        self._announced: list[PurePosixPath] = []

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        """After any failure the next call connects afresh, which also cures a camera that slept."""
        try:
            if self._camera is None:
                self._camera = self._gp.Camera()
                self._camera.init()
            yield self._camera
        except self._gp.GPhoto2Error as error:
            self.close()
            raise DeviceError(REMEDIES.get(error.code, f"the camera failed: {error}")) from None

    def open(self) -> None:
        with self._connected() as camera:
            self._model = camera.get_abilities().model
            for name, value in self.settings.set.items():
                self._set(camera, name, value)

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera is not None:
            with suppress(self._gp.GPhoto2Error):
                camera.exit()

    def describe(self) -> str:
        return self._model

    def _widget(self, camera: Any, name: str) -> Any:
        for candidate in SETTING_NAMES.get(name, (name,)):
            with suppress(self._gp.GPhoto2Error):
                return camera.get_single_config(candidate)
        return None

    def _set(self, camera: Any, name: str, value: str) -> None:
        def same(label: str) -> bool:
            wanted, offered = (seconds(text.lower().removeprefix("f/")) for text in (value, label))
            return label.lower() == value.lower() or bool(
                wanted and offered and abs(offered / wanted - 1) < 0.05
            )

        if (widget := self._widget(camera, name)) is None:
            raise RtilabError(f"the camera has no setting '{name}'")
        choices = list(widget.get_choices())
        if (label := next(filter(same, choices), None)) is None:
            raise RtilabError(f"camera setting {name}: {unknown('value', value, choices)}")
        widget.set_value(label)
        camera.set_single_config(widget.get_name(), widget)
        if not same(kept := self._widget(camera, name).get_value()):
            raise RtilabError(f"the camera kept {name} at {kept} instead of {value}")

    def current_settings(self) -> dict[str, str]:
        with self._connected() as camera:
            widgets = {name: self._widget(camera, name) for name in SETTING_NAMES}
            return {name: str(widget.get_value()) for name, widget in widgets.items() if widget is not None}

    def exposure_s(self) -> float | None:
        return seconds(self.current_settings().get("shutter", ""))

    def _new_files(self, camera: Any) -> list[PurePosixPath]:
        """Empty the event queue."""
        files, deadline = [], time.monotonic() + 2
        while time.monotonic() < deadline:
            kind, detail = camera.wait_for_event(1)
            if kind == self._gp.GP_EVENT_TIMEOUT:
                break
            if kind == self._gp.GP_EVENT_FILE_ADDED:
                files.append(PurePosixPath(detail.folder, detail.name))
        return files

    def prepare(self) -> None:
        # A file left in the queue would be taken for the next shot's.
        with self._connected() as camera:
            self._new_files(camera)

    def expose(self) -> None:
        with self._connected() as camera:
            first = camera.capture(self._gp.GP_CAPTURE_IMAGE)
            self._announced = [PurePosixPath(first.folder, first.name)]

    def download(self) -> list[CameraFile]:
        expected, deadline = self.settings.files_per_shot, time.monotonic() + self.settings.timeout_s
        with self._connected() as camera:
            paths = list(dict.fromkeys([*self._announced, *self._new_files(camera)]))
            while len(paths) < expected and time.monotonic() < deadline:
                time.sleep(0.02)
                paths += self._new_files(camera)
            if len(paths) != expected:
                raise DeviceError(f"the shot gave {len(paths)} files, but files_per_shot is {expected}")
            files = [self._fetch(camera, path) for path in paths]
        return sorted(files, key=lambda file: file.suffix not in IMAGE_SUFFIXES)

    def _fetch(self, camera: Any, path: PurePosixPath) -> CameraFile:
        file = camera.file_get(str(path.parent), path.name, self._gp.GP_FILE_TYPE_NORMAL)
        data = bytes(file.get_data_and_size())
        # Shots left in the camera's RAM fill it up. Those on a card are kept.
        if str(path.parent) in RAM_FOLDERS:
            with suppress(self._gp.GPhoto2Error):
                camera.file_delete(str(path.parent), path.name)
        return CameraFile(path.suffix.lower(), data)
