"""Find the spheres in a stack and read its lights from them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.threads import thread_map
from rtilab.stack.flat_field import linear_light
from rtilab.stack.images import read_reduced
from rtilab.stack.lights import Lights
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.pixels import to_grey
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from rtilab.stack.spheres.finding import SMALLEST_RADIUS, Sphere, find_spheres
from rtilab.stack.spheres.highlights import TRUSTED, SphereView, view_sphere
from rtilab.stack.spheres.mirror import focal_pixels, light_directions
from rtilab.stack.stack import Choices, Stack, common_info

SEARCH_SIDES = (600, 1500)
"""A sphere too small to see at the first size is looked for at the second."""


def read_for_measuring(stack: Stack) -> Planes:
    """Grey planes with the repairs, but no earlier calibration. The listed lights may be what is wrong."""
    lights = Lights(stack.lights.directions, stack.lights.source, exposures=stack.lights.exposures)
    stack = replace(
        stack, lights=lights, choices=Choices(stack.choices.no_align, trust_lights=True, keep_frames=True)
    )
    return Planes.read(
        stack, Region(0, 0, stack.info.width, stack.info.height), Layers(needs_directions=False)
    )


def search(planes: Planes) -> list[Sphere]:
    for factor in dict.fromkeys(factor_for_side(planes.shape, side) for side in SEARCH_SIDES):
        signals, lights = planes.signals(factor), planes.lights
        # The listed directions may be the very thing that is wrong, so they only help as a second try.
        if found := find_spheres(signals) or (lights.are_known and find_spheres(signals, lights.directions)):
            return [sphere.enlarged(factor) for sphere in found]
    return []


def shows_a_sphere(frames: Sequence[Path]) -> bool:
    """A quick look at some of the files, to tell a stack from a folder of other pictures."""
    some = frames[:: 1 + len(frames) // 64]

    def grey(frame: Path) -> Array:
        return to_grey(values) if (values := read_reduced(frame, SEARCH_SIDES[0])).ndim == 3 else values

    try:
        encoding, stored = common_info(some).encoding, thread_map(grey, some)
    except RtilabError:
        return False
    factors = dict.fromkeys(factor_for_side(stored[0].shape, side) for side in SEARCH_SIDES)
    return any(find_spheres(np.stack([linear_light(each, encoding, f) for each in stored])) for f in factors)


def view_spheres(planes: Planes, circles: Sequence[Sphere] = ()) -> list[SphereView]:
    """Those given, or else all that are found."""
    views = [view_sphere(planes, sphere, refine=not circles) for sphere in circles or search(planes)]
    if circles or len(views) < 2:
        return views
    middle = complex(planes.shape[1] - 1, planes.shape[0] - 1) / 2
    model = min(views, key=lambda view: abs(_cluster(view)[0] - view.sphere.centre) / view.sphere.radius)
    rivals = [_from_twin(view, model, middle) for view in views]
    return [
        view_sphere(planes, rival, refine=False) if rival else view
        for view, rival in zip(views, rivals, strict=True)
    ]


def _cluster(view: SphereView) -> tuple[complex, float]:
    """The middle of the highlights, and their usual distance from it."""
    middle = complex(np.median(view.highlights.real), np.median(view.highlights.imag))
    near = view.highlights[abs(view.highlights - middle) < 2.5 * np.median(abs(view.highlights - middle)) + 1]
    return complex(near.mean()), float(np.median(abs(near - near.mean())))


def _from_twin(view: SphereView, model: SphereView, middle: complex) -> Sphere | None:
    """The circle that a ball's highlights call for, if its own is plainly another, such as its holder's.

    The same lights spread alike on every ball. Perspective moves them inwards, the further out the ball lies.
    """
    (own_middle, own_spread), (model_middle, model_spread) = _cluster(view), _cluster(model)
    radius = model.sphere.radius * own_spread / max(model_spread, 1e-9)
    if view is model or abs(np.log(max(radius, 1e-9) / view.sphere.radius)) < 0.2 or radius < SMALLEST_RADIUS:
        return None
    # Balls are bought in pairs, and the spread is the rougher measure.
    radius = model.sphere.radius if abs(radius / model.sphere.radius - 1) < 0.15 else radius
    offset, outwards = (
        (model_middle - model.sphere.centre) / model.sphere.radius,
        model.sphere.centre - middle,
    )
    lean = min((offset * outwards.conjugate()).real, 0) / (abs(outwards) ** 2 + 1)
    centre = own_middle - radius * (offset + lean * (own_middle - model_middle))
    return Sphere(centre.real, centre.imag, radius)


def with_sphere_lights(stack: Stack) -> Stack:
    """For a folder with no light list. Without a sphere that most frames light, its lights stay unknown."""
    planes, size = read_for_measuring(stack), (stack.info.width, stack.info.height)
    if not (views := view_spheres(planes)):
        return stack
    directions, confidence = light_directions(
        views, size, focal_pixels(stack.frames[0], *size, None), None, planes.relief()
    )
    # Nobody is looking at a check picture here, so a guess at the outline is not good enough.
    if (confidence >= TRUSTED).mean() < 0.5 or max(view.rim for view in views) < TRUSTED / 2:
        return stack
    lights = replace(planes.stack.lights, directions=directions, source="mirror sphere")
    # With directions, the checks can tell more.
    stack = replace(planes.stack, lights=lights, choices=stack.choices, is_checked=False)
    circles = " and ".join(
        f"{x:.0f},{y:.0f},{radius:.0f}" for x, y, radius in (view.sphere for view in views)
    )
    return stack.noting(
        f"there is no light list, so the lights were measured on the sphere at {circles}"
    ).without(dict.fromkeys(np.flatnonzero(confidence < TRUSTED).tolist(), "no clear highlight"))
