"""Measure a sphere closely: its outline, and its highlight in each frame. Points are column + i × row."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rtilab.core.arrays import Array
from rtilab.stack.planes import Planes
from rtilab.stack.spheres.finding import spots_in
from rtilab.stack.spheres.outline import FARTHEST_HIGHLIGHT, Sphere, outlines, whole_boxes
from rtilab.stack.spheres.rim import CLEAR, Edges

# A sphere larger than this is shrunk; a pixel is then still under half a degree of light direction.
WORKING_RADIUS = 300
SPOKES = np.exp(2j * np.pi * np.arange(180) / 180)
OUTLINE_SLACK = 0.08
THICKEST_LINE = 0.24
HORIZON = 0.5**0.5
"""How far out, in radii, a sphere mirrors the horizon."""
SPOT_LEVEL = 0.65
"""A highlight is what exceeds this share of its peak."""
DARK = 0.002
TRUSTED = 0.5


@dataclass(frozen=True, eq=False)
class SphereView:
    """In the frame's pixels."""

    sphere: Sphere
    highlights: Array
    confidence: Array
    """0 to 1 for each highlight: how far it stands above anything else on the sphere."""
    picture: Array
    """Linear light round the sphere, with every highlight."""
    corner: complex
    factor: int
    """The picture starts at `corner` and is shrunk by `factor`."""
    rim: float = 1.0
    """0 to 1: how plainly the circle is the sphere's outline."""

    def in_picture(self, points: Array | complex) -> Array:
        return np.asarray((points - self.corner - (self.factor - 1) / 2 * (1 + 1j)) / self.factor)


