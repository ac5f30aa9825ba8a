"""The labelling kernel: each pixel's nearest prototype."""

from collections.abc import Callable

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.core.threads import row_bands, thread_map
from rtilab.stack.planes import Planes

# Pixels per tile: their features stay in the first-level cache while every prototype passes over them.
_TILE = 256


@kernel
def _nearest(features: Array, weights: Array, halves: Array, winners: Array) -> None:
    """Minimises |w|²/2 − w·x. The inner loops run along pixels, so they compile to SIMD."""
    (depth, count), padded = features.shape, weights.shape[1]
    tile = np.zeros((padded, _TILE), np.float32)
    score, best = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    better, winner = np.empty(_TILE, np.float32), np.zeros(_TILE, np.int32)
    for start in range(0, count, _TILE):
        size = min(_TILE, count - start)
        for d in range(depth):
            source, target = features[d, start : start + size], tile[d]
            for i in range(size):
                target[i] = source[i]
        best[:], winner[:] = np.inf, 0
        for unit in range(len(weights)):
            score[:] = halves[unit]
            for d in range(0, padded, 4):
                w0, w1, w2, w3 = (
                    weights[unit, d],
                    weights[unit, d + 1],
                    weights[unit, d + 2],
                    weights[unit, d + 3],
                )
                x0, x1, x2, x3 = tile[d], tile[d + 1], tile[d + 2], tile[d + 3]
                for i in range(_TILE):
                    score[i] -= w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]
            for i in range(_TILE):
                winner[i] = max(winner[i], np.int32(unit) if score[i] < best[i] else np.int32(0))
                better[i] = min(score[i], best[i])
            best, better = better, best
        out = winners[start : start + size]
        for i in range(size):
            out[i] = winner[i]


def nearest(features: Array, prototypes: Array) -> Array:
    """Index of the nearest of K × D prototypes, for features of shape D × anything."""
    winners = np.empty(features.shape[1:], np.uint16)
    flat = np.ascontiguousarray(features).reshape(len(features), -1)
    weights = np.zeros((len(prototypes), -(-len(flat) // 4) * 4), np.float32)
    weights[:, : len(flat)] = prototypes
    _nearest(flat, weights, (weights * weights).sum(axis=1) / 2, winners.reshape(-1))
    return winners


def load_kernel() -> None:
    """Numba's first call sets up its compiler, which takes a while even for cached code."""
    nearest(np.zeros((1, 1), np.uint8), np.zeros((1, 1)))


def label_tiles(planes: Planes, inside: Array, classify: Callable[[Array], Array]) -> Array:
    """Labels from 1 where `inside`. `classify` takes a block of stored values to indices from 0."""
    labels = np.zeros(planes.shape, np.uint8)

    def label_band(rows: slice) -> None:
        np.multiply(classify(planes.block(rows)).astype(np.uint8) + 1, inside[rows], out=labels[rows])

    thread_map(label_band, row_bands(*planes.shape, pixels=1 << 18), "Labelling")
    return labels
