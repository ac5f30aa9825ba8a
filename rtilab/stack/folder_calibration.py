"""calibration.yaml: what `rtilab calibrate` measured on a plain folder, for any folder of its dome."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import Field

from rtilab.core.documents import Document, FormatOne, Number, read_document
from rtilab.core.errors import RtilabError, some
from rtilab.stack.colour import ColourMatrix, with_colour
from rtilab.stack.light_list import MAX_LIGHTS
from rtilab.stack.stack import Stack

FOLDER, NAME = "calibration", "calibration.yaml"
SAME_LIGHT_DEG = 6
Vector = tuple[Number, Number, Number]


class MeasuredLight(Document):
    direction: Vector | None = None
    """None if its highlight was not clear."""
    listed: Vector | None = None
    """Where the folder's own list has it."""
    gain: Number | None = Field(None, gt=0)
    falloff: tuple[Number, Number, Number, Number, Number] | None = None


class FolderCalibration(Document):
    format: FormatOne = 1
    rtilab: str
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    scale_mm: Number | None = Field(None, gt=0)
    colour: ColourMatrix | None = None
    lights: tuple[MeasuredLight, ...] = Field((), max_length=MAX_LIGHTS)
    """In the order of shooting."""


def calibration_in(folder: Path) -> Path | None:
    """Where `calibrate` puts it, or else where a user copies it."""
    return next((path for path in (folder / FOLDER / NAME, folder / NAME) if path.is_file()), None)


def with_directions(stack: Stack, path: Path) -> Stack:
    """For a folder with no light list, whose frames were shot in the calibration's order."""
    lights = read_document(FolderCalibration, path).lights
    if not any(light.direction for light in lights):
        return stack
    if len(lights) != len(stack):
        raise RtilabError(f"{path} has {len(lights)} lights, but {stack.path} has {len(stack)} frames")
    directions = np.array([light.direction or (0, 0, 1) for light in lights])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-9)
    stack = replace(stack, lights=replace(stack.lights, directions=directions, source=path.name))
    return stack.without(
        {i: "its light was not measured" for i, light in enumerate(lights) if not light.direction}
    )


def calibrated(stack: Stack, path: Path) -> Stack:
    """Lamps are known by their directions, so the frames' names and order do not matter."""
    known, info, used = read_document(FolderCalibration, path), stack.info, []
    if abs(known.width * info.height / (known.height * info.width) - 1) > 0.01:
        raise RtilabError(
            f"{path} is for frames of {known.width} × {known.height}, not {info.width} × {info.height}"
        )
    measured = [light for light in known.lights if light.gain and light.falloff and light.direction]
    if measured and stack.lights.are_known:
        tries = (
            np.array([getattr(light, kind) or light.direction for light in measured])
            for kind in ("listed", "direction")
        )
        closeness = max((stack.lights.directions @ each.T for each in tries), key=lambda c: c.max(1).sum())
        if far := np.flatnonzero(closeness.max(1) < np.cos(np.radians(SAME_LIGHT_DEG))).tolist():
            raise RtilabError(
                f"{path} has no lamp where the lights of {some([stack.frames[i].name for i in far], 4)} are: "
                "it is of another dome or light list; calibrate again, or remove it"
            )
        lamps = [measured[index] for index in closeness.argmax(1)]
        gains, falloff = np.array([lamp.gain for lamp in lamps]), np.array([lamp.falloff for lamp in lamps])
        stack = replace(stack, lights=replace(stack.lights, gains=gains, falloff=falloff))
        used.append("gains, fall-off")
    if known.scale_mm:
        stack = replace(stack, scale_mm=known.scale_mm * known.width / info.width)
        used.append("scale")
    if known.colour and info.is_colour:
        stack = with_colour(stack, np.array(known.colour))
        used.append("colour")
    stack = replace(stack, other_files=(*stack.other_files, path))
    return stack.noting(f"from {path.name}: {', '.join(used)}") if used else stack
