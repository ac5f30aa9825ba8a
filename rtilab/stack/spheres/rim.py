"""Look for a sphere's rim among the sharp edges round it, however faint, and judge a circle by them."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.spheres.outline import FARTHEST_HIGHLIGHT, Sphere

SPOKES = np.exp(2j * np.pi * np.arange(120) / 120)
WORKING_RADIUS, TRIES = 70, 30_000
CLEAR = 0.6
"""The share of a circle that edges follow, if it is plainly a rim."""


class Edges:
    """The thin, steady edges of a picture in linear light, by their direction."""

    def __init__(self, picture: Array, radius: float) -> None:
        import cv2

        self._factor = max(radius / WORKING_RADIUS, 1)
        scale = 1 / self._factor
        small = cv2.resize(picture.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        levels = cv2.GaussianBlur(np.log(small.clip(0) + 0.1 * max(np.median(small), 1e-5)), (0, 0), 1.2)
        down, across = np.gradient(levels)
        steps = (across * 3000).astype(np.int16), (down * 3000).astype(np.int16)
        self._is_edge = cv2.Canny(*steps, 15, 40, L2gradient=True) > 0
        slopes = across + 1j * down
        self._directions = slopes / (abs(slopes) + 1e-12)
        self._is_near = cv2.dilate(self._is_edge.view(np.uint8), np.ones((3, 3), np.uint8)) > 0

    def _support(self, centres: Array, radii: Array) -> Array:
        points = centres[:, None] + radii[:, None] * SPOKES
        rows, columns = points.imag.round().astype(int), points.real.round().astype(int)
        at = rows.clip(0, len(self._is_edge) - 1), columns.clip(0, self._is_edge.shape[1] - 1)
        is_along = abs((self._directions[at] * SPOKES.conj()).imag) < 0.2
        return np.asarray((self._is_near[at] & is_along & (at[0] == rows) & (at[1] == columns)).mean(1))

    def support(self, sphere: Sphere) -> float:
        """The share of the circle that edges follow."""
        small = sphere.enlarged(1 / self._factor)
        return float(self._support(np.full(3, small.centre), small.radius + np.arange(-1, 2)).max())

    def best_rim(self, highlights: Array) -> Sphere | None:
        """Of the circles that pairs of edge points suggest, the best that could hold the highlights."""
        rows, columns = np.nonzero(self._is_edge)
        if len(rows) < 20:
            return None
        chosen = np.random.default_rng(0).integers(len(rows), size=(2, TRIES))
        (one, other), (along, onward) = (columns + 1j * rows)[chosen], self._directions[rows, columns][chosen]
        sine = (along * onward.conj()).imag
        centres = one + along * ((other - one) * onward.conj()).imag / np.where(abs(sine) > 0.5, sine, 1e-9)
        radii = abs(one - centres)
        spots = (highlights + 0.5 + 0.5j) / self._factor - (0.5 + 0.5j)
        is_fit = (abs(abs(other - centres) - radii) < 1.5) & (radii < max(self._is_edge.shape))
        centres, radii = centres[is_fit], radii[is_fit]
        is_fit = np.quantile(abs(spots - centres[:, None]), 0.9, axis=1) < FARTHEST_HIGHLIGHT * radii
        if not is_fit.any():
            return None
        best = np.flatnonzero(is_fit)[self._support(centres[is_fit], radii[is_fit]).argmax()]
        return Sphere(centres[best].real, centres[best].imag, radii[best]).enlarged(self._factor)
