"""A rig's LEDs, and the ways in which a profile can list them."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rtilab.core.arrays import Array
from rtilab.core.documents import Document, Number, one_of
from rtilab.stack.light_list import MAX_LIGHTS, read_light_list
from rtilab.stack.lights import Lights, angles, direction

Band = Annotated[Literal["white", "uv", "ir"], one_of("white", "uv", "ir")]
Elevation = Annotated[Number, Field(ge=-12, le=90)]


class Led(Document):
    azimuth: Number
    elevation: Elevation
    address: int | None = Field(None, ge=0)
    """What the controller calls it. By default, one more than the LED before, starting from 0."""
    band: Band = "white"
    distance_mm: Number | None = Field(None, gt=0)
    gain: Number | None = Field(None, gt=0)
    falloff: tuple[Number, Number, Number, Number, Number] | None = None

    @property
    def direction(self) -> Array:
        return direction(self.azimuth, self.elevation)


class Ring(Document):
    """Evenly spaced LEDs, anticlockwise from `first_azimuth`."""

    count: int = Field(ge=1, le=MAX_LIGHTS)
    elevation: Elevation
    first_azimuth: Number = 0
    clockwise: bool = False
    band: Band = "white"

    def leds(self) -> list[Led]:
        steps = np.arange(self.count) * (-360 if self.clockwise else 360) / self.count
        azimuths = (self.first_azimuth + steps) % 360
        return [Led(azimuth=azimuth, elevation=self.elevation, band=self.band) for azimuth in azimuths]


class LedLayout(Document):
    """LEDs are numbered from 1: those of the file, then of the rings, then of the list."""

    file: Path | None = None
    rings: tuple[Ring, ...] = ()
    list: tuple[Led, ...] = ()

    @model_validator(mode="after")
    def _of_sensible_size(self) -> Self:
        count = sum(ring.count for ring in self.rings) + len(self.list)
        if count > MAX_LIGHTS or not (count or self.file):
            raise ValueError(f"give 1 to {MAX_LIGHTS} lights as a file, rings or a list")
        return self

    def expand(self, beside: Path) -> tuple[Led, ...]:
        """Every LED, each with its address."""
        leds = []
        if self.file:
            leds += leds_of(read_light_list(beside / self.file).lights)
        leds += [*(led for ring in self.rings for led in ring.leds()), *self.list]
        address = -1
        for number, led in enumerate(leds):
            address = address + 1 if led.address is None else led.address
            leds[number] = led.model_copy(update={"address": address})
        return tuple(leds)


def leds_of(lights: Lights) -> list[Led]:
    unknown = [None] * len(lights)
    distances, gains = (
        unknown if values is None else values for values in (lights.distances_mm, lights.gains)
    )
    return [
        Led(azimuth=azimuth, elevation=elevation, distance_mm=distance, gain=gain)
        for azimuth, elevation, distance, gain in zip(
            *angles(lights.directions), distances, gains, strict=True
        )
    ]
