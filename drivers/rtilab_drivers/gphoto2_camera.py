"""A tethered camera, through libgphoto2."""

import math
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import Camera, CameraFile, DeviceError
from rtilab.acquire.shutter import label_number
from rtilab.core.documents import Document, Number, one_of
from rtilab.core.errors import RtilabError
from rtilab.core.progress import announce
from rtilab_drivers.camera_files import STARTING_TIMEOUTS, OrderBroken, usual_gap_s
from rtilab_drivers.gphoto2_body import Body
from rtilab_drivers.gphoto2_link import BUSY, NOT_SUPPORTED, PRIVATE, CameraCrashed, CameraFault, CameraLink
from rtilab_drivers.gphoto2_settings import (
    DEVELOPING_ONLY,
    RULES,
    SETTING_NAMES,
    Rule,
    Setting,
    is_mislabelled,
    is_raw_alone,
)
from rtilab_drivers.gphoto2_shots import ShotCollector

BUSY_WAITS_S = (0.1, 0.3, 0.6)
# libgphoto2 holds back a Sony's first shot until this long after connecting.
SONY_START_S = 3.0
# The longest from trigger to open shutter, and what a Nikon's exposure delay adds to that.
USUAL_LAG_S, EXPOSURE_DELAY_S = 1.5, 3.0
# For asking the dome whether its light was steady.
CONFIRMING_S = 0.25
# YAML reads a bare true or false as such.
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

    @field_validator("set")
    @classmethod
    def _can_be_undone(cls, wanted: dict[str, str]) -> dict[str, str]:
        if "exposuredelaymode" in map(str.lower, wanted):
            raise ValueError("libgphoto2 cannot switch exposuredelaymode off again: set it on the camera")
        return wanted


