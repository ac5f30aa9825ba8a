"""Find a 24-patch ColorChecker in a picture, and fit a camera's colours to it."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.stack.encoding import SRGB_TO_XYZ_D50, to_display

# CIELAB under D50, as X-Rite gives it for charts made since November 2014, row by row from dark skin.
REFERENCE_LAB = np.array([
    [37.54, 14.37, 14.92], [64.66, 19.27, 17.50], [49.32, -3.82, -22.54], [43.46, -12.74, 22.72],
    [54.94, 9.61, -24.79], [70.48, -32.26, -0.37], [62.73, 35.83, 56.50], [39.43, 10.75, -45.17],
    [50.57, 48.64, 16.67], [30.10, 22.54, -20.87], [71.77, -24.13, 58.19], [71.51, 18.24, 67.37],
    [28.37, 15.42, -49.80], [54.38, -39.72, 32.27], [42.43, 51.05, 28.62], [81.80, 2.67, 80.41],
    [50.63, 51.28, -14.12], [49.57, -29.71, -28.32], [95.19, -1.03, 2.93], [81.29, -0.57, 0.44],
    [66.89, -0.75, -0.06], [50.76, -0.13, 0.14], [35.63, -0.46, -0.48], [20.64, 0.07, -0.46],
])  # fmt: skip
FEWEST_PATCHES, MOST_GRIDS = 10, 4
WORST_FIT = 6.0
"""A mean ΔE2000 above this is no ColorChecker, or one in glare or shadow."""
_WHITE = SRGB_TO_XYZ_D50.sum(0)
_GRID = np.asarray(np.arange(6) + 1j * np.arange(4)[:, None]).ravel()


def as_lab(linear: Array) -> Array:
    ratios = linear @ SRGB_TO_XYZ_D50 / _WHITE
    x, y, z = np.where(ratios > (6 / 29) ** 3, np.cbrt(ratios), ratios * (29 / 6) ** 2 / 3 + 4 / 29).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def reference_colours() -> Array:
    """24 × 3 linear sRGB. Cyan lies outside its gamut."""
    lightness, a, b = REFERENCE_LAB.T
    roots = (lightness[:, None] + 16) / 116 + np.column_stack([a / 500, 0 * a, -b / 200])
    return np.asarray(roots**3 * _WHITE @ np.linalg.inv(SRGB_TO_XYZ_D50))


class Chart(NamedTuple):
    """In the picture's pixels, as column + i × row."""

    patches: Array
    """The 24 middles, in the reference's order."""
    pitch: float

    def colours(self, picture: Array) -> Array:
        steps = np.linspace(-0.2, 0.2, 7) * self.pitch
        points = self.patches[:, None] + (steps + 1j * steps[:, None]).ravel()
        rows, columns = points.imag.round().astype(int), points.real.round().astype(int)
        inside = rows.clip(0, picture.shape[0] - 1), columns.clip(0, picture.shape[1] - 1)
        return np.asarray(np.median(picture[inside].astype(float), axis=1))


def _squares(picture: Array) -> tuple[Array, Array]:
    """The middles of the flat, square areas, and one side of each."""
    import cv2

    shown = cv2.GaussianBlur(
        to_display(picture / max(np.percentile(picture[::4, ::4], 99.5), 1e-6)), (0, 0), 0.8
    )
    steps = cv2.morphologyEx(shown, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
    found = []
    for contour in cv2.findContours((steps < 12).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if (area := cv2.contourArea(contour)) >= 9:
            (x, y), (long, short), angle = cv2.minAreaRect(contour)
            if area > 0.8 * long * short and 0.7 * short < long < 1.4 * short:
                found.append((complex(x, y), np.sqrt(area) * np.exp(1j * np.radians(angle))))
    middles, sides = np.array(found, complex).reshape(-1, 2).T
    return middles, sides


def _lattices(middles: Array, sides: Array) -> Iterator[tuple[Array, Array]]:
    """Groups of like squares on a common grid: their middles, and their whole-numbered places on it."""
    is_used = np.zeros(len(middles), bool)
    for seed in np.argsort(-abs(sides))[:300]:
        offsets = middles[abs(np.log(abs(sides / sides[seed]))) < 0.4] - middles[seed]
        near = offsets[(abs(offsets) > abs(sides[seed])) & (abs(offsets) < 3.5 * abs(sides[seed]))]
        if is_used[seed] or not len(near):
            continue
        origin, step, is_on = 0j, near[abs(near).argmin()], np.zeros(len(offsets), bool)
        for reach in (1.6, 3, 6.5):
            places = (exact := (offsets - origin) / step).round()
            is_on = (abs(exact - places) < 0.25) & (abs(places) < reach)
            if len(set(places[is_on])) > 2:
                step, origin = np.linalg.lstsq(np.vander(places[is_on], 2), offsets[is_on])[0]
        if len(set(places[is_on])) >= FEWEST_PATCHES:
            is_used |= np.isin(middles, offsets[is_on] + middles[seed])
            yield offsets[is_on] + middles[seed], places[is_on]


def find_chart(picture: Array) -> Chart | None:
    """In H × W × 3 linear light, turned any way. Its patches must be about 10 pixels wide or more."""
    best, least, truth = None, 0.2, np.sqrt(reference_colours().clip(0))
    for middles, places in islice(_lattices(*_squares(picture)), MOST_GRIDS):
        terms = np.column_stack([np.ones(len(places)), places.real, places.imag])
        origin, across, down = np.linalg.lstsq(terms, middles)[0]
        # A chart holds nearly all of its group, which a tiled floor or woven cloth would not.
        enough = max(FEWEST_PATCHES, 0.6 * len(known := set(places)))
        for turn, x, y in product((1, 1j, -1, -1j), range(-6, 7), range(-6, 7)):
            if len(known.intersection(grid := turn * _GRID + complex(x, y))) >= enough:
                chart = Chart(origin + across * grid.real + down * grid.imag, abs(across))
                seen = np.sqrt(chart.colours(picture).clip(0))
                miss = np.linalg.norm(seen @ np.linalg.lstsq(seen, truth)[0] - truth) / np.linalg.norm(
                    truth - truth.mean()
                )
                best, least = (chart, float(miss)) if miss < least else (best, least)
    return best


def fit_chart(seen: Array, is_sound: Array) -> tuple[Array, float]:
    """From 24 × 3 linear colours: the matrix that restores them as the eye judges, and the mean ΔE2000."""
    from scipy.optimize import least_squares
    from skimage.color import deltaE_ciede2000

    if is_sound.sum() < 18:
        raise RtilabError("the ColorChecker is overexposed: shorten the exposure")

    def misses(matrix: Array) -> Array:
        return np.asarray(
            deltaE_ciede2000(REFERENCE_LAB[is_sound], as_lab(seen[is_sound] @ matrix.reshape(3, 3)))
        )

    start = np.linalg.lstsq(seen[is_sound], reference_colours()[is_sound])[0]
    matrix = least_squares(misses, start.ravel(), loss="soft_l1", f_scale=2, max_nfev=30).x
    if (left := float(misses(matrix).mean())) > WORST_FIT:
        raise RtilabError(f"the ColorChecker fits only to ΔE {left:.1f}: is it in glare or in shadow?")
    return matrix.reshape(3, 3), left
