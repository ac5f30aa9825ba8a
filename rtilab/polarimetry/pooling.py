"""Average a noisy pixel with those of its eight neighbours that differ from it by noise alone."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.polarimetry.features import NEAR_ZERO_ELEMENTS

LEAST_NOISE = 0.007
"""As a share of M00. With less, averaging loses more detail than it gains."""
_LINEAR_ELEMENTS = [1, 2, 4, 5, 8, 10]
_MOST_F_RATIO = 2.5


def pooled(usable: Array, matrices: Array) -> Array:
    """`matrices` are the N × wavelengths × 16 of the pixels that are true in `usable`. Scales may change."""
    some = matrices[::16]
    if (
        not len(some)
        or np.percentile(_mean_square(some[..., NEAR_ZERO_ELEMENTS] / some[..., :1]), 95) < LEAST_NOISE**2
    ):
        return matrices
    image = np.zeros((len(usable) + 2, usable.shape[1] + 2, *matrices.shape[1:]), np.float32)
    image[1:-1, 1:-1][usable] = matrices / matrices[..., :1].mean(1, keepdims=True)
    # Scaled so that noise weighs the same in every column.
    signal = np.dstack([image[..., 0], image[..., _LINEAR_ELEMENTS].sum(2) / np.sqrt(matrices.shape[1])])
    near_zero, is_lit = image[..., NEAR_ZERO_ELEMENTS], np.pad(usable, 1)
    total, height, width = image.copy(), *is_lit.shape
    for down, right in ((0, 1), (1, -1), (1, 0), (1, 1)):
        here = np.s_[: height - 1, 1 : width - 1]
        there = np.s_[down : height - 1 + down, 1 + right : width - 1 + right]
        noise, apart = (
            _mean_square(near_zero[here] - near_zero[there]),
            np.square(signal[here] - signal[there]),
        )
        is_alike = (noise > 2 * LEAST_NOISE**2) & (apart.mean(-1) < _MOST_F_RATIO * noise)
        weight = (is_alike & is_lit[here] & is_lit[there])[..., None, None]
        total[here] += weight * image[there]
        total[there] += weight * image[here]
    return np.asarray(total[1:-1, 1:-1][usable])


def _mean_square(values: Array) -> Array:
    return np.asarray(np.einsum("...ij,...ij->...", values, values) / (values.shape[-2] * values.shape[-1]))
