"""The frames of a calibration: shooting them on a rig, and telling which light each shows."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from rtilab.acquire.rig import Rig
from rtilab.acquire.setup.measure import numbers
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.stack import Stack

if TYPE_CHECKING:
    from rtilab.acquire.events import Subscriber


def shoot_every_light(rig: Rig, out: PathLike | None, on_event: "Subscriber | None") -> Path:
    """Into a new capture folder under `out`, or else beside the rig's profile."""
    from rtilab.acquire.capture import capture
    from rtilab.acquire.plan import Plan
    from rtilab.acquire.session import folder_for

    folder = folder_for(Path(out) if out else rig.folder / "calibrations", rig.name)
    try:
        return capture(
            Plan(name="calibration", dome=True, segment=False),
            rig,
            folder,
            name="calibration",
            on_event=on_event,
        ).folder
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()


def placed_highlight(
    highlight: str | tuple[str | int, float, float], stack: Stack, labels: list[int]
) -> tuple[int, complex]:
    """From a frame's name, or its number in check.png, and a point."""
    name, *point = (
        re.split(r"\s*[,;]\s*", highlight.strip(), maxsplit=1) if isinstance(highlight, str) else highlight
    )
    x, y = numbers(str(point[0]) if len(point) == 1 else ",".join(map(str, point)), "X,Y")
    for names in (
        [frame.name for frame in stack.frames],
        list(map(str, labels)),
        [frame.stem for frame in stack.frames],
    ):
        if str(name) in names:
            return names.index(str(name)), complex(x, y)
    raise RtilabError(
        f"a highlight is FRAME,X,Y, and '{name}' is neither a frame's name nor a light's number"
    )


def light_numbers(stack: Stack, rig: Rig | None) -> list[int]:
    """The rig's number for each frame's LED."""
    if stack.is_capture:
        folder = CaptureFolder(stack.path)
        lights = [folder.manifest.shots[index].light for index in folder.stacked]
        if rig and (max(lights) > len(rig.leds) or folder.manifest.rig.get("name") != rig.name):
            raise RtilabError(
                f"{stack.path} was shot on rig {folder.manifest.rig.get('name')}, not this {rig.name}"
            )
        return lights
    if rig is None:
        return list(range(1, len(stack) + 1))
    white = [number for number, led in enumerate(rig.leds, 1) if led.band == "white"]
    if len(stack) != len(white):
        raise RtilabError(
            f"{stack.path} has {len(stack)} frames, but rig {rig.name} has {len(white)} white lights"
        )
    return white
