"""One camera body: finding it again after any failure, and reading and changing its settings."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from rtilab.acquire.devices import DeviceError
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.progress import announce
from rtilab_drivers.gphoto2_link import (
    BUSY,
    CLAIMED,
    NOT_FOUND,
    NOT_SUPPORTED,
    STARTING_S,
    CameraCrashed,
    CameraFault,
    CameraLink,
)
from rtilab_drivers.gphoto2_settings import SETTING_NAMES, Setting, is_mislabelled, label_for

T = TypeVar("T")
# Sony steps slowly towards a value, and some bodies take none in their first three seconds.
SETTING_S = 5
CLAIM_WAITS_S = (0.1, 0.2, 0.3, 0.4)
# A setting with no value crashes the library each time that it is read; one crash may be chance.
CRASHES_TO_GIVE_UP = 2


class _SettingCrashed(CameraCrashed):
    pass


class Body:
    def __init__(self, model: str, serial: str, wanted: dict[str, str], timeout_s: float) -> None:
        """`wanted` is applied at every connection."""
        self.model, self.connected_at = "", 0.0
        self.link: CameraLink | None = None
        self.may_reconnect = True
        """False while shots are coming in by themselves, which a new connection would lose unseen."""
        self._asked_model, self._serial, self._wanted, self._timeout_s = model, serial, wanted, timeout_s
        self._lock = threading.RLock()
        self._crashes: Counter[str] = Counter()

    def close(self) -> None:
        link, self.link = self.link, None
        if link:
            link.close()

    @contextmanager
    def connected(self) -> Iterator[CameraLink]:
        """After a failure the next call connects afresh, which also cures a camera that slept."""
        with self._lock:
            try:
                if self.link is None or not self.link.is_alive:
                    try:
                        self._connect()
                    except BaseException:
                        self.close()
                        raise
                assert self.link
                yield self.link
            except CameraFault as fault:
                if fault.code not in (BUSY, NOT_SUPPORTED):
                    self.close()
                raise

    def _past_crashes(self, job: Callable[[CameraLink], T]) -> T:
        while True:
            try:
                with self.connected() as link:
                    return job(link)
            except _SettingCrashed:
                if not self.may_reconnect:
                    raise

    def open(self) -> None:
        self._past_crashes(lambda _: None)

    def get(self, names: list[str]) -> Setting | None:
        """The first of these that the camera has; None too if it has no value."""
        return self._past_crashes(lambda link: self._get(link, names))

    def set(self, name: str, value: str) -> None:
        self._past_crashes(lambda link: self._set(link, name, value))
        self._wanted[name] = value

    def _connect(self) -> None:
        self.close()
        self.link = link = CameraLink(self._timeout_s)
        found = link.call("cameras", extra_s=STARTING_S)
        fitting = [pair for pair in found if (self.model or self._asked_model).lower() in pair[0].lower()]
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
                self._claim(link, port)
                serial = self._get(link, ["serialnumber"])
            except CameraFault as fault:
                refusal = fault
                continue
            serial_number = serial.value.strip() if serial else ""
            if not self._serial or serial_number.lstrip("0") == self._serial.lstrip("0"):
                self.model, self._serial, self.connected_at = model, serial_number, time.monotonic()
                for name, value in self._wanted.items():
                    self._set(link, name, value)
                return
            link.call("disconnect")
        raise refusal

    @staticmethod
    def _claim(link: CameraLink, port: str) -> None:
        """The system's own service may hold the camera between its restarts."""
        for wait_s in (*CLAIM_WAITS_S, None):
            try:
                link.call("connect", port, extra_s=STARTING_S)
                return
            except CameraFault as fault:
                if fault.code != CLAIMED or wait_s is None:
                    raise
                time.sleep(wait_s)

    def _get(self, link: CameraLink, names: list[str]) -> Setting | None:
        if any(self._crashes[name] >= CRASHES_TO_GIVE_UP for name in names):
            return None
        try:
            found = link.call("get", names)
        except CameraCrashed as error:
            self._crashes.update(names)
            raise _SettingCrashed(str(error)) from None
        for name in names:
            del self._crashes[name]
        return Setting(**found) if found else None

    def _set(self, link: CameraLink, name: str, value: str) -> None:
        if (setting := self._get(link, SETTING_NAMES.get(name, [name]))) is None:
            if name == "target":
                announce("this camera does not let rtilab choose where it saves: see its own menu")
                return
            raise RtilabError(f"the camera gives no '{name}': set it on the camera or lens, not in the rig")
        if is_mislabelled(setting):
            raise RtilabError(
                f"libgphoto2 misnames this camera's formats: set {name} on the camera, not in the rig"
            )
        # A setting with no choices takes text, or a bare number.
        if (label := label_for(value, setting.choices or [value.removeprefix("f/")])) is None:
            raise RtilabError(f"camera setting {name}: {unknown('value', value, setting.choices)}")
        deadline = time.monotonic() + min(SETTING_S, self._timeout_s)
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
