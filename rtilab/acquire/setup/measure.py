"""Measure lights and scale from frames of a mirror sphere, a white card or both."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rtilab.acquire.setup.card import measure_card
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.stack.colour import chart_correction, white_balance
from rtilab.stack.lights import Lights
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.planes import Planes
from rtilab.stack.region import Region
from rtilab.stack.spheres.finding import FEWEST_FRAMES, SMALLEST_RADIUS, Sphere
from rtilab.stack.spheres.highlights import TRUSTED, SphereView
from rtilab.stack.spheres.lighting import SEARCH_SIDES, read_for_measuring, view_spheres
from rtilab.stack.spheres.mirror import focal_pixels, light_directions
from rtilab.stack.stack import Stack

Numbers = str | Sequence[float]


@dataclass(frozen=True)
class Targets:
    """What lies in the frame, and what is known about it."""

    sphere: bool = True
    circles: tuple[Sphere, ...] = ()
    card: bool = False
    sphere_mm: float | None = None
    scale_mm: float | None = None
    focal_mm: float | None = None
    dome_radius_mm: float | None = None
    highlights: Mapping[int, complex] = field(default_factory=dict)
    """Those that the user placed, by frame."""
    white: Region | None = None
    chart: bool = False


@dataclass(frozen=True, eq=False)
class Measurement:
    lights: Lights
    confidence: Array | None
    """In each highlight, 0 to 1; None if no sphere was used."""
    views: Sequence[SphereView]
    scale_mm: float | None
    focal_px: float | None
    overview: Array
    """The mean frame, shrunk by `factor`."""
    factor: int
    colour: Array | None
    """The white balance or colour correction."""
    notes: tuple[str, ...]

    @property
    def rim(self) -> float:
        """0 to 1: how sure the circles are. Every direction depends on them."""
        return 1 - float(np.prod([1 - view.rim for view in self.views])) if self.views else 1

    @property
    def is_trusted(self) -> Array:
        return np.ones(len(self.lights), bool) if self.confidence is None else self.confidence >= TRUSTED


def numbers(given: Numbers, form: str) -> list[float]:
    """As many numbers as `form`, such as `X,Y,R`, has names."""
    fields: Sequence[str | float] = given
    if isinstance(given, str):
        text = given.strip(" ()[]")
        # With semicolons between the numbers, commas are decimal.
        fields = text.replace(",", ".").split(";") if ";" in text else re.split(r"[\s,]+", text)
    try:
        values = [float(field) for field in fields]
    except ValueError:
        values = []
    if len(values) != len(form.split(",")) or not all(map(math.isfinite, values)):
        raise RtilabError(f"expected {form}, not '{given}'")
    return values


def scale_of(length: Numbers) -> float:
    """Millimetres per pixel, from two points and the distance between them."""
    x1, y1, x2, y2, millimetres = numbers(length, "X1,Y1,X2,Y2,MM")
    if (pixels := math.hypot(x2 - x1, y2 - y1)) < 1 or millimetres <= 0:
        raise RtilabError(f"the length {length} needs two different points and a distance above 0")
    return millimetres / pixels


def measure(stack: Stack, targets: Targets) -> Measurement:
    """Where a direction cannot be trusted, the stack's own stays, if it has one."""
    width, height = stack.info.width, stack.info.height
    for circle in targets.circles:
        if not (0 <= circle.x < width and 0 <= circle.y < height):
            raise RtilabError(
                f"the circle's centre {circle.x:g},{circle.y:g} is outside the {width} × {height} frame"
            )
        if not SMALLEST_RADIUS <= circle.radius <= max(width, height):
            raise RtilabError(f"a circle's radius is {SMALLEST_RADIUS:g} to {max(width, height)} pixels")
    planes = read_for_measuring(stack)
    lights, notes = replace(planes.lights, exposures=None), planes.stack.notes
    factor = factor_for_side(planes.shape, SEARCH_SIDES[0])
    signals = planes.signals(factor)
    views: list[SphereView] = []
    confidence, scale_mm = None, targets.scale_mm
    focal = focal_pixels(stack.frames[0], width, height, targets.focal_mm)
    if targets.sphere:
        views = _views(planes, targets)
        if targets.sphere_mm:
            radius = views[0].sphere.radius
            # The sphere's centre is one radius nearer to the camera than the table is.
            scale_mm = targets.sphere_mm / (2 * radius) * (1 + radius / (focal or math.inf))
        dome = targets.dome_radius_mm / scale_mm if targets.dome_radius_mm and scale_mm else None
        directions, confidence = light_directions(views, (width, height), focal, dome, planes.relief())
        confidence[list(targets.highlights)] = 1
        if lights.are_known:
            directions = np.where(confidence[:, None] >= TRUSTED, directions, lights.directions)
        lights = Lights(directions, "mirror sphere")
    if targets.card:
        small = [view.sphere.enlarged(1 / factor) for view in views]
        gains, falloff = measure_card(
            signals, lights.directions, small, [frame.name for frame in stack.frames]
        )
        lights = replace(lights, gains=gains, falloff=falloff)
    colour = None
    measured = replace(planes.stack, lights=replace(lights, exposures=stack.lights.exposures))
    if targets.chart:
        colour, left = chart_correction(measured)
        notes += (f"once corrected, the ColorChecker's patches err by ΔE2000 {left:.1f}",)
    elif targets.white or (targets.card and stack.info.is_colour):
        colour = white_balance(measured, targets.white)
    return Measurement(lights, confidence, views, scale_mm, focal, signals.mean(0), factor, colour, notes)


def _views(planes: Planes, targets: Targets) -> list[SphereView]:
    if not targets.circles and len(planes.indices) < FEWEST_FRAMES:
        raise RtilabError(f"finding a sphere takes {FEWEST_FRAMES} frames or more: give `circles` X,Y,R")
    if not (views := view_spheres(planes, targets.circles)):
        raise RtilabError(
            "no mirror sphere was found: give its centre and radius in pixels as `circles` X,Y,R"
        )
    for index, point in targets.highlights.items():
        is_on = [abs(point - view.sphere.centre) < view.sphere.radius for view in views]
        if not any(is_on):
            raise RtilabError(f"the highlight {point.real:g},{point.imag:g} is on no sphere")
        for view, is_its in zip(views, is_on, strict=True):
            view.confidence[index] = is_its
            view.highlights[index] = point if is_its else view.highlights[index]
    return views
