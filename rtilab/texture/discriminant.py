"""One Gaussian for each training sample, and a vote among neighbouring cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands
from rtilab.texture.gabor import FEATURES, blur

# The share of each covariance that is the mean of them all.
_POOLING = {"quadratic": 0.2, "linear": 1.0}
_RIDGE = 3e-4
# Features overlap, so the Gaussians are surer than they should be.
_TEMPERATURE = 1.5
_VOTE_CELLS = 2.0


@dataclass(frozen=True, eq=False)
class Gaussian:
    label: int
    mean: Array
    covariance: Array
    weight: float = 1.0
    """Beside the others of its class."""

    @classmethod
    def of(cls, label: int, maps: Sequence[Array]) -> "Gaussian":
        """From the feature maps of one or more pictures of a sample."""
        cells = np.concatenate([each.reshape(FEATURES, -1) for each in maps], axis=1)
        return cls(label, cells.mean(axis=1, dtype=float), np.cov(cells))


class Discriminant:
    """Every class is equally likely beforehand, however many Gaussians it has."""

    def __init__(self, gaussians: Sequence[Gaussian], kind: str) -> None:
        labels = np.array([each.label for each in gaussians])
        weights = np.array([each.weight for each in gaussians])
        own = np.array([each.covariance for each in gaussians])
        covariances = own + _POOLING[kind] * (np.average(own, 0, weights) - own) + _RIDGE * np.eye(FEATURES)
        whitening = np.linalg.inv(np.linalg.cholesky(covariances))
        means = np.array([each.mean for each in gaussians])
        self._whitening = whitening.reshape(-1, FEATURES).astype(np.float32)
        self._centres = (whitening @ means[..., None]).reshape(-1, 1).astype(np.float32)
        offsets = np.linalg.slogdet(covariances)[1] / 2 + np.log(
            np.bincount(labels, weights)[labels] / weights
        )
        self._offsets = offsets[:, None].astype(np.float32)
        self._members = (np.arange(labels.max() + 1)[:, None] == labels).astype(np.float32)

    def log_likelihoods(self, cells: Array) -> Array:
        """Gaussians × cells, of FEATURES × cells."""
        whitened = self._whitening @ cells
        whitened -= self._centres
        whitened = whitened.reshape(len(self._offsets), FEATURES, -1)
        return np.asarray(np.float32(-0.5) * np.einsum("gfc,gfc->gc", whitened, whitened) - self._offsets)

    def votes(self, features: Array) -> Array:
        """Classes × rows × columns: each class's probability, averaged over the cells around."""
        cells = features.reshape(FEATURES, -1)
        shares = np.empty((len(self._members), cells.shape[1]), np.float32)
        for part in row_bands(cells.shape[1], len(self._whitening), 1 << 18):
            scores = self.log_likelihoods(cells[:, part])
            # The floor keeps clear of subnormal numbers, which are slow.
            odds = self._members @ np.exp(np.maximum((scores - scores.max(axis=0)) / _TEMPERATURE, -30))
            shares[:, part] = odds / odds.sum(axis=0)
        return blur(shares.reshape(-1, *features.shape[1:]), _VOTE_CELLS)

    def predict(self, features: Array) -> Array:
        """The index of each cell's class."""
        return np.asarray(self.votes(features).argmax(axis=0))
