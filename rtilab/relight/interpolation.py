"""Predict the frame at any light as a weighted sum of the captured frames.

The weights are those of Gaussian-process regression over light direction. How smooth the object's response
is, and how it brightens with elevation, is learnt by predicting each frame from the others.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.lights import angles

# A kernel whose log error is this much higher counts 1/e as much as the best.
_TOLERANCE = 0.03
_KERNELS_KEPT = 12
_LIKELIHOOD_SHARE = 0.25
_MOST_LIGHTS_COMPARED = 200
# Even at the horizon a lamp lights something.
_FLOOR = 0.05


class _Kernel(NamedTuple):
    is_smooth: bool
    """Matérn 3/2, or else 1/2, which follows highlights and shadow edges better."""
    reach: float
    noise: float
    stretch: float
    """How much more a step in height counts than one sideways."""
    rise: float
    """Brightness goes as the light's height to this power; a half is a flat matte surface in sRGB."""

    def between(self, these: Array, those: Array) -> Array:
        a, b = (lights * [1, 1, self.stretch] / self.reach for lights in (these, those))
        distance = np.sqrt(np.maximum((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T, 0))
        local = np.exp(-distance) * (1 + distance * self.is_smooth)
        # The pixel's own level and slope, which hold far from any lamp.
        trend = 10 + 3 * these[:, :2] @ those[:, :2].T
        return np.asarray((local + trend) * np.outer(self._level(these), self._level(those)))

    def _level(self, lights: Array) -> Array:
        return np.asarray((np.maximum(lights[:, 2], 0) + _FLOOR) ** self.rise)

    def precision(self, lamps: Array) -> Array:
        return np.linalg.inv(self.between(lamps, lamps) + np.diag(self.noise * self._level(lamps) ** 2))

    def surprise(self, lamps: Array, products: Array) -> float:
        """How badly the kernel predicts the frames, as a mean log squared error."""
        precision = self.precision(lamps)
        residuals = precision / np.diag(precision)[:, None]
        left_out = np.log(((residuals @ products) * residuals).sum(1)).mean()
        # A frame left out keeps its neighbours in the ring; the likelihood also tests steps between rings.
        likelihood = np.log((precision * products).sum()) - np.linalg.slogdet(precision)[1] / len(lamps)
        return float((1 - _LIKELIHOOD_SHARE) * left_out + _LIKELIHOOD_SHARE * likelihood)


_MATTE = 0.5
_SHAPES = [
    (False, 1.2, 0.001),
    (False, 1.2, 0.05),
    (True, 0.3, 0.003),
    (True, 0.6, 0.001),
    (True, 1.2, 0.0003),
    (True, 1.2, 0.003),
]
_KERNELS = [
    _Kernel(*shape, stretch, rise)
    for shape, stretch, rise in product(_SHAPES, (0.6, 1, 1.5, 2.2), (_MATTE, 0.9, 0))
]


def frame_weights(lamps: Array, sample: Array, lights: Array) -> Array:
    """L × N weights that give the frame at each of `lights`.

    `lamps` are the N captured directions, and `sample` holds N × S values of some pixels, 0 to 255.
    """
    compared = np.random.default_rng(0).permutation(len(lamps))[:_MOST_LIGHTS_COMPARED]
    values = sample[compared].astype(float)
    # Rounding to 8 bits adds this much noise to any frame.
    products = values @ values.T / values.shape[1] + np.eye(len(values)) / 12
    kernels = [kernel for kernel in _KERNELS if kernel.rise == _MATTE] if is_one_ring(lamps) else _KERNELS
    errors = np.array([kernel.surprise(lamps[compared], products) for kernel in kernels])
    best = np.argsort(errors, kind="stable")[:_KERNELS_KEPT]
    votes = np.exp((errors.min() - errors[best]) / _TOLERANCE)
    weights = np.zeros((len(lights), len(lamps)))
    for index, vote in zip(best, votes / votes.sum(), strict=True):
        weights += vote * kernels[index].between(lights, lamps) @ kernels[index].precision(lamps)
    return weights


def is_one_ring(lamps: Array) -> bool:
    """Whether the lamps leave the change with elevation unmeasured."""
    return bool(np.ptp(angles(lamps)[1]) < 8)
