"""The areal Gaussian filter of ISO 16610-61."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError

FILTERS = ("low-pass", "band-pass", "high-pass")
BAND = (0.6, 1.4)
"""A band-pass keeps the wavelengths between these multiples of its cut-off."""


def check_cutoff(name: str, cutoff: float | None, shape: ArrayLike, spacing: tuple[float, float]) -> None:
    """Refuse a cut-off in µm that is no wavelength of a map of this shape: its unit is likely wrong."""
    shortest, longest = 2 * min(spacing), 2 * np.multiply(shape, spacing[::-1]).max()
    if cutoff and not shortest <= cutoff <= longest:
        raise RtilabError(
            f"`{name}` is {cutoff:g} µm, but the map holds only waves of {shortest:.4g} to {longest:.4g} µm; "
            "cut-offs are in µm, so 0.8 mm is 800"
        )


class GaussianFilter:
    """Filters one map at any number of cut-offs, in the map's own precision.

    Borders are reflected. Beside a hole, the weights of the measured points are scaled to sum to one.
    The cosine transform makes the cost independent of the cut-off, and the transmission exact even
    for a cut-off of a few pixels.
    """

    def __init__(self, heights: Array, spacing: tuple[float, float]) -> None:
        self._heights, self._spacing = heights, spacing
        holes = np.isnan(heights)
        self._spectrum = fft.dctn(np.where(holes, 0, heights))
        self._weights = fft.dctn((~holes).astype(heights.dtype)) if holes.any() else None
        self._blank = heights * 0

    def _transmission(self, cutoff: float) -> Array:
        """Of each cosine, as far as any passes: a wave of length λ keeps 2^−(cutoff/λ)²."""
        gains = []
        for count, step in zip(self._heights.shape, self._spacing[::-1], strict=True):
            gain = np.exp2(-np.square(cutoff * np.arange(count) / (2 * count * step)))
            gains.append(gain[gain > np.finfo(self._heights.dtype).eps / 8].astype(self._heights.dtype))
        return np.outer(gains[0], gains[1])

    def _passed(self, spectrum: Array, gain: Array) -> Array:
        rows, columns = self._heights.shape
        passed = spectrum[: gain.shape[0], : gain.shape[1]] * gain
        return fft.idct(fft.idct(passed, n=rows, axis=0, overwrite_x=True), n=columns, overwrite_x=True)

    def low_pass(self, cutoff: float) -> Array:
        gain = self._transmission(cutoff)
        smooth = self._passed(self._spectrum, gain)
        if self._weights is not None:
            smooth /= self._passed(self._weights, gain) + self._blank
        return smooth

    def high_pass(self, cutoff: float) -> Array:
        return np.subtract(self._heights, self.low_pass(cutoff))

    def band_pass(self, shortest: float, longest: float) -> Array:
        if self._weights is not None:
            return np.subtract(self.low_pass(shortest), self.low_pass(longest))
        gain, removed = self._transmission(shortest), self._transmission(longest)
        gain[: removed.shape[0], : removed.shape[1]] -= removed
        return self._passed(self._spectrum, gain)

    def decompose(self, cutoffs: Iterable[float]) -> Iterator[Array]:
        """For each cut-off in turn, the map through each of `FILTERS`."""
        for cutoff in cutoffs:
            yield (smooth := self.low_pass(cutoff))
            yield self.band_pass(BAND[0] * cutoff, BAND[1] * cutoff)
            yield self._heights - smooth
