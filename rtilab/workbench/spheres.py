"""Check the lights against the mirror spheres in the frame, and correct a circle or a highlight."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rtilab.acquire.setup.calibrate import calibrate
from rtilab.acquire.setup.measure import Targets, measure
from rtilab.core.errors import RtilabError
from rtilab.core.text import printable
from rtilab.stack.opening import open_frames
from rtilab.stack.spheres.finding import Sphere
from rtilab.stack.spheres.mirror import degrees_between
from rtilab.stack.stack import Stack

Circles = Sequence[tuple[float, float, float]]
Highlights = Mapping[str, tuple[float, float]]
"""Those that the user placed, by the frame's name."""


def check_spheres(shown: Stack, circles: Circles, highlights: Highlights) -> dict[str, Any]:
    """With no `circles`, the spheres are looked for. `shown` is any part of the stack."""
    stack = open_frames(shown.path, shown.info.encoding)
    names = [printable(frame.name) for frame in stack.frames]
    if highlights.keys() - names:
        raise RtilabError("there is no such frame")
    placed = {names.index(name): complex(*point) for name, point in highlights.items()}
    measured = measure(stack, Targets(circles=tuple(Sphere(*each) for each in circles), highlights=placed))
    moved = degrees_between(measured.lights.directions, stack.lights.directions)
    frames = {
        name: {
            "highlights": [
                (view.highlights[index].real, view.highlights[index].imag) for view in measured.views
            ],
            "isClear": bool(measured.is_trusted[index]),
            "movedDegrees": float(moved[index]) if stack.lights.are_known else None,
        }
        for index, name in enumerate(names)
    }
    return {"circles": [list(map(float, view.sphere)) for view in measured.views], "frames": frames}


def save_calibration(shown: Stack, out: Path, circles: Circles, highlights: Highlights) -> None:
    placed = [(name, *point) for name, point in highlights.items()]
    calibrate(open_frames(shown.path, shown.info.encoding), out, circles=circles, highlights=placed)
