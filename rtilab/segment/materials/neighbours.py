"""Statistics of pixels and of their neighbours."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel


def pixel_pairs(inside: Array, offsets: tuple[int, ...], most: int) -> tuple[Array, Array]:
    """Flat indices of up to about `most` pairs that lie an offset apart, across or down."""
    width = inside.shape[1]
    heres, theres = [], []
    for offset in offsets:
        for step, near, far in (
            (offset, np.s_[:, :-offset], np.s_[:, offset:]),
            (offset * width, np.s_[:-offset], np.s_[offset:]),
        ):
            both = np.zeros_like(inside)
            both[near] = inside[near] & inside[far]
            heres.append(thinned(np.flatnonzero(both), most // (2 * len(offsets))))
            theres.append(heres[-1] + step)
    return np.concatenate(heres), np.concatenate(theres)


def contact_counts(units: Array, count: int, here: Array, there: Array) -> Array:
    """For each two of `count` units, how many of these pixel pairs join them, in either order."""
    keys = units.ravel()[here] * count + units.ravel()[there]
    forth = np.bincount(keys, minlength=count**2).reshape(count, count)
    return np.asarray(forth + forth.T)


def local_covariance(features: Array, inside: Array, offsets: tuple[int, ...], least: float) -> Array:
    """How D × H × W features vary within a material, from pixels `offsets` apart. `least` is added."""
    flat, depth = features.reshape(len(features), -1), len(features)
    here, there = pixel_pairs(inside, offsets, 24_000)
    steps, weights = flat[:, there] - flat[:, here], np.ones(len(here), np.float32)
    for _ in range(3):
        within: Array = (steps * weights) @ steps.T / (2 * weights.sum() + 1e-9) + least * np.eye(depth)
        # Pairs that straddle a border are outliers.
        sizes = (np.linalg.inv(within).astype(np.float32) @ steps * steps).sum(axis=0) / 2
        weights = np.minimum(1, 2 * depth / (sizes + 1e-9))
    return within


def thinned(indices: Array, most: int) -> Array:
    """At most `most`, spread evenly but off any regular grid, which could fall in step with ridges."""
    if len(indices) <= most:
        return indices
    places = np.arange(most)
    return indices[((places + places**2 * 0.6180339887 % 1) * (len(indices) / most)).astype(np.intp)]


def classes_meet(labels: Array) -> Array:
    """Where two different labels above 0 lie within two pixels."""

    def highest(values: Array) -> Array:
        padded = np.pad(values, 2)
        rows = np.maximum.reduce([padded[shift : shift + len(values)] for shift in range(5)])
        window: Array = np.maximum.reduce([rows[:, shift : shift + values.shape[1]] for shift in range(5)])
        return window

    # Negating unsigned labels reverses their order and keeps 0 at 0.
    meet: Array = highest(labels) != -highest(-labels)
    return meet


@kernel
def _add_moments(vectors: Array, keys: Array, moments: Array) -> None:
    depth = vectors.shape[1]
    for pixel in range(len(keys)):
        vector, moment = vectors[pixel], moments[keys[pixel]]
        for i in range(depth):
            row, value = moment[i], np.float64(vector[i])
            for j in range(depth):
                row[j] += value * vector[j]


def moments_by_key(vectors: Array, keys: Array, count: int, masses: Array | None = None) -> Array:
    """For each key, the sum of v vᵀ over its D × P vectors with a 1 appended: squares, sums and count."""
    extended = np.ones((vectors.shape[1], len(vectors) + 1), np.float32)
    extended[:, :-1] = vectors.T
    if masses is not None:
        extended *= np.sqrt(masses)[:, None]
    moments = np.zeros((count, len(vectors) + 1, len(vectors) + 1))
    _add_moments(extended, keys.astype(np.intp), moments)
    return moments


def means_and_covariances(moments: Array) -> tuple[Array, Array]:
    scaled = moments / np.maximum(moments[..., -1:, -1:], 1e-9)
    means = scaled[..., :-1, -1]
    return means, scaled[..., :-1, :-1] - means[..., :, None] * means[..., None, :]


def squared_length(vectors: Array, covariances: Array) -> Array:
    """Mahalanobis, of each vector under its own covariance."""
    lengths: Array = (np.linalg.solve(covariances, vectors[..., None])[..., 0] * vectors).sum(axis=-1)
    return lengths
