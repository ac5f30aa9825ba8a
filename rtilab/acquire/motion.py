"""Tell whether the picture has slid since the earlier frames, although the light differs in each."""

import numpy as np
from scipy import fft

from rtilab.core.arrays import Array

# In pixels of the reduced picture. Good hand-held stacks wobble by half of this.
SMALLEST_SHIFT = 4
PEAK_RADIUS = 3


def edge_spectrum(picture: Array) -> Array:
    """Of the edges' orientations. Doubling the angle ignores which side of an edge is the lit one."""
    level = np.log(np.maximum(picture, 0) + np.float32(0.05 * abs(picture.mean()) + 1e-5))
    slope = (level[1:-1, 2:] - level[1:-1, :-2]) + np.complex64(1j) * (level[2:, 1:-1] - level[:-2, 1:-1])
    strength = slope.real**2 + slope.imag**2
    edges = slope * slope / (strength + strength.mean() + np.float32(1e-9))
    spectrum = fft.fft2(edges - edges.mean(), [fft.next_fast_len(side) for side in edges.shape])
    # Whitening keeps broad shadows from outweighing the fine detail that stays put.
    return np.asarray(spectrum / np.sqrt(abs(spectrum) + np.float32(1e-9)))


class Stillness:
    """Where the edges were in the frames so far."""

    def __init__(self) -> None:
        self._total: Array | None = None
        self._count = 0
        self._found: tuple[int, int] | None = None

    def add(self, spectrum: Array) -> None:
        if self._total is None or self._total.shape != spectrum.shape:
            self._total, self._count = np.zeros_like(spectrum), 0
        self._total += spectrum
        self._count += 1

    def shift(self, spectrum: Array) -> tuple[int, int] | None:
        """Pixels right and down; None unless a shift is beyond doubt."""
        if self._total is None or self._total.shape != spectrum.shape:
            return None
        match = fft.ifft2(spectrum * self._total.conj()).real
        (height, width), (y, x) = match.shape, np.unravel_index(match.argmax(), match.shape)
        shift = int((x + width // 2) % width - width // 2), int((y + height // 2) % height - height // 2)
        if max(map(abs, shift)) < SMALLEST_SHIFT:
            return None
        best, around = match[y, x], np.arange(-PEAK_RADIUS, PEAK_RADIUS + 1)
        match[np.ix_((y + around) % height, (x + around) % width)] = 0
        # Shadows and weaves give rival matches, the more so the fewer lights have been averaged.
        if best > (1.5 + 1.5 / self._count**2) * match.max() > 0:
            self._found = shift
        return shift if self._found and np.allclose(shift, self._found, atol=1) else None
