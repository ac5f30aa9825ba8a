"""capture.yaml: what was to be shot, and with what."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rtilab.core.documents import Document, formats_up_to
from rtilab.stack.colour import ColourMatrix
from rtilab.stack.lights import Lights


class Shot(Document):
    """One planned frame."""

    light: int
    """The rig's number for the LED."""
    direction: tuple[float, float, float]
    band: str = "white"
    exposure_s: float | None = None
    """Where it is not the camera's own."""
    distance_mm: float | None = None
    gain: float | None = None
    falloff: tuple[float, float, float, float, float] | None = None
    angles: dict[str, float] | None = None
    """Where each rotation mount is sent first, in degrees."""

    @property
    def position(self) -> tuple[tuple[str, float], ...]:
        return tuple((self.angles or {}).items())

    @property
    def group(self) -> tuple[object, ...]:
        """Shots that share this differ in their light alone, and so can be compared."""
        return self.band, self.exposure_s, self.position


def groups_of(shots: Sequence[Shot]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, shot in enumerate(shots):
        groups[shot.group].append(index)
    return list(groups.values())


def shaded_shots(shots: Sequence[Shot]) -> set[int]:
    """Those whose brightness follows from their light's direction.

    Where mounts turn and the light comes from one place, they decide it instead, as in a polarimeter.
    """
    is_fixed = len({shot.position for shot in shots}) == 1
    directions = np.array([shot.direction for shot in shots])
    spread = (
        group for group in groups_of(shots) if is_fixed or np.ptp(directions[group], axis=0).max() > 0.1
    )
    return {index for group in spread for index in group}


def main_band(shots: Sequence[Shot]) -> str:
    """The band of the frames that analyses compare: white if there is any."""
    return "white" if any(shot.band == "white" for shot in shots) else shots[0].band


class Subject(Document):
    name: str = ""
    accession: str = ""
    institution: str = ""
    operator: str = ""
    rights: str = ""
    stage: str = ""
    """Of treatment, such as "before cleaning"."""
    notes: str = ""

    def over(self, other: "Subject") -> "Subject":
        """With the fields that are empty here taken from `other`."""
        return other.model_copy(update={key: value for key, value in self if value})


class Manifest(Document):
    format: Annotated[int, formats_up_to(2)] = 2
    rtilab: str
    created: str
    object: Subject
    plan: dict[str, Any]
    rig: dict[str, Any]
    camera: dict[str, str]
    light_source: str
    scale_mm: float | None = None
    colour: ColourMatrix | None = None
    """The rig's white balance or colour correction."""
    shots: tuple[Shot, ...] = Field(min_length=1)
    """In the order of the light list, whatever the shooting order."""

    def changes(self, camera: dict[str, str], unusual: dict[str, str] | None = None) -> str:
        """How a camera's settings differ from those recorded, or meant for one shot; empty if they do not."""
        was = self.camera | (unusual or {})
        return ", ".join(
            f"{key} is {now} and was {was[key]}" for key, now in camera.items() if was.get(key, now) != now
        )

    @property
    def main_band(self) -> str:
        return main_band(self.shots)

    @property
    def main_exposure_s(self) -> float | None:
        band = self.main_band
        return next(shot.exposure_s for shot in self.shots if shot.band == band)

    @property
    def lights(self) -> Lights:
        return lights_of(self.shots, self.light_source)


def lights_of(shots: tuple[Shot, ...], source: str) -> Lights:
    distances, gains = [shot.distance_mm for shot in shots], [shot.gain for shot in shots]
    return Lights(
        np.array([shot.direction for shot in shots]),
        source,
        np.array(distances) if all(distances) else None,
        np.array(gains) if all(gains) else None,
        np.array(falloff) if all(falloff := [shot.falloff for shot in shots]) else None,
    )
