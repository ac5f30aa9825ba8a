"""Find the spheres in a stack and read its lights from them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rtilab.stack.lights import Lights
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from rtilab.stack.spheres.finding import Sphere, find_spheres
from rtilab.stack.spheres.highlights import TRUSTED, SphereView, view_sphere
from rtilab.stack.spheres.mirror import focal_pixels, light_directions
from rtilab.stack.stack import Choices, Stack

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


def view_spheres(planes: Planes, circles: Sequence[Sphere] = ()) -> list[SphereView]:
    """Those given, or else all that are found."""
    return [view_sphere(planes, sphere, refine=not circles) for sphere in circles or search(planes)]


def with_sphere_lights(stack: Stack) -> Stack:
    """For a folder with no light list. Without a sphere that most frames light, its lights stay unknown."""
    planes, size = read_for_measuring(stack), (stack.info.width, stack.info.height)
    if not (views := view_spheres(planes)):
        return stack
    directions, confidence = light_directions(views, size, focal_pixels(stack.frames[0], *size, None), None)
    if (confidence >= TRUSTED).mean() < 0.5:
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