class Gphoto2Camera(Camera):
    Settings = Gphoto2Settings

    def __init__(self, settings: Gphoto2Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        if sys.platform == "win32":
            raise RtilabError("the gphoto2 driver needs Linux or macOS; on Windows use the hot-folder driver")
        wanted = {name.lower(): value for name, value in settings.set.items()}
        self._body = Body(settings.model, settings.serial, wanted, settings.timeout_s)
        self._shots = ShotCollector(settings.files_per_shot, settings.timeout_s)
        self._follows, self._exposure_s, self._lag_s = bench.dome.runs_itself, 0.0, USUAL_LAG_S
        self._firing: Future[None] | None = None

    def describe(self) -> str:
        return self._body.model or "gphoto2 camera"

    def open(self) -> None:
        self._body.open()
        # Its labels do not say whether the delay is on.
        self._lag_s = USUAL_LAG_S + EXPOSURE_DELAY_S * bool(self._body.get(["exposuredelaymode"]))

    def close(self) -> None:
        self._body.close()

    def _main_settings(self) -> dict[str, Setting]:
        return {name: setting for name, names in SETTING_NAMES.items() if (setting := self._body.get(names))}

    def current_settings(self) -> dict[str, str]:
        return {name: setting.value for name, setting in self._main_settings().items()}

    def exposure_s(self) -> float | None:
        shutter = self._body.get(SETTING_NAMES["shutter"])
        return label_number(shutter.value) if shutter else None

    def setting_choices(self) -> dict[str, list[str]]:
        settings = self._main_settings().items()
        return {
            name: setting.choices
            for name, setting in settings
            if setting.choices and not (setting.is_locked or is_mislabelled(setting))
        }

    def change_setting(self, name: str, value: str) -> None:
        self._body.set(name, value)

    def _verdicts(self) -> list[tuple[Rule, Setting | None, str]]:
        picture_format = self._body.get(SETTING_NAMES["format"])
        idle = DEVELOPING_ONLY if picture_format and is_raw_alone(picture_format) else ()
        found = [
            (rule, self._body.get(rule.names))
            for rule in RULES
            if rule.key not in (*self.settings.allow, *idle)
        ]
        return [
            (rule, each, rule.judge(each, self._body.model) if each else "absent") for rule, each in found
        ]

    def automatic_settings(self) -> list[str]:
        return [
            f"The camera's {setting.name} reads {setting.value}: {rule.remedy}, "
            f"or give it 'allow: [{rule.key}]' in the rig."
            for rule, setting, verdict in self._verdicts()
            if setting and verdict == "unsteady"
        ]

    def unknown_settings(self) -> list[str]:
        verdicts = self._verdicts()
        judged = {rule.key for rule, _, verdict in verdicts if verdict in ("steady", "unsteady")}
        return list(dict.fromkeys(rule.key for rule, _, _ in verdicts if rule.key not in {*judged, "target"}))

    def settings_tree(self) -> str:
        """Laid out as `gphoto2 --list-all-config` does."""
        with self._body.connected() as link:
            paths = [
                path for path in link.call("paths") if not PRIVATE.search(path) and "/other/" not in path
            ]
        lines = []
        for path in paths:
            setting = Setting(path, "(null)", [], False)
            with suppress(CameraFault):
                setting = self._body.get([path.rpartition("/")[2]]) or setting
            choices = (f"Choice: {number} {choice}" for number, choice in enumerate(setting.choices))
            lines += [path, f"Readonly: {setting.is_locked:d}", f"Current: {setting.value}", *choices, "END"]
        return "\n".join([*lines, ""])

    def live_view(self) -> bytes | None:
        try:
            with self._body.connected() as link:
                return bytes(link.call("preview"))
        except CameraFault as fault:
            if fault.code == NOT_SUPPORTED:
                return None
            raise

    def _start_afresh(self) -> None:
        self._body.may_reconnect = True
        picture_format = self._body.get(SETTING_NAMES["format"])
        with self._body.connected() as link:
            self._shots.clear(link, picture_format.value if picture_format else "")

    def begin_run(self) -> None:
        self._start_afresh()
        self._body.may_reconnect = False
        announce("start the dome's run now")

    def end_run(self) -> None:
        with self._body.connected() as link:
            if self._shots.wait(link, 1.5 * usual_gap_s(self._shots.collected_at)):
                raise OrderBroken("the camera sent more shots than the plan has lights")

    def prepare(self) -> None:
        if not self._follows:
            self._start_afresh()
            self._exposure_s = self.exposure_s() or 0
            if "sony" in self._body.model.lower():
                time.sleep(max(0, self._body.connected_at + SONY_START_S - time.monotonic()))

    def expose(self) -> None:
        if self._follows:
            seconds = self.settings.timeout_s * (1 if self._shots.collected_at else STARTING_TIMEOUTS)
            with self._in_order() as link:
                has_come = self._shots.wait(link, seconds)
            if not has_come:
                raise DeviceError(f"the camera took no shot in {seconds:g} s")
            return
        lit_s = self.bench.lamp.usable_s - CONFIRMING_S
        needed_s = self._exposure_s + (self.settings.shutter_lag_s or self._lag_s)
        if self.settings.shutter_lag_s:
            lit_s = needed_s
        elif needed_s > lit_s:
            self._firing = None
            self._fire(math.inf)
            return
        # The call may go on to download the file, for which the LED need not wait.
        last_try = time.monotonic() + lit_s - needed_s
        self._firing = (thread := ThreadPoolExecutor(1, "shutter")).submit(self._fire, last_try)
        thread.shutdown(wait=False)
        if wait([self._firing], lit_s).done:
            self._firing.result()

    def _fire(self, last_try: float) -> None:
        """A try after that moment would come too late for the light."""
        with self._body.connected() as link:
            self._shots.is_expecting = True
            for wait_s in (*BUSY_WAITS_S, None):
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
                    if time.monotonic() > last_try:
                        raise

    @contextmanager
    def _in_order(self) -> Iterator[CameraLink]:
        """While the dome runs on by itself, any fault may cost a shot."""
        try:
            if self._body.link and not self._body.link.is_alive:
                raise CameraCrashed("the camera library crashed")
            with self._body.connected() as link:
                yield link
        except DeviceError as error:
            raise OrderBroken(error) from None

    def download(self) -> list[CameraFile]:
        if self._firing:
            self._firing.result()
        with self._in_order() if self._follows else self._body.connected() as link:
            return self._shots.collect(link, more_may_follow=self._follows)
