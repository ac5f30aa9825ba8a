"""A rig profile: the devices, where the LEDs are, and how long one may burn."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from rtilab.acquire.calibration import Calibration, calibration_file
from rtilab.acquire.leds import Led, LedLayout, leds_of
from rtilab.acquire.profiles import find_profile
from rtilab.core.documents import Document, FormatOne, Number, read_document, read_yaml, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.polarimetry.instrument import Polarimeter
from rtilab.stack.opening import open_stack

REPLAY_PREFIX = "replay:"


class DeviceEntry(Document):
    """A driver's name; the other keys are that driver's settings, which it checks itself."""

    model_config = ConfigDict(extra="allow")
    driver: str

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}


class Rig(Document):
    format: FormatOne = 1
    name: str = "rig"
    dome: DeviceEntry
    camera: DeviceEntry
    mounts: dict[str, DeviceEntry] = Field(default_factory=dict)
    lights: LedLayout
    max_on_s: Number = Field(5, gt=0, le=600)
    """The longest that an LED stays lit, for a shot or for focusing."""
    dome_radius_mm: Number | None = Field(None, gt=0)
    scale_mm: Number | None = Field(None, gt=0)
    """Millimetres per pixel."""
    polarimeter: Polarimeter | None = None
    calibration: Calibration | None = None
    source: Path | None = Field(None, exclude=True)
    """The profile's file. Paths in the profile are relative to it."""

    @property
    def folder(self) -> Path:
        return self.source.parent if self.source else Path()

    @property
    def origin(self) -> str:
        """How messages name the profile."""
        return str(self.source or f"rig {self.name}")

    @property
    def light_source(self) -> str:
        """Where the light directions come from, for a capture's record."""
        measured = sum(led.azimuth is not None for led in self.calibration.lights) if self.calibration else 0
        if not (self.calibration and measured):
            return f"rig profile {self.name}"
        return (
            f"calibration of rig {self.name} on {self.calibration.created[:10]} ({measured} lights measured)"
        )

    @cached_property
    def leds(self) -> tuple[Led, ...]:
        """Light number n is `leds[n - 1]`, as calibrated."""
        return self.calibration.applied(self.nominal_leds) if self.calibration else self.nominal_leds

    @cached_property
    def nominal_leds(self) -> tuple[Led, ...]:
        """As the profile lists them. Plans choose their rings from these."""
        leds = self.lights.expand(self.folder)
        address, uses = Counter(led.address for led in leds).most_common(1)[0]
        if uses > 1:
            raise RtilabError(f"{self.origin}: lights: {uses} lights have the address {address}")
        return leds


def load_rig(rig: PathLike | Rig) -> Rig:
    """From a file, a bundled name, or `replay:STACK`, which plays a stored stack as if it were a dome."""
    if isinstance(rig, Rig):
        return rig
    if str(rig).startswith(REPLAY_PREFIX):
        return _replay_rig(Path(str(rig).removeprefix(REPLAY_PREFIX)).expanduser())
    path = find_profile("rig", rig)
    loaded = validated(Rig, {"name": path.stem} | read_yaml(path) | {"source": path}, path)
    if not calibration_file(path).is_file():
        return loaded
    calibration = read_document(Calibration, calibration_file(path))
    scale_mm = calibration.scale_mm or loaded.scale_mm
    return loaded.model_copy(update={"calibration": calibration, "scale_mm": scale_mm})


def _replay_rig(path: Path) -> Rig:
    stack = open_stack(path)
    stack.check_directions()
    profile = {
        "name": f"replay of {path.resolve().name}",
        "dome": {"driver": "simulated"},
        "camera": {"driver": "replay", "stack": str(path.resolve())},
        "lights": {"list": leds_of(stack.lights)},
        "scale_mm": stack.scale_mm,
    }
    return validated(Rig, profile, path)
