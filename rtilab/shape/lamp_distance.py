"""How far away the lamps are, judged from the frames themselves.

Taking near lamps for distant ones bends a flat object into a dome. It also leaves a pattern in each signal
that no normal explains, so the true distance is the one at which the pixels fit best.
"""

from dataclasses import replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.shape.solver import solve
from rtilab.stack.illumination import Illumination

SAMPLES_A_SIDE = 40
NEARNESS = np.array([0, 0.06, 0.12, 0.18, 0.25, 0.33, 0.42, 0.55, 0.7, 0.9, 1.15])
"""Frame widths over distance, to try."""
CONVINCING = 0.86
"""The misfit must fall to this share. Gloss and curved objects can feign a smaller gain."""
FEWEST_LIGHTS = 8


def sample_places(width: int, height: int) -> tuple[Array, Array]:
    """Rows and columns of a grid over the whole frame."""
    steps = (np.arange(SAMPLES_A_SIDE) + 0.5) / SAMPLES_A_SIDE
    ys, xs = np.meshgrid((steps * height).astype(int), (steps * width).astype(int), indexing="ij")
    return ys.ravel(), xs.ravel()


def estimate_distance(signals: Array, distant: Illumination) -> float | None:
    """In frame widths, from N × P linear values at `sample_places`. None without clear evidence."""
    count = len(signals)
    if count < FEWEST_LIGHTS:
        return None
    places = sample_places(distant.width, distant.height)

    def log_misfit(nearness: float) -> float:
        lit = replace(distant, distances=np.full(count, 1 / nearness) if nearness else None)
        return float(np.log(solve(signals, *lit.at(*places)).misfit).mean())

    scores = np.array([log_misfit(nearness) for nearness in NEARNESS])
    best = int(scores.argmin())
    if not 0 < best < len(scores) - 1 or scores[best] - scores[0] > np.log(CONVINCING):
        return None
    curve, slope, _ = np.polyfit(NEARNESS[best - 1 : best + 2], scores[best - 1 : best + 2], 2)
    return float(-2 * curve / slope)
