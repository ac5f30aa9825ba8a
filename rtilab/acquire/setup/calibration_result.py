"""What a calibration found, as rows and notes for the operator."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rtilab.acquire.setup.measure import Measurement
from rtilab.core.errors import some
from rtilab.core.version import VERSION
from rtilab.stack.lights import Lights, angles
from rtilab.stack.spheres.finding import Sphere
from rtilab.stack.spheres.mirror import degrees_between
from rtilab.stack.stack import Stack

if TYPE_CHECKING:
    pass

LIGHT_LIST = "lights.lp"
# More than a drawing is usually out by: the lights are probably wired in another order.
FAR_MOVED_DEG = 15


@dataclass(frozen=True, eq=False)
class CalibrationResult:
    lights: Lights | None
    """None if only the scale was given."""
    scale_mm: float | None
    rows: list[dict[str, Any]] = field(default_factory=list)
    """One for each light: direction, confidence, degrees from the listed direction, and gain."""
    spheres: list[Sphere] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    record: dict[str, object] = field(default_factory=dict)

    def summary(self) -> dict[str, object]:
        return {
            "format": 1,
            "rtilab": VERSION,
            **self.record,
            "scale_mm": self.scale_mm,
            "spheres": [sphere._asdict() for sphere in self.spheres],
            "lights": self.rows,
            "notes": self.notes,
            "files": list(map(str, self.files)),
        }


def result_of(
    stack: Stack, measured: Measurement, labels: list[int], has_directions: bool
) -> CalibrationResult:
    """`labels` are the lights' numbers. With `has_directions`, the stack lists its own."""
    lights, confidence, notes = measured.lights, measured.confidence, list(measured.notes)
    if confidence is not None:
        confidence = confidence * measured.rim
    if measured.rim < 0.5:
        notes.append(
            "little of the sphere's outline shows, so its circle may be wrong: see check.png and `circles`"
        )
    azimuth, elevation = angles(lights.directions)
    moved = degrees_between(lights.directions, stack.lights.directions)
    columns = {
        "azimuth": azimuth,
        "elevation": elevation,
        "confidence": confidence,
        "moved": moved if has_directions and confidence is not None else None,
        "gain": lights.gains,
    }
    rows = [
        {"light": label, "file": frame.name}
        | {name: round(float(values[i]), 3) for name, values in columns.items() if values is not None}
        for i, (label, frame) in enumerate(zip(labels, stack.frames, strict=True))
    ]
    if doubtful := [stack.frames[i].name for i in np.flatnonzero(~measured.is_trusted)]:
        outcome = "the listed direction is kept" if has_directions else f"left out of {LIGHT_LIST}"
        notes.append(f"no clear highlight in {some(doubtful)}: {outcome}")
    if has_directions and np.median(moved) > FAR_MOVED_DEG:
        notes.append(
            f"the lights are about {np.median(moved):.0f}° from where they were listed: "
            "the camera is turned, or the LEDs are wired in another order"
        )
    record: dict[str, object] = {
        "stack": str(stack.path),
        "encoding": stack.info.encoding.name,
        "listed_lights": stack.lights.source,
        "focal_px": measured.focal_px,
    }
    spheres = [view.sphere for view in measured.views]
    return CalibrationResult(lights, measured.scale_mm, rows, spheres, notes, record=record)
