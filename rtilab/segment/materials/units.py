"""Map units that each have a shape as well as a place, so that they can lie along a material's thin curve."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.segment.materials.logarithms import take_logarithms
from rtilab.segment.materials.metric import DEPTH
from rtilab.segment.materials.neighbours import means_and_covariances, moments_by_key

# Each unit is a Student t distribution: its heavy tails keep one glint from deciding a pixel.
FREEDOM = 5
POWER = (DEPTH + FREEDOM) / 2
LEAST_VARIANCE = 0.1
FEWEST_PIXELS = 2 * DEPTH
_TILE = 256


@kernel
def _score(
    coordinates: Array,
    whiteners: Array,
    scales: Array,
    classes: Array,
    costs: Array,
    winners: Array,
    misfits: Array,
) -> None:
    """A unit's cost is scale × (1 + distance² / FREEDOM), which orders units as their likelihoods do."""
    tile, cost = np.zeros((DEPTH, _TILE), np.float32), np.empty(_TILE, np.float32)
    x0, x1, x2, x3, x4 = tile[0], tile[1], tile[2], tile[3], tile[4]
    x5, x6, x7, x8, x9 = tile[5], tile[6], tile[7], tile[8], tile[9]
    best, least, scaled = (
        np.empty(_TILE, np.float32),
        np.empty(_TILE, np.float32),
        np.empty(_TILE, np.float32),
    )
    winner, class_bits = np.zeros(_TILE, np.int32), costs.view(np.int32)
    best_bits, least_bits = best.view(np.int32), least.view(np.int32)
    cost_bits, scaled_bits = cost.view(np.int32), scaled.view(np.int32)
    for start in range(0, coordinates.shape[1], _TILE):
        size = min(_TILE, coordinates.shape[1] - start)
        for d in range(DEPTH):
            source, target = coordinates[d, start : start + size], tile[d]
            for i in range(size):
                target[i] = source[i]
        best[:], least[:], winner[:] = np.inf, np.inf, 0
        for unit in range(len(scales)):
            cost[:] = 0
            # Written out for DEPTH = 10, so that the weights stay in registers. Whiteners are triangular.
            for row in range(DEPTH):
                w = whiteners[unit, row]
                w0, w1, w2, w3, w4, offset = w[0], w[1], w[2], w[3], w[4], w[DEPTH]
                w5, w6, w7, w8, w9 = w[5], w[6], w[7], w[8], w[9]
                if row < 5:
                    for i in range(_TILE):
                        axis = offset + w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i] + w4 * x4[i]
                        cost[i] += axis * axis
                else:
                    for i in range(_TILE):
                        axis = offset + w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i] + w4 * x4[i]
                        axis += w5 * x5[i] + w6 * x6[i] + w7 * x7[i] + w8 * x8[i] + w9 * x9[i]
                        cost[i] += axis * axis
            scale = scales[unit]
            for i in range(_TILE):
                scaled[i] = scale + scale / np.float32(FREEDOM) * cost[i]
            for i in range(_TILE):
                least_bits[i] = min(least_bits[i], cost_bits[i])
                winner[i] = max(winner[i], np.int32(unit) if scaled_bits[i] < best_bits[i] else np.int32(0))
                best_bits[i] = min(best_bits[i], scaled_bits[i])
            own = class_bits[classes[unit], start : start + size]
            for i in range(size):
                own[i] = min(own[i], scaled_bits[i])
        won, misfit = winners[start : start + size], misfits[start : start + size]
        for i in range(size):
            won[i], misfit[i] = winner[i], least[i]


@dataclass(frozen=True, eq=False)
class Scores:
    costs: Array
    winners: Array
    """Each pixel's likeliest unit."""
    misfits: Array
    """Squared distance to the nearest unit, in its own standard deviations."""

    def evidence(self) -> Array:
        """K × P log-likelihoods of the classes, less a constant."""
        likelihoods = self.costs.copy()
        take_logarithms(likelihoods.reshape(-1), 0.0)
        likelihoods *= np.float32(-POWER)
        return likelihoods


@dataclass(frozen=True, eq=False)
class Units:
    whiteners: Array
    """U × DEPTH × (DEPTH + 1): affine maps under which each unit is a unit sphere at the origin."""
    scales: Array
    classes: Array
    """Each unit's class, from 0."""

    @classmethod
    def fit(cls, coordinates: Array, owners: Array, classes: Array) -> "Units":
        """From the pixels that each unit owns. Those with too few go, except a class's last."""
        moments = moments_by_key(coordinates, owners, len(classes))
        sizes = moments[:, -1, -1]
        largest = np.array([sizes[classes == each].max() for each in classes])
        kept = sizes >= np.clip(largest, 1, FEWEST_PIXELS)
        means, covariances = means_and_covariances(moments[kept])
        roots = np.linalg.cholesky(
            covariances + (LEAST_VARIANCE + 2 / sizes[kept, None, None]) * np.eye(DEPTH)
        )
        inverses = np.linalg.inv(roots)
        whiteners = np.concatenate([inverses, -inverses @ means[..., None]], axis=2)
        log_weights = np.log(sizes[kept]) - np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        scales = np.exp((log_weights.max() - log_weights) / POWER)
        return cls(whiteners.astype(np.float32), scales.astype(np.float32), classes[kept].astype(np.intp))

    def __len__(self) -> int:
        return len(self.scales)

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1

    def regrouped(self, classes: Array) -> "Units":
        """With new classes; units whose class is negative are dropped."""
        kept = classes >= 0
        return Units(self.whiteners[kept], self.scales[kept], classes[kept].astype(np.intp))

    def score(self, coordinates: Array) -> Scores:
        count = coordinates.shape[1]
        costs = np.full((self.class_count, count), 1e30, np.float32)
        scores = Scores(costs, np.empty(count, np.int32), np.empty(count, np.float32))
        flat = np.ascontiguousarray(coordinates, np.float32)
        _score(flat, self.whiteners, self.scales, self.classes, costs, scores.winners, scores.misfits)
        return scores


def shape_units(coordinates: Array, owners: Array, rounds: int) -> tuple[Units, Array]:
    """Let units take the shape of their pixels and compete again. Returns them and each pixel's owner."""
    for _ in range(rounds):
        units = Units.fit(coordinates, owners, np.zeros(int(owners.max()) + 1, np.intp))
        owners = units.score(coordinates).winners
    return units, owners
