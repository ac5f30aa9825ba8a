"""Keep calibration spheres and colour charts out of the classes."""

from typing import cast

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.stack.colour_chart import Chart, find_chart
from rtilab.stack.spheres.finding import Sphere, find_spheres

# The margin takes in the sphere's rim and the darkest of its shadow.
MARGIN = 1.35
# A ball that fills more of the picture's shorter side than this is the object itself.
LARGEST_SHARE = 0.5
# In patches, from the middles of the outer ones: the chart's own frame.
CHART_MARGIN = 1.1
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64)


def _targets(overview: Overview) -> tuple[list[Sphere], Chart | None]:
    """The spheres in pixels of the planes, and the chart in those of the sharp overview."""
    overview.raster()
    if "targets" not in overview.derived:
        raster, colour = overview.sharp(), overview.colour(overview.sharp_factor)
        found = find_spheres(raster.signals, raster.lights.directions if raster.lights.are_known else None)
        spheres = [sphere.enlarged(overview.sharp_factor) for sphere in found]
        overview.keep("targets", (spheres, None if colour is None else find_chart(colour)))
    return cast(tuple[list[Sphere], Chart | None], overview.derived["targets"])


def without_targets(overview: Overview, inside: Array, options: Options) -> tuple[Array, tuple[str, ...]]:
    """`inside`, at full size or at the overview's, less the targets; and a note on each."""
    shape, (spheres, chart) = overview.planes.shape, _targets(overview)
    outlines, notes = [], []
    for sphere in spheres:
        if 2 * sphere.radius < LARGEST_SHARE * min(shape) and "spheres" not in options.keep:
            outlines.append(
                ("calibration sphere", "spheres", sphere.centre + MARGIN * sphere.radius * _CIRCLE)
            )
    if chart and "chart" not in options.keep:
        around = chart.patches[:, None] + CHART_MARGIN * chart.pitch * _CIRCLE + (0.5 + 0.5j)
        outlines.append(("colour chart", "chart", around.ravel() * overview.sharp_factor))
    step = 1 if inside.shape == shape else overview.factor
    for name, word, points in outlines:
        corners = cv2.convexHull(
            (np.column_stack([points.real, points.imag]) / step).round().astype(np.int32)
        )
        if (clear := cv2.fillConvexPoly(inside.astype(np.uint8), corners, (0,)).view(bool)).any():
            inside, place = clear, f"{points.real.mean():.0f}, {points.imag.mean():.0f}"
            notes.append(f"a {name} at {place} of the region was left out (`keep` {word} maps it)")
    return inside, tuple(notes)
