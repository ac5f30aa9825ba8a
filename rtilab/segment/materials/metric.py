"""The directions in feature space that tell materials apart.

Neighbouring pixels nearly always share a material, so their differences show what relief and noise do to the
features. The useful directions are those that vary much more over the picture than between neighbours.
"""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.neighbours import (
    local_covariance,
    means_and_covariances,
    moments_by_key,
    thinned,
)

DEPTH = 10
# Differences in log light below this are not trusted, however quiet the camera.
LEAST_NOISE = 0.004


def leading_directions(total: Array, within: Array, centre: Array) -> tuple[Array, Array]:
    """A DEPTH × (D + 1) affine map under which `within` is the identity, and the variances of `total`."""
    whitener = np.linalg.inv(np.linalg.cholesky(within))
    variances, axes = np.linalg.eigh(whitener @ total @ whitener.T)
    rows = (axes.T @ whitener)[::-1][:DEPTH]
    rows *= np.where(rows.sum(axis=1, keepdims=True) < 0, -1, 1)
    projection, spread = np.zeros((DEPTH, len(centre) + 1), np.float32), np.ones(DEPTH)
    projection[: len(rows)] = np.column_stack([rows, -rows @ centre])
    spread[: len(rows)] = variances[::-1][:DEPTH]
    return projection, spread


def slow_directions(features: Array, inside: Array) -> tuple[Array, Array]:
    """The projection for D × H × W features, and how many times more each direction varies than locally."""
    flat, within = (
        features.reshape(len(features), -1),
        local_covariance(features, inside, (3, 7), LEAST_NOISE**2),
    )
    sample = flat[:, thinned(np.flatnonzero(inside), 20_000)].astype(float)
    return leading_directions(np.atleast_2d(np.cov(sample, bias=True)), within, sample.mean(axis=1))


def class_directions(features: Array, classes: Array) -> Array:
    """The projection that best separates the known classes of D × P features, each class counting alike."""
    moments = moments_by_key(features, classes, int(classes.max()) + 1)
    means, covariances = means_and_covariances(moments[moments[:, -1, -1] > 0])
    within = covariances.mean(axis=0) + LEAST_NOISE**2 * np.eye(len(features))
    # Once the means are accounted for, the directions in which classes differ in spread come next.
    unlike = (covariances - within) @ np.linalg.inv(within) @ (covariances - within)
    between = np.atleast_2d(np.cov(means.T, bias=True)) + 0.1 * unlike.mean(axis=0)
    return leading_directions(between, within, means.mean(axis=0))[0]


def project(projection: Array, features: Array) -> Array:
    """DEPTH × P coordinates of D × (any shape) features."""
    coordinates: Array = projection[:, :-1] @ features.reshape(len(features), -1)
    coordinates += projection[:, -1:]
    return coordinates
