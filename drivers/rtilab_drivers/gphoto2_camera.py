"""A tethered camera, through libgphoto2."""

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BeforeValidator, Field

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import Camera, CameraFile, DeviceError
from rtilab.core.documents import Document, Number, one_of
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.progress import announce
from rtilab_drivers.camera_files import STARTING_TIMEOUTS, OrderBroken, usual_gap_s
from rtilab_drivers.gphoto2_link import (
    BUSY,
    NOT_FOUND,
    NOT_SUPPORTED,
    STARTING_S,
    CameraCrashed,
    CameraFault,
    CameraLink,
)
from rtilab_drivers.gphoto2_settings import RULES, SETTING_NAMES, Setting, label_for, number
from rtilab_drivers.gphoto2_shots import ShotCollector

BUSY_WAITS_S = (0.1, 0.3, 0.6)
# Sony steps slowly towards a value, and some bodies take none in their first three seconds.
SETTING_S = 5
# YAML reads a bare On or Off as true or false.
Label = Annotated[
    str, BeforeValidator(lambda value: ("Off", "On")[value] if isinstance(value, bool) else value)
]


class Gphoto2Settings(Document):
    set: dict[str, Label] = Field(default_factory=dict)
    """Applied on connecting: the names in SETTING_NAMES, or any of libgphoto2's."""
    model: str = ""
    serial: str = ""
    """With several cameras connected, part of the model's name or the serial number chooses one."""
    allow: tuple[Annotated[str, one_of(*{rule.key for rule in RULES})], ...] = ()
    """Automatic settings to put up with."""
    files_per_shot: int | None = Field(None, ge=1, le=4)
    shutter_lag_s: Number | None = Field(None, gt=0, le=60)
    """The longest from trigger to open shutter. When given, the LED does not wait for the file."""
    timeout_s: Number = Field(20, gt=0, le=3600)


