"""capture.yaml: what was to be shot, and with what. It is written once."""

from typing import Any

import numpy as np

from rtilab.core.documents import Document, FormatOne
from rtilab.stack.lights import Lights


class Shot(Document):
    """One planned frame."""

    light: int
    """The rig's number for the LED."""
    direction: tuple[float, float, float]
    band: str = "white"
    distance_mm: float | None = None
    gain: float | None = None
    falloff: tuple[float, float, float, float, float] | None = None
    angles: dict[str, float] | None = None
    """Where each rotation mount is sent first, in degrees."""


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
    format: FormatOne = 1
    rtilab: str
    created: str
    object: Subject
    plan: dict[str, Any]
    rig: dict[str, Any]
    camera: dict[str, str]
    light_source: str
    scale_mm: float | None = None
    shots: tuple[Shot, ...]
    """In the order of the light list, whatever the shooting order."""

    def changes(self, camera: dict[str, str]) -> str:
        """How a camera's settings differ from those recorded; empty if they do not."""
        was = self.camera
        return ", ".join(
            f"{key} is {now} and was {was[key]}" for key, now in camera.items() if was.get(key, now) != now
        )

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
