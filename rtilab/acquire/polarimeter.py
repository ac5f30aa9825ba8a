"""A polarimeter as a plan for the runner: which angles to shoot."""

from itertools import product
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from rtilab.acquire.rig import Rig
from rtilab.core.documents import Document, Number
from rtilab.core.errors import RtilabError
from rtilab.polarimetry.image import ANGLE_TOLERANCE, MATRICES
from rtilab.polarimetry.instrument import MOUNTS, Polarimeter, Wavelengths, listed
from rtilab.polarimetry.optics import reduction_matrix
from rtilab.stack.light_list import MAX_LIGHTS
from rtilab.stack.manifest import Shot

STEPS = 36
SPEED_RATIO = 5
# The four states that a retarder behind a fixed polariser can place furthest apart.
FOUR_STATES = (-51.7, -15.1, 15.1, 51.7)
CALIBRATION = "calibration.yaml"


class Polarimetry(Document):
    """A plan's `polarimetry` section."""

    steps: int | None = Field(None, ge=1, le=MAX_LIGHTS)
    """Even steps over 180°, with the analyser's retarder turning five times as far."""
    shortest: bool = False
    """The fewest frames that give a whole matrix: sixteen."""
    angles: tuple[tuple[Number, Number], ...] | None = Field(None, min_length=1, max_length=MAX_LIGHTS)
    wavelengths_nm: Wavelengths | None = None
    """By default, all that are not UV or IR."""
    air: bool = False
    """There is no sample, and the result is a calibration."""

    @model_validator(mode="after")
    def _chooses_angles_once(self) -> Self:
        if sum(map(bool, (self.steps, self.shortest, self.angles))) > 1:
            raise ValueError("give only one of steps, angles and 'shortest: true'")
        return self

    @property
    def result_name(self) -> str:
        """The file in results/ that shows the capture to be finished."""
        return CALIBRATION if self.air else MATRICES

    def pairs(self) -> list[tuple[float, ...]]:
        if self.shortest:
            return list(product(FOUR_STATES, repeat=2))
        steps = self.steps or STEPS
        even = [(180 * k / steps, 180 * k * SPEED_RATIO / steps % 360) for k in range(steps)]
        return [(round(first, 4), round(second, 4)) for first, second in self.angles or even]

    def light_numbers(self, rig: Rig) -> list[int]:
        known = _instrument(rig).wavelengths_nm
        visible = [nm for nm, led in zip(known, rig.leds, strict=False) if led.band == "white"]
        if not (wanted := self.wavelengths_nm or visible) or set(wanted) - set(known):
            raise RtilabError(
                f"rig {rig.name} has lights of {listed(known)} nm; choose wavelengths_nm from these"
            )
        return [number for number, nm in enumerate(known, 1) if nm in wanted]

    def shots(self, rig: Rig, lights: tuple[Shot, ...]) -> tuple[Shot, ...]:
        """Every light at every pair of angles. Refuses what could not be reduced afterwards."""
        instrument, pairs = self.instrument(rig), self.pairs()
        if (count := len(pairs) * len(lights)) > MAX_LIGHTS:
            raise RtilabError(f"the plan has {count} frames; the limit is {MAX_LIGHTS}")
        directions = np.array([shot.direction for shot in lights])
        if (directions @ directions[0]).min() < np.cos(np.radians(ANGLE_TOLERANCE)):
            raise RtilabError(f"{rig.origin}: a polarimeter's lights must share one direction")
        optics = instrument.nominal if self.air else instrument.calibrated
        for shot in lights:
            reduction_matrix(pairs, optics(instrument.wavelengths_nm[shot.light - 1]))
        return tuple(
            shot.model_copy(update={"angles": dict(zip(MOUNTS, pair, strict=True))})
            for pair in pairs
            for shot in lights
        )

    def instrument(self, rig: Rig) -> Polarimeter:
        instrument = _instrument(rig)
        return (
            instrument.model_copy(update={"calibration": None}) if self.air else instrument.loaded(rig.folder)
        )

    def recorded(self, rig: Rig) -> Rig:
        """The rig with its own copy of the calibration, so that a later one never changes this capture."""
        return rig.model_copy(update={"polarimeter": self.instrument(rig)})


def _instrument(rig: Rig) -> Polarimeter:
    if not rig.polarimeter or not set(MOUNTS) <= rig.mounts.keys():
        raise RtilabError(
            f"rig {rig.name} is not a polarimeter: that needs the key 'polarimeter', and mounts named "
            f"{' and '.join(MOUNTS)}; the bundled simulated-polarimeter is one"
        )
    if len(rig.polarimeter.wavelengths_nm) > len(rig.leds):
        raise RtilabError(
            f"{rig.origin}: polarimeter.wavelengths_nm lists more wavelengths than there are lights"
        )
    return rig.polarimeter
