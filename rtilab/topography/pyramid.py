"""Statistics of slope and curvature at every scale: the features of the default classifier.

Three things keep the outline of the measured area from showing in them. They are taken only where the whole
stencil was measured. They are of band-passed maps, on which the fitted form has no effect. And all maps
give about as many places, so that none is noisier for being smaller.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rtilab.core.arrays import Array
from rtilab.topography.holes import binomial, inpainted

LEVELS = 14
STATISTICS = 21
"""For each half octave, of which the last `DIRECTED` turn with the specimen."""
DIRECTED = 4
LEAST_PLACES = 30
_QUANTILES = np.array([0.02, 0.15, 0.5, 0.85, 0.98])


def _levels(heights: Array) -> Iterator[Array]:
    """Band-passed maps, two to an octave. A hole stops counting once its weight falls below 1%."""
    whole = inpainted(heights)
    total, share = np.nan_to_num(whole), (~np.isnan(whole)).astype(np.float32)
    for level in range(LEVELS):
        # Inpainted points lack the finest detail, so the first octave does without them.
        if level > 1:
            heights = total / np.where(share > 0.99, share, np.nan)
        smoother = binomial(heights)
        yield heights[1:-1, 1:-1] - smoother
        step = 1 + level % 2
        heights, total, share = smoother, binomial(total)[::step, ::step], binomial(share)[::step, ::step]


def count_places(heights: Array) -> list[int]:
    """At each level, in how many places the statistics can be taken."""
    return [int(np.count_nonzero(~np.isnan(binomial(level)))) for level in _levels(heights)]


def _statistics(z: Array, most_places: int, floor: float) -> Array:
    centre, east, west, north, south = z[1:-1, 1:-1], z[1:-1, 2:], z[1:-1, :-2], z[:-2, 1:-1], z[2:, 1:-1]
    ne, nw, se, sw = z[:-2, 2:], z[:-2, :-2], z[2:, 2:], z[2:, :-2]
    # These weights give nearly the same response in every direction.
    curvature = (4 * (east + west + north + south) + ne + nw + se + sw - 20 * centre) / 6
    known = ~np.isnan(curvature)
    places = np.flatnonzero(known)
    if min(len(places), most_places) < LEAST_PLACES:
        return np.full(STATISTICS - 1, np.nan)
    if (spare := len(places) - most_places) > 0:
        known.flat[: places[spare // 2]] = known.flat[places[spare // 2 + most_places - 1] + 1 :] = False
    gx = (4 * (east - west) + ne - nw + se - sw)[known] / 12
    gy = (4 * (north - south) + ne - se + nw - sw)[known] / 12
    saddle = np.square(east + west - north - south)[known] + np.square(ne + sw - nw - se)[known] / 4
    curvature = curvature[known]
    squared, bend = gx * gx + gy * gy + floor**2, np.abs(curvature) + floor
    slope = np.sqrt(squared)
    mean_slope, mean_bend = slope.mean(), bend.mean()
    cos2, sin2 = (gx * gx - gy * gy) / squared, 2 * gx * gy / squared
    cos4, sin4 = cos2 * cos2 - sin2 * sin2, 2 * cos2 * sin2
    lay = np.array([np.mean(each * slope) for each in (cos2, sin2, cos4, sin4)]) / mean_slope
    shape = np.sqrt(saddle + curvature * curvature) + floor
    log_slope, log_shape = np.log(slope / mean_slope + 0.05), np.log(shape / shape.mean() + 0.05)
    rough = log_shape - log_shape.mean()
    spread = np.sort(curvature)[(_QUANTILES * len(curvature)).astype(int)] / mean_bend
    return np.array([
        np.log(mean_slope), np.log(mean_bend / mean_slope),
        *np.arcsinh(spread),
        np.log(squared.mean() / mean_slope**2), log_slope.mean(), log_shape.mean(),
        np.mean(bend / shape), np.mean(rough * log_slope),
        np.mean(log_slope * curvature) / mean_bend, np.mean(rough * curvature) / mean_bend,
        np.hypot(*lay[:2]), np.hypot(*lay[2:]), *lay,
    ])  # fmt: skip


def pyramid_statistics(heights: Array, places: Sequence[int]) -> Array:
    """Half octaves × `STATISTICS`; NaN at the scales for which too little was measured."""
    floor = 1e-5 * float(np.nanstd(heights)) + 1e-12
    table = np.array([_statistics(z, most, floor) for z, most in zip(_levels(heights), places, strict=True)])
    # How the slope changes from scale to scale is the spectrum's shape, free of the amplitude.
    return np.column_stack([np.diff(table[:, 0], prepend=table[0, 0]), table])


def known_levels(tables: Array) -> Array:
    """Which levels every one of these maps has."""
    return np.asarray(np.isfinite(tables[..., 1]).reshape(-1, LEVELS).all(0))
