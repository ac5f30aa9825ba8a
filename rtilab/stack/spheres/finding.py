"""Find the glossy spheres that are put in the frame to show where the lights are.

A sphere holds one small bright spot in every frame, in a different place for each light.
Points in an image are complex numbers here: column + i × row.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.spheres.outline import Sphere, outlines, whole_boxes

__all__ = ["Sphere", "find_spheres"]

FEWEST_FRAMES = 6
SMALLEST_RADIUS = 4.0
CELLS = 72
CANDIDATES_PER_SIZE = 4
LARGEST_SPOT = 0.08
LOWEST_SCORE = 0.05


def find_spheres(signals: Array, directions: Array | None = None) -> list[Sphere]:
    """The spheres in N × H × W linear frames of a few hundred pixels a side, largest first.

    With `directions`, a sphere's highlights must lie where those lights would put them.
    """
    if len(signals) < FEWEST_FRAMES or min(signals.shape[1:]) < 4 * SMALLEST_RADIUS:
        return []
    found: list[tuple[float, Sphere]] = []
    for place in _places_with_a_spot(signals):
        if any(abs(place.centre - other.centre) < other.radius for _, other in found):
            continue
        if scored := _examine(signals, place, directions):
            found.append(scored)
    spheres: list[Sphere] = []
    for _, sphere in sorted(found, reverse=True):
        if all(abs(sphere.centre - other.centre) > max(sphere.radius, other.radius) for other in spheres):
            spheres.append(sphere)
    return sorted(spheres, key=lambda sphere: -sphere.radius)


def _around(cells: Array, combine: np.ufunc) -> Array:
    """Combine each cell with its eight neighbours."""
    padded = np.pad(cells, [(0, 0), (1, 1), (1, 1)], "edge")
    rows = combine(combine(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
    combined: Array = combine(combine(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])
    return combined


def _places_with_a_spot(signals: Array) -> Iterator[Sphere]:
    """Windows, from small to large, whose peak stands high above their mean in most frames."""
    size = min(max(max(signals.shape[1:]) // CELLS, 3), min(signals.shape[1:]))
    peaks, means = whole_boxes(signals, size, np.maximum), whole_boxes(signals, size) / size**2
    brightest = peaks.max(axis=(1, 2), keepdims=True).clip(1e-9)
    while min(peaks.shape[1:]) >= 2:
        peak, mean = _around(peaks, np.maximum) / brightest, _around(means, np.add) / (9 * brightest)
        score = np.log((peak.clip(0) + 0.02) / (mean.clip(0) + 0.1)).mean(0)
        score[score < _around(score[None], np.maximum)[0]] = 0
        for cell in np.argsort(-score, axis=None)[:CANDIDATES_PER_SIZE]:
            row, column = divmod(int(cell), score.shape[1])
            if score[row, column] > np.log(2):
                yield Sphere(column, row, 1.5).enlarged(size)
        peaks, means, size = whole_boxes(peaks, 2, np.maximum), whole_boxes(means, 2) / 4, 2 * size


class Spots(NamedTuple):
    points: Array
    """Each frame's brightest point in a circle."""
    size: float
    """The usual share of the circle that is half as bright."""
    scatter: float
    """The usual share of that bright area which lies away from the point."""


def spots_in(signals: Array, place: Sphere) -> Spots:
    rows, columns = place.window(signals.shape)
    factor = min(max(int(place.radius) // 30, 1), min(signals.shape[1:]) // 2)
    part = whole_boxes(signals[:, rows, columns], factor)
    ys, xs = np.indices(part.shape[1:])
    corner = complex(columns.start, rows.start) + (factor - 1) / 2 * (1 + 1j)
    points = np.asarray(xs + 1j * ys) * factor + corner
    inside = abs(points - place.centre) <= place.radius + 1
    # Smoothing finds the middle of a clipped spot, and prefers a highlight to a speck of dust.
    values, points = _around(part, np.add)[:, inside], points[inside].astype(np.complex64)
    peaks, bright = points[values.argmax(1)], values >= values.max(1, keepdims=True) / 2
    away = bright & (abs(points - peaks[:, None]) > 0.2 * place.radius + 2)
    return Spots(peaks, float(np.median(bright.mean(1))), float(np.mean(away.sum(1) / bright.sum(1).clip(1))))


def _middle(points: Array) -> complex:
    return complex(np.median(points.real), np.median(points.imag))


def _mirrored(spots: Array, directions: Array) -> tuple[Sphere, float]:
    """The sphere on which these lights would make these spots, and the usual miss in radii."""
    halfway = (directions[:, 0] - 1j * directions[:, 1]) / np.sqrt(2 + 2 * directions[:, 2])
    weights = np.ones(len(spots))
    for _ in range(6):
        usual = np.average(halfway, weights=weights)
        offsets = halfway - usual
        radius = float(weights @ (spots * offsets.conj()).real / max(weights @ abs(offsets) ** 2, 1e-9))
        centre = complex(np.average(spots, weights=weights) - radius * usual)
        misses = abs(spots - centre - radius * halfway)
        weights = 1 / (1 + (misses / (np.median(misses) + 0.3)) ** 2) ** 2
    return Sphere(centre.real, centre.imag, radius), float(np.quantile(misses, 0.6)) / max(radius, 1e-9)


def _examine(signals: Array, place: Sphere, directions: Array | None) -> tuple[float, Sphere] | None:
    """The sphere at this place, if there is one, with a score."""
    spots, guess = spots_in(signals, place), None
    for allowed_miss in (0.3, 0.15):
        if directions is None:
            middle = _middle(spots.points)
            reach = 1.25 * float(np.quantile(abs(spots.points - middle), 0.75))
            place = Sphere(middle.real, middle.imag, reach)
            if reach < 3:
                return None
        else:
            guess, miss = _mirrored(spots.points, directions)
            if miss > allowed_miss or not _fits(guess, signals):
                return None
            place = _inner(guess)
        spots = spots_in(signals, place)
        if spots.size > 2 * LARGEST_SPOT or spots.scatter > 0.5:
            return None
    scored = []
    for sphere, roundness in outlines(signals, spots.points, guess):
        if roundness > LOWEST_SCORE and _fits(sphere, signals):
            _, size, scatter = spots_in(signals, _inner(sphere))
            # Glossy bumps have broad highlights and no outline. Coins, and the cups that hold
            # spheres, have an outline and several glints at once.
            if size < LARGEST_SPOT:
                scored.append((roundness * max(1 - 3 * scatter, 0) - 2 * size, sphere))
    return max((each for each in scored if each[0] > LOWEST_SCORE), default=None)


def _inner(sphere: Sphere) -> Sphere:
    return sphere._replace(radius=0.85 * sphere.radius)


def _fits(sphere: Sphere, signals: Array) -> bool:
    """Large enough to tell, and nearly all in the frame."""
    height, width = signals.shape[1:]
    room = min(sphere.x, sphere.y, width - 1 - sphere.x, height - 1 - sphere.y)
    return SMALLEST_RADIUS <= sphere.radius <= room / 0.8
