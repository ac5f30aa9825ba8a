"""What drivers implement. They register under the entry points `rtilab.domes`, `.cameras` and `.mounts`."""

import logging
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError
from rtilab.stack.capture_writer import CameraFile

if TYPE_CHECKING:
    from rtilab.acquire.bench import Bench

__all__ = ["Camera", "CameraFile", "Device", "DeviceError", "Dome", "Mount"]

TRACE = logging.getLogger("rtilab.devices")
"""Drivers log what they send and hear here, at the debug level."""


class DeviceError(RtilabError):
    """A device failed. The runner may try the shot again."""


class Device(ABC):
    """Building a device touches no hardware; `open` does. Every call must return within a bounded time."""

    Settings: ClassVar[type[Document]] = Document
    """The model that the keys beside `driver` in a rig profile are checked against."""

    def __init__(self, settings: Any, bench: "Bench") -> None:
        """`bench` has the rig profile and the other devices. They open in the order dome, mounts, camera."""
        self.settings, self.bench = settings, bench

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Safe to call twice, and after `open` failed."""

    @abstractmethod
    def describe(self) -> str:
        """A few words for the operator."""


class Dome(Device):
    """Dark after `open` and after `close`. `all_off` may be called from another thread at any time."""

    cutoff_s: float | None = None
    """The device darkens an LED by itself after this long. Known once open."""
    settle_s: float = 0
    """How long after `light` returns the LED is steady."""
    runs_itself: bool = False
    """The dome steps through its lights and fires the camera on its own; rtilab only collects the files."""

    @abstractmethod
    def light(self, address: int, limit_s: float) -> None:
        """Light this LED alone. A device that can should darken it by itself after `limit_s`."""

    @abstractmethod
    def all_off(self) -> None: ...

    def confirm(self) -> None:
        """Raise if the LED of the last `light` may not have stayed lit."""

    def fire_shutter(self) -> None:
        """Pulse the controller's shutter line."""
        raise RtilabError(f"{self.describe()} has no shutter line")


class Camera(Device):
    @abstractmethod
    def exposure_s(self) -> float | None:
        """How long the shutter stays open; None if the camera does not say."""

    @abstractmethod
    def current_settings(self) -> dict[str, str]:
        """For the capture's record."""

    def typical_shot(self) -> tuple[float, int]:
        """Seconds and bytes to expect of one shot, without opening the camera. By default, 24 MP RAW+JPEG."""
        return 3.0, 40_000_000

    def frame_size(self) -> tuple[int, int] | None:
        """Width and height, if they are known without opening the camera."""
        return None

    def setting_choices(self) -> dict[str, list[str]]:
        """The values on offer for each setting that can be changed, such as shutter, aperture and iso."""
        return {}

    def change_setting(self, name: str, value: str) -> None:
        """Set one of `setting_choices`, and check that it took."""
        raise RtilabError(f"{self.describe()} cannot be set from here")

    def automatic_settings(self) -> list[str]:
        """One sentence, with the remedy, for each setting that would let frames differ between lights."""
        return []

    def unknown_settings(self) -> list[str]:
        """The names of those that must not be automatic, and of which the camera does not say."""
        return []

    def settings_tree(self) -> str:
        """Every setting, for a bug report. Nothing that names the owner or the very body."""
        return "".join(f"{name}: {value}\n" for name, value in self.current_settings().items())

    def live_view(self) -> bytes | None:
        """A JPEG of what the camera sees now; None if it has no live view."""
        return None

    def begin_run(self) -> None:
        """A dome that runs itself is about to start: forget earlier files."""

    def end_run(self) -> None:
        """Raise if that dome's run gave more shots than were collected."""

    def prepare(self) -> None:
        """Get ready for a shot while the dome is still dark."""

    @abstractmethod
    def expose(self) -> None:
        """Take a shot, and return only when the light is no longer needed."""

    @abstractmethod
    def download(self) -> list[CameraFile]:
        """The files of that shot and of no other. The one for frames/ comes first."""


class Mount(Device):
    """A rotation stage."""

    @abstractmethod
    def turn_to(self, degrees: float) -> float:
        """Move, wait, and return the angle that the mount reports."""
