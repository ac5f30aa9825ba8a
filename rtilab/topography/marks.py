"""Recognise the very same pattern on two specimens, as one die, mould or tool face leaves it.

The fine speckle of a map's amplitude spectrum is a fingerprint of its pattern. It does not change when the
pattern shifts, and in polar coordinates it merely slides along the angle when the pattern turns.
"""

import numpy as np
from scipy import fft, ndimage

from rtilab.core.arrays import Array
from rtilab.topography.spatial import along_rays

ANGLES = 180
WAVES = np.arange(8, 48)
"""The frequencies compared, in waves across the window."""
_LEAST_SIDE = 140
# Chance agreement grows as the measured area shrinks, so it is judged for each pair and taken off.
_CHANCE_IN_MEDIANS = 8
_CERTAIN = 0.2
"""This much correlation beyond chance leaves no doubt."""
_MATCH = 0.25
"""The similarity from which two maps count as showing one pattern."""


def fingerprint(heights: Array, side: int) -> Array:
    """Angles × waves with unit norm, from the central `side` × `side` pixels."""
    top, left = (max(0, (length - side) // 2) for length in heights.shape)
    window, block = heights[top : top + side, left : left + side], max(1, side // _LEAST_SIDE)
    rows, columns = (length // block for length in window.shape)
    small = window[: rows * block, : columns * block].reshape(rows, block, columns, block).mean((1, 3))
    # Curvature, faded out towards the outline, lets little of that outline into the spectrum.
    curvature = ndimage.laplace(small, mode="constant", cval=np.nan)
    inside = ndimage.gaussian_filter(np.isfinite(curvature).astype(np.float32), 2.5, mode="constant")
    curvature = np.nan_to_num(curvature) * np.square(np.maximum(2 * inside - 1, 0))
    padded = fft.next_fast_len(2 * side // block, real=True)
    amplitudes = np.abs(fft.rfft2(curvature, (padded, padded)))
    angles = np.radians(np.arange(ANGLES) * 180 / ANGLES - 90)
    polar = along_rays(amplitudes, angles, np.minimum(WAVES * block / side, 0.5) * padded, (1, 1))
    speckle = polar / (ndimage.gaussian_filter(polar, (4, 4), mode=("wrap", "reflect")) + 1e-20)
    speckle -= speckle.mean(0)
    # A lay is a ridge along the radius, which any two ground surfaces share.
    speckle -= ndimage.gaussian_filter1d(speckle, 3)
    return (speckle / (np.linalg.norm(speckle) + 1e-20)).astype(np.float32)  # type: ignore[no-any-return]


def similarity(prints: Array) -> Array:
    """For each pair of fingerprints, how far their correlation at the best turn exceeds chance: 0 to 1."""
    spectra, rows = fft.rfft(prints, axis=1), []
    others = np.ascontiguousarray(spectra.conj().transpose(1, 2, 0))
    for some in np.array_split(spectra, 1 + len(spectra) // 16):
        by_turn = fft.irfft((some.transpose(1, 0, 2) @ others).transpose(1, 2, 0), ANGLES)
        rows.append(by_turn.max(2) - _CHANCE_IN_MEDIANS * np.sort(np.abs(by_turn))[..., ANGLES // 2])
    return np.asarray(np.concatenate(rows) / _CERTAIN).clip(0, 1)


def marked_classes(alike: Array, labels: Array, specimens: Array) -> Array:
    """For each class, whether most of its maps match another specimen of it. `alike` is their similarity."""
    has_twin = ((alike > _MATCH) & (labels[:, None] == labels) & (specimens[:, None] != specimens)).any(1)
    return np.asarray(2 * np.bincount(labels, has_twin) > np.bincount(labels))


def lacks_marks(alike: Array, labels: Array, train: Array, test: Array, answers: Array) -> Array:
    """Which test maps were given a class that is known by its marks, without showing those marks."""
    is_marked = marked_classes(alike[np.ix_(train, train)], labels[train], train)
    matches = (alike[np.ix_(test, train)] > _MATCH) & (answers[:, None] == labels[train])
    return np.asarray(is_marked[answers] & ~matches.any(1))
