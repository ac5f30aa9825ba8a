"""How far away the lamps are, judged from the frames themselves.

Taking near lamps for distant ones bends a flat object into a dome. It also leaves a pattern in each signal
that no normal explains, so the true distance is the one at which the pixels fit best.
"""

from dataclasses import replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.shape.solver import solve
from rtilab.stack.illumination import Illumination
from rtilab.stack.planes import Planes

NEARNESS = np.array([0, 0.06, 0.12, 0.18, 0.25, 0.33, 0.42, 0.55, 0.7, 0.85, 1.05])
"""Frame widths over distance, to try."""
CONVINCING = 0.87
"""The misfit must fall to this share."""
FEWEST_LIGHTS = 8


def with_distances(known: Illumination, planes: Planes) -> Illumination:
    """`known`, with the lamps brought near if it has no distances and the frames clearly show one.

    The evidence comes from all over the frame, so that every region gets the same distance.
    """
    count = len(planes.indices)
    if known.distances is not None or count < FEWEST_LIGHTS:
        return known
    distance = _estimate_distance(*planes.grid(), known)
    return replace(known, distances=np.full(count, distance)) if distance else known


def _estimate_distance(signals: Array, ys: Array, xs: Array, distant: Illumination) -> float | None:
    """In frame widths, from N × P linear values. None without clear evidence."""
    count = len(signals)
    # A lobe's width can absorb the pattern, so metal is no witness.
    is_matte = solve(signals, *distant.at(ys, xs)).albedo > 0.7 * signals.mean(axis=0, dtype=float)
    if is_matte.mean() < 0.15:
        return None
    signals, ys, xs = signals[:, is_matte], ys[is_matte], xs[is_matte]
    trials = [replace(distant, distances=np.full(count, 1 / each) if each else None) for each in NEARNESS]
    fits = [solve(signals, *trial.at(ys, xs)) for trial in trials]
    scores = [np.log(np.hypot(fit.misfit, 0.01)).mean() for fit in fits]
    best = int(np.argmin(scores))
    if best == len(scores) - 1 or scores[best] - scores[0] > np.log(CONVINCING):
        return None
    # A glossy object that really is domed can feign the gain, but it stays domed.
    (before, _), (after, relief) = (_bulge(fits[each].normals, ys, xs) for each in (0, best))
    if abs(after) > 0.55 * max(before, relief):
        return None
    curve, slope, _ = np.polyfit(NEARNESS[best - 1 : best + 2], scores[best - 1 : best + 2], 2)
    return float(-2 * curve / slope)


def _bulge(normals: Array, ys: Array, xs: Array) -> tuple[float, float]:
    """How much the normals lean away from the middle, and how much they lean in all."""
    outwards = np.column_stack([xs - xs.mean(), ys.mean() - ys])
    leans = normals[:, :2] - normals[:, :2].mean(axis=0)
    return float(np.vdot(leans, outwards) / (np.linalg.norm(outwards) + 1e-9)), float(np.linalg.norm(leans))
