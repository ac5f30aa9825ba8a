"""Kohonen's batch self-organising map, and a form of it whose input gains dimensions as it runs."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.nearest import nearest


def grid_for(units: int) -> tuple[int, int]:
    """The squarest grid with exactly this many units."""
    rows = max(side for side in range(1, int(units**0.5) + 1) if units % side == 0)
    return rows, units // rows


def _neighbourhood(grid: tuple[int, int], sigma: float) -> Array:
    down, across = (np.exp(-(np.subtract.outer(*[np.arange(n)] * 2) ** 2) / (2 * sigma**2)) for n in grid)
    return np.kron(down, across)


def batch_prototypes(
    features: Array, winners: Array, grid: tuple[int, int], sigma: float, masses: Array | None = None
) -> Array:
    """Each unit's mean of the D × P features, weighted by how near each pixel's winner is on the grid."""
    units = grid[0] * grid[1]
    pull = _neighbourhood(grid, sigma)
    weighted = features if masses is None else features * masses
    sums = np.stack([np.bincount(winners, feature, units) for feature in weighted], axis=1)
    weight = pull @ np.bincount(winners, masses, units)
    prototypes: Array = pull @ sums / np.maximum(weight, 1e-300)[:, None]
    prototypes[weight < 1e-300] = features.mean(axis=1)
    return prototypes


def _ranks(values: Array, bins: int) -> Array:
    ranks: Array = np.argsort(np.argsort(values, kind="stable")) * bins // len(values)
    return ranks


def _first_winners(features: Array, grid: tuple[int, int]) -> Array:
    """Lay the grid over the two main axes of the data, so that it starts unfolded and needs no seed."""
    centred = features - features.mean(axis=1, keepdims=True)
    axes = np.linalg.eigh(centred.astype(float) @ centred.T)[1].T[::-1]
    axes *= np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
    if len(features) == 1:
        return _ranks(centred[0], grid[0] * grid[1])
    winners: Array = _ranks(axes[1] @ centred, grid[0]) * grid[1] + _ranks(axes[0] @ centred, grid[1])
    return winners


class OnlineSom:
    """A batch SOM over a fixed sample of pixels whose features may change between updates.

    A new frame changes what the features are, so old prototypes mean nothing. What carries over is which
    unit held each pixel; the prototypes are rebuilt from that.
    """

    def __init__(self, grid: tuple[int, int], sigma: float) -> None:
        self.grid, self.sigma = grid, sigma
        self.prototypes = np.zeros((0, 0))
        self.winners: Array | None = None

    def update(self, features: Array, epochs: int = 2, masses: Array | None = None) -> Array:
        """Take the sample's D × P features as they are now, and their masses. Returns their units."""
        if self.winners is None:
            self.winners = _first_winners(features, self.grid)
        self.prototypes = batch_prototypes(features, self.winners, self.grid, self.sigma, masses)
        for _ in range(epochs):
            self.winners = nearest(features, self.prototypes)
            self.prototypes = batch_prototypes(features, self.winners, self.grid, self.sigma, masses)
        return self.winners

    def anneal(self, features: Array, masses: Array | None = None) -> Array:
        """Update with a neighbourhood that narrows, or that stays narrow if the map is already ordered."""
        for sigma in (1.5, 1.0, 0.6, 0.3, 0.2) if self.winners is None else (0.2,):
            self.sigma = sigma
            winners = self.update(features, 2, masses)
        return winners
