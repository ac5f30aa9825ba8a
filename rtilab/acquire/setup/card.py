"""Each light's gain and fall-off, from frames of a flat matte card."""

from collections.abc import Sequence

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, some
from rtilab.stack.spheres.outline import Sphere

SAMPLES_A_SIDE = 100
CLIPPED, DARK = 0.97, 0.002
# Below this the card's slant, and any error in the elevation, would swamp the lamp's own brightness.
LOWEST_SINE = np.sin(np.radians(5))
ROUGHEST_CARD = 0.08


def measure_card(
    signals: Array, directions: Array, spheres: Sequence[Sphere], names: Sequence[str]
) -> tuple[Array, Array]:
    """Gains with a median of 1, and N × 5 fall-offs as `Lights` defines them, from N × H × W linear frames.

    Spheres, shadows and marks on the card are left out of the fit.
    """
    height, width = signals.shape[1:]
    step = 1 + max(height, width) // SAMPLES_A_SIDE
    ys, xs = np.mgrid[step // 2 : height : step, step // 2 : width : step].reshape(2, -1)
    is_card = np.ones(len(xs), bool)
    for sphere in spheres:
        is_card &= abs(xs + 1j * ys - sphere.centre) > 1.5 * sphere.radius
    if is_card.mean() < 0.3:
        raise RtilabError("the sphere hides most of the card: measure the card alone, with `sphere=False`")
    ys, xs = ys[is_card], xs[is_card]
    u, v = (2 * xs + 1 - width) / width, (height - 1 - 2 * ys) / width
    terms = np.column_stack([np.ones(len(u)), u, v, u * u, u * v, v * v])
    samples = signals[:, ys, xs].astype(float)
    for is_bad, problem in (
        ((samples >= CLIPPED).mean(1) > 0.2, "the card is overexposed in {}: shorten the exposure"),
        (
            (samples <= DARK).mean(1) > 0.5,
            "the card is dark in {}: check those LEDs, or lengthen the exposure",
        ),
    ):
        if is_bad.any():
            raise RtilabError(problem.format(some([names[i] for i in np.flatnonzero(is_bad).tolist()])))
    fits, roughness = map(np.array, zip(*(_fit(terms, frame) for frame in samples), strict=True))
    if np.median(roughness) > ROUGHEST_CARD:
        raise RtilabError(
            f"the frames vary by {np.median(roughness):.0%} from place to place, so they do not show a card: "
            "fill the frame with plain matte white or grey"
        )
    gains = np.exp(fits[:, 0]) / np.maximum(directions[:, 2], LOWEST_SINE)
    return gains / np.median(gains), fits[:, 1:]


def _fit(terms: Array, values: Array) -> tuple[Array, float]:
    """The coefficients of the logarithm, and the usual relative miss."""
    usable = (values > DARK) & (values < CLIPPED)
    terms, logs = terms[usable], np.log(values[usable])
    misses = abs(logs - np.median(logs))
    for _ in range(12):
        weights = (1 - (misses / (6 * np.median(misses) + 1e-4)) ** 2).clip(0) ** 2
        weighted = terms.T * weights
        fit = np.linalg.lstsq(weighted @ terms, weighted @ logs)[0]
        misses = abs(logs - terms @ fit)
    return fit, float(np.median(misses))
