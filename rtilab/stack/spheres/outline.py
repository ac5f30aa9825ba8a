"""The circle that a sphere's outline makes in a stack."""

from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.pixels import pooled

SPOKES = np.exp(2j * np.pi * np.arange(48) / 48)
# A light on the horizon shows at 0.71 of the radius; perspective and near lights add to that.
FARTHEST_HIGHLIGHT = 0.88
OFF_CENTRE = 0.3
"""How far, in radii, the middle of the highlights may lie from the centre."""
WORKING_SIDE = 96


class Sphere(NamedTuple):
    """In pixels; (0, 0) is the centre of the top left one."""

    x: float
    y: float
    radius: float

    @property
    def centre(self) -> complex:
        return complex(self.x, self.y)

    def window(self, shape: tuple[int, ...], margin: float = 1.0) -> tuple[slice, slice]:
        """The rows and columns of an image of `shape` that lie within `margin` radii of the centre."""
        reach = margin * self.radius
        rows, columns = (
            slice(int(np.clip(middle - reach, 0, size - 1)), int(np.clip(middle + reach + 2, 1, size)))
            for middle, size in zip((self.y, self.x), shape[-2:], strict=True)
        )
        return rows, columns

    def enlarged(self, factor: float, left: float = 0, top: float = 0) -> "Sphere":
        """The same circle, in the image whose part from (left, top) was shrunk by `factor`."""
        shift = (factor - 1) / 2
        return Sphere(self.x * factor + shift + left, self.y * factor + shift + top, self.radius * factor)


def whole_boxes(images: Array, factor: int, combine: np.ufunc = np.add) -> Array:
    """Sums, or maxima, of whole boxes of `factor` pixels a side in each of N × H × W images."""
    height, width = (side - side % factor for side in images.shape[1:])
    return pooled(images[:, :height, :width], factor, combine)


def _steady_edges(signals: Array) -> Array:
    """Edges that hold still while shadows and highlights move, as complex numbers at twice their angle."""
    levels = np.log(np.maximum(signals, 0) + 0.1 * np.median(signals[:, ::3, ::3]).clip(1e-6))
    down, across = np.gradient(levels, axis=(1, 2))
    energy = down**2 + across**2
    energy += 4 * np.median(energy[:, ::3, ::3]) + 1e-6
    edges: Array = ((across**2 - down**2) / energy).mean(0) + 2j * (across * down / energy).mean(0)
    return edges


def _roundness(edges: Array, centres: Array, radii: Array) -> Array:
    """How well the edges follow each circle: 1 if strongly and all the way round, 0 if by chance."""
    points = centres[..., None] + radii[..., None] * SPOKES
    rows = (points.imag + 0.5).astype(int).clip(0, edges.shape[0] - 1)
    columns = (points.real + 0.5).astype(int).clip(0, edges.shape[1] - 1)
    along = edges[rows, columns] * SPOKES.conj() ** 2
    scores: Array = (along.real - abs(along.imag)).mean(-1)
    return scores


def outlines(
    signals: Array, highlights: Array, guess: Sphere | None = None, slack: float = 1.25
) -> list[tuple[Sphere, float]]:
    """Circles round `highlights` (x + iy), close to `guess` if given, and how round each is. Best first."""
    middle = complex(np.median(highlights.real), np.median(highlights.imag))
    if guess:
        middle, radii = guess.centre, guess.radius * np.geomspace(1 / slack, slack, 13)
    else:
        radii = np.quantile(abs(highlights - middle), 0.75) * np.geomspace(1.2, 5, 36)
    rows, columns = Sphere(middle.real, middle.imag, radii[-1]).window(signals.shape, 1 + OFF_CENTRE)
    part = signals[:: 1 + len(signals) // 24, rows, columns]
    side = WORKING_SIDE if guess else 2 * WORKING_SIDE
    factor = min(-(-max(part.shape[1:]) // side), min(part.shape[1:]) // 2)
    edges = np.pad(_steady_edges(whole_boxes(part, factor)), 1)
    corner = complex(columns.start, rows.start) - (factor + 1) / 2 * (1 + 1j)
    some_highlights = highlights[:: 1 + len(highlights) // 32]

    def scores(centres: Array, sizes: Array) -> Array:
        outside = abs(some_highlights - centres[..., None]) > FARTHEST_HIGHLIGHT * sizes[..., None]
        roundness = _roundness(edges, (centres - corner) / factor, sizes / factor)
        return np.asarray(roundness * (1 - outside.mean(-1)) ** 4)

    steps = np.linspace(-1, 1, 13)
    grid = (steps + 1j * steps[:, None]).ravel()
    grid = grid[abs(grid) <= 1, None]
    centres = middle + OFF_CENTRE * radii * grid
    rough = scores(centres, radii)
    by_size = np.pad(rough.max(0), 1)
    peaks = np.flatnonzero((by_size[1:-1] >= by_size[:-2]) & (by_size[1:-1] >= by_size[2:]))
    found = []
    for peak in peaks[np.argsort(-by_size[peaks + 1])[: 1 if guess else 3]]:
        near = centres[rough[:, peak].argmax(), peak] + 0.05 * radii[peak] * grid[::2]
        fine = scores(near, sizes := radii[peak] * (1 + 0.05 * steps))
        place, size = divmod(int(fine.argmax()), len(sizes))
        centre = complex(near[place, 0])
        found.append((Sphere(centre.real, centre.imag, float(sizes[size])), float(fine.max())))
    return found
