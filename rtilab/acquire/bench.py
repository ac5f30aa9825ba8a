"""A rig's devices, connected."""

from contextlib import ExitStack, suppress
from importlib.metadata import entry_points
from typing import Any, Self

from rtilab.acquire.devices import Camera, DeviceError, Dome, Mount
from rtilab.acquire.lamp import Lamp
from rtilab.acquire.rig import DeviceEntry, Rig
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.progress import announce


class Bench:
    """Building it checks the profile; `open` or `with` connects. Closing darkens the dome first."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.dome: Dome = self._build("domes", "dome", rig.dome)
        self.mounts: dict[str, Mount] = {
            name: self._build("mounts", f"mounts.{name}", entry) for name, entry in rig.mounts.items()
        }
        self.camera: Camera = self._build("cameras", "camera", rig.camera)
        self.lamp = Lamp(self.dome, rig.max_on_s)
        self._closing = ExitStack()

    def _build(self, kind: str, key: str, entry: DeviceEntry) -> Any:
        drivers = entry_points(group=f"rtilab.{kind}")
        if entry.driver.lower() not in drivers.names:
            raise RtilabError(
                f"{self.rig.origin}: {key}.driver: {unknown('driver', entry.driver, drivers.names)}"
            )
        driver = drivers[entry.driver.lower()].load()
        return driver(validated(driver.Settings, entry.settings, self.rig.origin, key), self)

    def open(self) -> Self:
        with ExitStack() as closing:
            for device in (self.dome, *self.mounts.values(), self.camera):
                closing.callback(device.close)
                device.open()
            closing.callback(self._darken)
            self._closing = closing.pop_all()
        return self

    def _darken(self) -> None:
        # The lamp has told the operator, and an error here would hide the one that ended the run.
        with suppress(DeviceError):
            self.lamp.off()

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self.open()

    def __exit__(self, *_: object) -> None:
        self.close()

    def check_manual(self, *, refuse: bool) -> None:
        """Refuse, or else warn of, camera settings that would let frames differ between lights."""
        if automatic := " ".join(self.camera.automatic_settings()):
            if refuse:
                raise RtilabError(f"{automatic} (A plan with 'checks: false' shoots regardless.)")
            announce(automatic)

    def check_exposure(self, seconds: float | None = None) -> None:
        """Refuse an exposure that the light would not last for; by default, the camera's."""
        exposure = seconds or self.camera.exposure_s()
        if not self.dome.runs_itself and exposure is not None and exposure >= self.lamp.usable_s:
            is_rigs = self.lamp.limit_s == self.rig.max_on_s
            limit = "the rig's max_on_s" if is_rigs else "the dome's own cut-off"
            raise RtilabError(
                f"an exposure of {exposure:g} s would outlast {limit} of {self.lamp.limit_s:g} s: "
                "open the aperture or raise the ISO"
            )