def view_sphere(planes: Planes, rough: Sphere, *, refine: bool) -> SphereView:
    rows, columns = rough.window(planes.shape, 2 if refine else 1.5)
    factor = 1 + int(rough.radius) // WORKING_RADIUS
    signals, corner = planes.raster(factor, rows, columns).signals, complex(columns.start, rows.start)
    shift = (factor - 1) / 2 * (1 + 1j)
    centre = (rough.centre - corner - shift) / factor
    local = Sphere(centre.real, centre.imag, rough.radius / factor)
    usual = np.median(signals[:: 1 + len(signals) // 64], axis=0)
    edges = Edges(usual, local.radius)
    if refine:
        local = _true_outline(signals, usual, local)
        rival = edges.best_rim(spots_in(signals, local._replace(radius=0.85 * local.radius)).points)
        if rival and edges.support(rival) > min(
            max(CLEAR, 1.5 * (own := edges.support(local))), 0.25 + 2 * own
        ):
            local = _fit_outline(usual, rival, slack=OUTLINE_SLACK / 2)
    rim = min(edges.support(local) / CLEAR, 1)
    # The wider window was only for the search.
    rows, columns = local.window(usual.shape, 1.3)
    signals, usual = signals[:, rows, columns], usual[rows, columns]
    local = local.enlarged(1, -columns.start, -rows.start)
    corner += factor * complex(columns.start, rows.start)
    # What shows in many frames is dust, or the reflection of the dome or of the object.
    some = signals[:: 1 + len(signals) // 64]
    often = np.partition(some, rank := len(some) * 4 // 5, axis=0)[rank] if len(some) >= 12 else usual
    moving = signals - often if len(signals) > 2 else signals
    ys, xs = np.indices(usual.shape)
    # Towards its rim a sphere mirrors the lit table, which can outshine the lamp.
    reach = abs(xs + 1j * ys - local.centre) / local.radius
    likely = np.asarray(np.interp(reach, [0.72, FARTHEST_HIGHLIGHT, 0.98, 1], [1, 0.3, 0.1, 0]), np.float32)
    points, confidence = map(
        np.array, zip(*(_highlight(each, likely, local) for each in moving), strict=True)
    )
    peaks = signals[:, reach < 1].max(1).clip(1e-6)
    picture = (
        0.5 * usual / max(np.percentile(usual, 99), 1e-6) + 0.5 * (moving / peaks[:, None, None]).max(0) ** 2
    )
    sphere = local.enlarged(factor, corner.real, corner.imag)
    return SphereView(sphere, points * factor + corner + shift, confidence, picture, corner, factor, rim)


def _true_outline(signals: Array, usual: Array, rough: Sphere) -> Sphere:
    """The clearest circle may be the mirrored horizon: on chrome, or where light leaks under a dome."""
    sphere = _fit_outline(usual, rough)
    profiles = ndimage.uniform_filter(_profiles(usual, sphere)[1], 9, mode=("wrap", "nearest"))
    is_line = np.quantile(profiles.max(1) / profiles[:, [0, -1]].max(1).clip(1e-6), 0.75) > 1.3
    along = np.sort(
        (spots_in(signals, rough._replace(radius=0.9 * rough.radius)).points[:, None] * SPOKES).real, axis=0
    )
    is_too_small = (along[-2] - along[1]).max() / 2 > 1.05 * HORIZON * rough.radius
    if not (is_line or is_too_small):
        return sphere
    factor, line = 1 + int(rough.radius) // 40, THICKEST_LINE * rough.radius
    wider = sphere._replace(radius=sphere.radius / HORIZON).enlarged(1 / factor)
    opened = ndimage.grey_opening(whole_boxes(signals, factor), (1, *[int(line / factor) | 1] * 2))
    outer, roundness = outlines(opened, np.array([wider.centre]), wider, slack=1.15)[0]
    if roundness < (0.1 if is_line else 0.25):
        return sphere
    return _fit_outline(ndimage.grey_opening(usual, (int(line) | 1,) * 2), outer.enlarged(factor))


def _profiles(image: Array, sphere: Sphere, slack: float = OUTLINE_SLACK) -> tuple[Array, Array]:
    """Radii close to the sphere's, and the image at those along each spoke."""
    radii = sphere.radius + np.linspace(-1, 1, 81) * max(slack * sphere.radius, 2)
    points = sphere.centre + SPOKES[:, None] * radii
    return radii, ndimage.map_coordinates(image, [points.imag, points.real], order=1, mode="nearest")


def _fit_outline(image: Array, rough: Sphere, passes: int = 2, slack: float = OUTLINE_SLACK) -> Sphere:
    """The circle through the steepest step on each spoke, ignoring the spokes that disagree."""
    radii, profiles = _profiles(image.clip(0), rough, slack)
    # A dark ball mirrors the table ever more towards its limb, and a pale one fades there. Either way the
    # outline is at the outer end of the slope, and these powers move the steepest part there.
    profiles **= 2 if np.median(profiles[:, -1] - profiles[:, 0]) > 0 else 0.5
    blur = max(0.7, rough.radius / 150) / (radii[1] - radii[0])
    steps = abs(ndimage.gaussian_filter(profiles, (1, blur), order=(0, 1), mode=("wrap", "nearest")))
    found, strength = radii[steps.argmax(1)], steps.max(1)
    strength = np.minimum(strength, np.median(strength)) + 1e-12
    terms = np.column_stack([SPOKES.real, SPOKES.imag, np.ones(len(SPOKES))])
    weights = strength
    for _ in range(20):
        fit = np.linalg.lstsq(terms * weights[:, None], found * weights)[0]
        misses = abs(found - terms @ fit)
        weights = strength / (1 + (misses / (2 * np.median(misses) + 0.1)) ** 2)
    sphere = Sphere(rough.x + float(fit[0]), rough.y + float(fit[1]), float(fit[2]))
    return _fit_outline(image, sphere, passes - 1, slack) if passes > 1 else sphere


def _highlight(frame: Array, likely: Array, sphere: Sphere) -> tuple[complex, float]:
    smooth = ndimage.gaussian_filter(frame, max(sphere.radius / 70, 0.5), truncate=2.5)
    levels = smooth - np.median(smooth[likely == 1])
    weighted = levels * likely
    top = np.unravel_index(weighted.argmax(), levels.shape)
    if (best := float(weighted[top])) <= DARK:
        return sphere.centre, 0.0
    blobs = ndimage.label((levels > SPOT_LEVEL * levels[top]) & (likely > 0))[0]
    ys, xs = np.nonzero(blobs == blobs[top])
    centre = complex(np.average(xs + 1j * ys, weights=levels[ys, xs] - SPOT_LEVEL * levels[top]))
    size = np.sqrt(len(xs) / np.pi) / sphere.radius
    weighted[Sphere(centre.real, centre.imag, (2.5 * size + 0.1) * sphere.radius).window(levels.shape)] = 0
    alone, compact = 1 - (float(weighted.max()) / best) ** 2, 1 - (size / 0.35) ** 2
    return centre, max(alone, 0) * max(compact, 0)
