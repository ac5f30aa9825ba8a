"""A camera that answers each LED with a stored stack's frame for it, byte for byte."""

from functools import cached_property
from pathlib import Path

from rtilab.acquire.devices import CameraFile, DeviceError
from rtilab.acquire.leds import Led
from rtilab.core.errors import RtilabError
from rtilab.stack.opening import open_stack
from rtilab.stack.stack import Stack
from rtilab_simulators.shutter import ShutterCamera, ShutterSettings


class ReplaySettings(ShutterSettings):
    stack: Path


class ReplayCamera(ShutterCamera):
    Settings = ReplaySettings

    @cached_property
    def stack(self) -> Stack:
        return open_stack(self.bench.rig.folder / self.settings.stack)

    def frame_size(self) -> tuple[int, int]:
        return self.stack.info.width, self.stack.info.height

    def open(self) -> None:
        rig = self.bench.rig
        if len(self.stack) != len(rig.leds):
            raise RtilabError(
                f"{rig.origin} has {len(rig.leds)} lights for a stack of {len(self.stack)} frames"
            )

    def describe(self) -> str:
        return f"replay of {self.settings.stack.name}"

    def develop(self, light: list[tuple[Led, float]]) -> list[CameraFile]:
        if len(light) != 1 or light[0][1] < 0.99:
            raise DeviceError("a replay has frames only for one steady LED")
        path = self.stack.frames[self.bench.rig.leds.index(light[0][0])]
        return [CameraFile(path.suffix.lower(), path.read_bytes())]
