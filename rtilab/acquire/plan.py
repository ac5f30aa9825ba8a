"""A plan: which of a rig's lights to shoot, and how to analyse the frames."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from rtilab.acquire.leds import Band, Elevation
from rtilab.acquire.polarimeter import Polarimetry
from rtilab.acquire.profiles import bundled, find_profile
from rtilab.acquire.rig import Rig
from rtilab.acquire.shutter import label_number
from rtilab.core.documents import (
    Document,
    FormatOne,
    Number,
    one_of,
    read_yaml,
    validated,
    with_decimal_point,
)
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.segment.options import Options
from rtilab.stack.lights import rings, spread_order
from rtilab.stack.manifest import Shot, Subject, groups_of, main_band

# Calibration moves a ring's LEDs a little from where they were drawn.
RING_TOLERANCE = 3.0
MAX_CAPTURES = 9999
MAX_STOPS, MAX_BRACKETS = 8, 8


class RingChoice(Document):
    count: int = Field(ge=1)
    elevation: Elevation


class Repeat(Document):
    count: int = Field(1, ge=1, le=MAX_CAPTURES)
    """How often each object is captured."""
    every_s: Number | None = Field(None, ge=0, le=1e7)
    """From the start of one capture to the start of the next."""


def _name_alone(entry: object) -> object:
    return {"name": entry} if isinstance(entry, str | int | float) else entry


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _words(given: Any) -> Any:
    return given.replace(",", " ").split() if isinstance(given, str) else _listed(given)


def _by_band(given: object) -> object:
    if not isinstance(given, dict):
        raise ValueError(f"give each speed with its band, such as {{white: {given}}}")
    return given


def _seconds(given: object) -> float:
    if not (seconds := given if isinstance(given, float) else label_number(str(given))) or seconds < 0:
        raise ValueError(f"'{given}' is not a shutter speed, such as 1/4 or 2")
    return seconds


def _bracket(given: Any) -> Literal["auto"] | tuple[float, ...]:
    if (word := str(given).strip().lower()) in ("auto", "true", "yes", "on", "false", "no", "off"):
        return "auto" if word in ("auto", "true", "yes", "on") else ()
    for whole, tenths in pairwise(map(str, _listed(given))):
        # YAML reads [-1,5] as two numbers. Cameras step in halves and thirds.
        if re.fullmatch(r"[-−]\d", whole) and tenths in ("3", "5", "7") and tenths != whole[1:]:
            raise ValueError(
                f"for {whole},{tenths} write {whole}.{tenths}; or list {tenths} stops before {whole}"
            )
    with suppress(ValueError):
        typed = (str(with_decimal_point(each)).replace("−", "-") for each in _listed(given))
        stops = tuple(sorted(set(map(float, typed)) - {0}, reverse=True))
        gaps = -np.diff(sorted([0, *stops], reverse=True))
        if len(stops) <= MAX_BRACKETS and all(abs(each) <= MAX_STOPS for each in stops) and (gaps >= 1).all():
            return stops
    raise ValueError(
        f"give auto, or up to {MAX_BRACKETS} exposures such as [-2, -4]: in stops, at least 1 apart and "
        f"within {MAX_STOPS} of the frame's"
    )


NamedSubject = Annotated[Subject, BeforeValidator(_name_alone)]


class Plan(Document):
    format: FormatOne = 1
    name: str = "plan"
    description: str = ""
    ring: RingChoice | None = None
    rings: tuple[RingChoice, ...] = ()
    lights: tuple[int, ...] | None = Field(None, min_length=1)
    """Light numbers, from 1."""
    dome: bool = False
    """Every light of `band`."""
    polarimetry: Polarimetry | None = None
    band: Band = "white"
    """What `ring`, `rings` and `dome` choose from. UV and IR fire only if named here or in `lights`."""
    bands: Annotated[tuple[Band, ...], BeforeValidator(_words)] = ()
    """Also fire every light of these."""
    shutter: Annotated[dict[Band, Annotated[float, BeforeValidator(_seconds)]], BeforeValidator(_by_band)] = (
        Field(default_factory=dict)
    )
    """The exposure under a band, in seconds, where it is not the camera's own."""
    bracket: Annotated[Literal["auto"] | tuple[float, ...], BeforeValidator(_bracket)] = ()
    """Further exposures of each frame, in stops; or `auto`, for shorter ones where it clips."""
    order: Annotated[Literal["spread", "listed"], one_of("spread", "listed")] = "spread"
    retries: int = Field(2, ge=0, le=10)
    """How often a failed shot is tried again before the run stops."""
    stop_when_settled: bool = False
    checks: bool = True
    """Judge each frame as it lands, and refuse a camera that is set to automatic."""
    ambient: bool = False
    """Begin with a frame with the dome dark, which analyses subtract."""
    segment: bool = True
    object: NamedSubject = Subject()
    objects: tuple[NamedSubject, ...] = ()
    repeat: Repeat | None = None
    analysis: Options = Options()

    @model_validator(mode="before")
    @classmethod
    def _polarimetry_defaults(cls, data: Any) -> Any:
        """Its frames cannot be segmented, and a sensor's black level would pass for unpolarised light."""
        given = {str(key).lower(): value for key, value in data.items()} if isinstance(data, dict) else {}
        return data if given.get("polarimetry") is None else {"ambient": True, **given, "segment": False}

    @model_validator(mode="after")
    def _chooses_lights_once(self) -> Self:
        if sum(map(bool, (self.ring, self.rings, self.lights, self.dome, self.polarimetry))) != 1:
            raise ValueError("give exactly one of ring, rings, lights, polarimetry and 'dome: true'")
        if self.polarimetry and (self.bracket or self.bands or self.shutter):
            raise ValueError("polarimetry takes no bracket, bands or shutter")
        if self.bracket == "auto" and not self.checks:
            raise ValueError("'bracket: auto' needs the checks, which find the frames that clip")
        if len(self.objects) * (self.repeat.count if self.repeat else 1) > MAX_CAPTURES:
            raise ValueError(f"objects and repeat come to more than {MAX_CAPTURES} captures")
        return self

    def light_numbers(self, rig: Rig) -> list[int]:
        in_band = [number for number, led in enumerate(rig.leds, 1) if led.band == self.band]
        if self.polarimetry:
            numbers = self.polarimetry.light_numbers(rig)
        elif self.lights:
            numbers = list(self.lights)
        elif not in_band:
            raise RtilabError(f"plan {self.name}: rig {rig.name} has no {self.band} lights")
        elif self.dome:
            numbers = in_band
        else:
            wanted = [self.ring] if self.ring else self.rings
            numbers = [number for ring in wanted for number in self._find_ring(ring, rig, in_band)]
        for band in dict.fromkeys(self.bands):
            if not (others := [number for number, led in enumerate(rig.leds, 1) if led.band == band]):
                raise RtilabError(f"plan {self.name}: rig {rig.name} has no {band} lights")
            numbers += [number for number in others if number not in numbers]
        for number, uses in Counter(numbers).items():
            if not 1 <= number <= len(rig.leds):
                raise RtilabError(
                    f"plan {self.name}: rig {rig.name} has lights 1 to {len(rig.leds)}, not {number}"
                )
            if uses > 1:
                raise RtilabError(f"plan {self.name}: light {number} is chosen more than once")
        return numbers

    def _find_ring(self, wanted: RingChoice, rig: Rig, in_band: list[int]) -> list[int]:
        """A ring of the rig, or every n-th light of a fuller one."""
        present = [
            (ring, float(np.mean([rig.nominal_leds[number - 1].elevation for number in ring])))
            for ring in _rings_of(rig, in_band)
        ]
        for ring, elevation in sorted(present, key=lambda each: len(each[0])):
            if abs(elevation - wanted.elevation) <= RING_TOLERANCE and len(ring) % wanted.count == 0:
                by_azimuth = sorted(
                    ring, key=lambda number: round(rig.nominal_leds[number - 1].azimuth, 6) % 360
                )
                return sorted(by_azimuth[:: len(ring) // wanted.count])
        has = ", ".join(f"{len(ring)} at {elevation:.0f}°" for ring, elevation in present)
        raise RtilabError(
            f"plan {self.name}: rig {rig.name} has no ring of {wanted.count} at {wanted.elevation:g}°; "
            f"it has {has}"
        )

    def shooting_order(self, shots: Sequence[Shot], *, as_listed: bool = False) -> list[int]:
        """Indices of `shots`, group by group, which spares the mounts and the shutter.

        Other bands come first, so that the live map has them, and a map that settles does not lack them.
        """
        if as_listed:
            return list(range(len(shots)))
        main = main_band(shots)
        groups = sorted(groups_of(shots), key=lambda group: shots[group[0]].band == main)
        if self.order == "listed":
            return [index for group in groups for index in group]
        return [
            group[place]
            for group in groups
            for place in spread_order(np.array([shots[i].direction for i in group]))
        ]

    def shots(self, rig: Rig) -> tuple[Shot, ...]:
        """What to shoot, in the order of the light list."""
        leds = {number: rig.leds[number - 1] for number in self.light_numbers(rig)}
        shots = tuple(
            Shot(
                light=number,
                direction=led.direction.round(9).tolist(),
                band=led.band,
                exposure_s=self.shutter.get(led.band),
                distance_mm=led.distance_mm or rig.dome_radius_mm,
                gain=led.gain,
                falloff=led.falloff,
            )
            for number, led in leds.items()
        )
        if unused := ", ".join(sorted(self.shutter.keys() - {shot.band for shot in shots})):
            raise RtilabError(f"plan {self.name}: shutter names {unused}, which it does not fire; see bands")
        return self.polarimetry.shots(rig, shots) if self.polarimetry else shots


def _rings_of(rig: Rig, numbers: list[int]) -> list[list[int]]:
    """Rings that the profile declares stay apart even at one elevation; other lights group by elevation."""
    first = len(rig.leds) - len(rig.lights.list) - sum(ring.count for ring in rig.lights.rings) + 1
    found, loose = [], set(numbers)
    for ring in rig.lights.rings:
        if first in loose:
            found.append(list(range(first, first + ring.count)))
            loose -= set(found[-1])
        first += ring.count
    if rest := sorted(loose):
        found += [
            [rest[i] for i in ring]
            for ring in rings(np.array([rig.nominal_leds[n - 1].direction for n in rest]))
        ]
    return found


def load_plan(plan: PathLike | Plan) -> Plan:
    """From a file or a bundled name."""
    if isinstance(plan, Plan):
        return plan
    path = find_profile("plan", plan)
    loaded = validated(Plan, {"name": path.stem} | read_yaml(path), path)
    files = {key: path.parent / file for key, file in loaded.analysis if isinstance(file, Path)}
    return loaded.model_copy(update={"analysis": loaded.analysis.changed(**files)})


def plans_for(rig: Rig) -> list[Plan]:
    """The bundled plans that the rig can shoot, with the paper's ring of 24 first."""
    plans = []
    for name in sorted(bundled("plan"), key=lambda name: (name != "ring24", name)):
        with suppress(RtilabError):
            (plan := load_plan(name)).shots(rig)
            if plan.polarimetry or not rig.polarimeter:
                plans.append(plan)
    return plans
