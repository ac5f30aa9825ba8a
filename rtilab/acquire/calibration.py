"""What was measured of a rig. It lives in a file beside the profile, which rtilab never edits."""

from pathlib import Path

from pydantic import Field

from rtilab.acquire.leds import Elevation, Led
from rtilab.core.documents import Document, FormatOne, Number
from rtilab.stack.colour import ColourMatrix
from rtilab.stack.light_list import MAX_LIGHTS


class MeasuredLed(Document):
    address: int = Field(ge=0)
    """A measurement belongs to the physical LED, so it outlives any reordering of the profile."""
    azimuth: Number | None = None
    elevation: Elevation | None = None
    confidence: Number | None = Field(None, ge=0, le=1)
    gain: Number | None = Field(None, gt=0)
    falloff: tuple[Number, Number, Number, Number, Number] | None = None


class Calibration(Document):
    format: FormatOne = 1
    rtilab: str
    created: str
    scale_mm: Number | None = Field(None, gt=0)
    colour: ColourMatrix | None = None
    lights: tuple[MeasuredLed, ...] = Field((), max_length=MAX_LIGHTS)

    def applied(self, leds: tuple[Led, ...]) -> tuple[Led, ...]:
        measured = {
            light.address: light.model_dump(exclude={"confidence"}, exclude_none=True)
            for light in self.lights
        }
        return tuple(led.model_copy(update=measured.get(led.address or 0)) for led in leds)


def calibration_file(profile: Path) -> Path:
    return profile.with_suffix(".calibration.yaml")