class Gphoto2Camera(Camera):
    Settings = Gphoto2Settings

    def __init__(self, settings: Gphoto2Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        if sys.platform == "win32":
            raise RtilabError("the gphoto2 driver needs Linux or macOS; on Windows use the hot-folder driver")
        self._lock = threading.RLock()
        self._link: CameraLink | None = None
        self._model, self._serial, self._tells_serial = "", settings.serial, True
        self._wanted = {name.lower(): value for name, value in settings.set.items()}
        self._shots = ShotCollector(settings.files_per_shot, settings.timeout_s)
        self._follows, self._exposure_s = bench.dome.runs_itself, 0.0
        self._firing: Future[None] | None = None

    def describe(self) -> str:
        return self._model or "gphoto2 camera"

    def open(self) -> None:
        with self._connected():
            pass

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()

    @contextmanager
    def _connected(self) -> Iterator[CameraLink]:
        """After a failure the next call connects afresh, which also cures a camera that slept."""
        with self._lock:
            try:
                if self._link is None or not self._link.is_alive:
                    try:
                        self._connect()
                    except BaseException:
                        self.close()
                        raise
                assert self._link
                yield self._link
            except CameraFault as fault:
                if fault.code not in (BUSY, NOT_SUPPORTED):
                    self.close()
                raise

    def _connect(self) -> None:
        self.close()
        self._link = link = CameraLink(self.settings.timeout_s)
        found = link.call("cameras", extra_s=STARTING_S)
        fitting = [pair for pair in found if (self._model or self.settings.model).lower() in pair[0].lower()]
        if len(fitting) > 1 and not self._serial:
            names = ", ".join(model for model, _ in fitting)
            raise RtilabError(f"several cameras are connected ({names}): give the camera's model or serial")
        refusal: DeviceError = CameraFault(NOT_FOUND)
        if found:
            refusal = DeviceError(
                f"the rig's camera is not among those connected: {', '.join(m for m, _ in found)}"
            )
        # The USB address changes with every replugging; the serial number does not.
        for model, port in fitting:
            try:
                link.call("connect", port, extra_s=STARTING_S)
                serial = self._get(link, ["serialnumber"]) if self._tells_serial else None
            except CameraFault as fault:
                refusal = fault
                continue
            except CameraCrashed:
                # Reading an empty text setting crashes the library.
                if self._serial or not self._tells_serial:
                    raise
                self._tells_serial = False
                return self._connect()
            serial_number = serial.value.strip() if serial else ""
            if not self._serial or serial_number.lstrip("0") == self._serial.lstrip("0"):
                self._model, self._serial = model, serial_number
                for name, value in self._wanted.items():
                    self._set(link, name, value)
                return None
            link.call("disconnect")
        raise refusal

    @staticmethod
    def _get(link: CameraLink, names: list[str]) -> Setting | None:
        found = link.call("get", names)
        return Setting(**found) if found else None

    def _set(self, link: CameraLink, name: str, value: str) -> None:
        if (setting := self._get(link, SETTING_NAMES.get(name, [name]))) is None:
            raise RtilabError(f"the camera has no setting '{name}'")
        if (label := label_for(value, setting.choices or [value])) is None:
            raise RtilabError(f"camera setting {name}: {unknown('value', value, setting.choices)}")
        deadline = time.monotonic() + min(SETTING_S, self.settings.timeout_s)
        while not (setting.value == label if setting.choices else label_for(label, [setting.value])):
            if setting.is_locked or time.monotonic() > deadline:
                raise RtilabError(
                    f"the camera kept {name} at {setting.value} instead of {value}: "
                    "turn its mode dial to M, or set this on the camera"
                )
            with suppress(CameraFault):
                link.call("put", setting.name, label)
            time.sleep(0.1)
            link.call("poll")
            setting = self._get(link, [setting.name]) or setting

    def _main_settings(self) -> dict[str, Setting]:
        with self._connected() as link:
            found = {name: self._get(link, names) for name, names in SETTING_NAMES.items()}
        return {name: setting for name, setting in found.items() if setting}

    def current_settings(self) -> dict[str, str]:
        return {name: setting.value for name, setting in self._main_settings().items()}

    def exposure_s(self) -> float | None:
        with self._connected() as link:
            shutter = self._get(link, SETTING_NAMES["shutter"])
        return number(shutter.value) if shutter else None

    def setting_choices(self) -> dict[str, list[str]]:
        settings = self._main_settings().items()
        return {
            name: setting.choices for name, setting in settings if setting.choices and not setting.is_locked
        }

    def change_setting(self, name: str, value: str) -> None:
        with self._connected() as link:
            self._set(link, name, value)
        self._wanted[name] = value

    def automatic_settings(self) -> list[str]:
        with self._connected() as link:
            found = [
                (rule, self._get(link, rule.names)) for rule in RULES if rule.key not in self.settings.allow
            ]
        return [
            f"The camera's {setting.name} is {setting.value}: {rule.remedy}."
            for rule, setting in found
            if setting and not rule.allows(setting.value)
        ]

    def live_view(self) -> bytes | None:
        try:
            with self._connected() as link:
                return bytes(link.call("preview"))
        except CameraFault as fault:
            if fault.code == NOT_SUPPORTED:
                return None
            raise

    def _start_afresh(self) -> None:
        with self._connected() as link:
            picture_format = self._get(link, SETTING_NAMES["format"])
            self._shots.clear(link, picture_format.value if picture_format else "")

    def begin_run(self) -> None:
        self._start_afresh()
        announce("start the dome's run now")

    def end_run(self) -> None:
        with self._connected() as link:
            if self._shots.wait(link, 1.5 * usual_gap_s(self._shots.collected_at)):
                raise OrderBroken("the camera sent more shots than the plan has lights")

    def prepare(self) -> None:
        if not self._follows:
            self._start_afresh()
            self._exposure_s = self.exposure_s() or 0

    def expose(self) -> None:
        if self._follows:
            seconds = self.settings.timeout_s * (1 if self._shots.collected_at else STARTING_TIMEOUTS)
            with self._in_order() as link:
                has_come = self._shots.wait(link, seconds)
            if not has_come:
                raise DeviceError(f"the camera took no shot in {seconds:g} s")
        elif self.settings.shutter_lag_s is None:
            self._fire(BUSY_WAITS_S)
        else:
            # A second try would come too late for the light.
            self._firing = (thread := ThreadPoolExecutor(1, "shutter")).submit(self._fire, ())
            thread.shutdown(wait=False)
            if wait([self._firing], self.settings.shutter_lag_s + self._exposure_s).done:
                self._firing.result()

    def _fire(self, busy_waits_s: tuple[float, ...]) -> None:
        with self._connected() as link:
            self._shots.is_expecting = True
            for wait_s in (*busy_waits_s, None):
                try:
                    # This returns when the first file is announced. Noise reduction takes a second exposure.
                    self._shots.add(PurePosixPath(*link.call("capture", extra_s=2 * self._exposure_s)))
                    return
                except CameraFault as fault:
                    if fault.code != BUSY or wait_s is None:
                        raise
                    # The shutter may have fired all the same.
                    if self._shots.wait(link, wait_s + self._exposure_s):
                        return

    @contextmanager
    def _in_order(self) -> Iterator[CameraLink]:
        """While the dome runs on by itself, any fault may cost a shot."""
        try:
            if self._link and not self._link.is_alive:
                raise CameraCrashed("the camera library crashed")
            with self._connected() as link:
                yield link
        except DeviceError as error:
            raise OrderBroken(error) from None

    def download(self) -> list[CameraFile]:
        if self._firing:
            self._firing.result()
        with self._in_order() if self._follows else self._connected() as link:
            return self._shots.collect(link, more_may_follow=self._follows)
