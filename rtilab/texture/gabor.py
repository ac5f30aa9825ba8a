"""Texture features: the contrast that a bank of Gabor filters finds around each cell of 8 × 8 pixels.

The filters are separable and run on a pyramid, a band of rows at a time. Each level is first divided by
its local mean, so exposure, uneven lighting and the shade of the material drop out.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.core.threads import row_bands, thread_map

CELL = 8
ORIENTATIONS = (0, 45, 90, 135)
# Cycles per pixel of each level: in the photograph 0.45, and about 1/4, 1/8 and 1/16.
_FREQUENCIES = ((0.45, 0.26), (0.26,), (0.25,))
FEATURES = len(ORIENTATIONS) * sum(map(len, _FREQUENCIES))
_BANDWIDTH = 0.29
_LOCAL_MEAN_SIGMA = 1.1
_SMOOTHING_CELLS = 0.85
_LEAST_CONTRAST = 1e-4
_BLACK = 1e-7
_BAND_PIXELS = 1 << 20
# A fixed length lets the compiler unroll the taps and vectorise along the row.
_TAPS = 11
_REACH = _TAPS // 2


def _gaussian(sigma: float) -> Array:
    bell = np.exp(-0.5 * ((np.arange(_TAPS) - _REACH) / sigma) ** 2)
    return np.asarray(bell / bell.sum(), np.float32)


@lru_cache(64)
def _bank(frequencies: tuple[float, ...], turn: float) -> Array:
    """Filter × (down real, down imaginary, across real, across imaginary) × taps."""
    phase = 2j * np.pi * (np.arange(_TAPS) - _REACH)
    filters = []
    for frequency in frequencies:
        envelope = _gaussian(1 / (2 * math.pi * _BANDWIDTH * frequency))
        for angle in np.radians(np.add(ORIENTATIONS, turn)):
            down = envelope * np.exp(phase * frequency * -np.sin(angle))
            across = envelope * np.exp(phase * frequency * np.cos(angle))
            filters.append([down.real, down.imag, across.real, across.imag])
    return np.array(filters, np.float32)


@kernel
def _blur_inside(padded: Array, taps: Array, out: Array) -> None:
    line = np.empty(padded.shape[1], np.float32)
    for y in range(out.shape[0]):
        rows, target = padded[y : y + _TAPS], out[y]
        for x in range(line.size):
            total = np.float32(0)
            for tap in range(_TAPS):
                total += taps[tap] * rows[tap, x]
            line[x] = total
        for x in range(target.size):
            total = np.float32(0)
            for tap in range(_TAPS):
                total += taps[tap] * line[x + tap]
            target[x] = total


@kernel
def _add_magnitudes(columns: Array, taps: Array, pool: int, out: Array) -> None:
    """One filter's magnitude at every second row and column, summed over `pool` rows.

    `columns` holds the even and the odd columns apart, so that every loop reads consecutive memory.
    """
    real = np.empty((2, columns.shape[2]), np.float32)
    imaginary = np.empty_like(real)
    for y in range(out.shape[0] * pool):
        for parity in range(2):
            rows = columns[parity, 2 * y : 2 * y + _TAPS]
            for x in range(real.shape[1]):
                re = im = np.float32(0)
                for tap in range(_TAPS):
                    re += taps[0, tap] * rows[tap, x]
                    im += taps[1, tap] * rows[tap, x]
                real[parity, x], imaginary[parity, x] = re, im
        target = out[y // pool]
        for x in range(target.size):
            re = im = np.float32(0)
            for tap in range(_TAPS):
                a, b = real[tap & 1, x + (tap >> 1)], imaginary[tap & 1, x + (tap >> 1)]
                re += taps[2, tap] * a - taps[3, tap] * b
                im += taps[2, tap] * b + taps[3, tap] * a
            target[x] += np.sqrt(re * re + im * im)


def _blurred_inside(padded: Array, sigma: float) -> Array:
    out = np.empty((padded.shape[0] - 2 * _REACH, padded.shape[1] - 2 * _REACH), np.float32)
    _blur_inside(padded, _gaussian(sigma), out)
    return out


@lru_cache(64)
def _mirrored(start: int, stop: int, length: int) -> Array:
    """Indices from `start` to `stop`, reflected at the ends of an axis."""
    folded = np.arange(start, stop) % (2 * length)
    return np.minimum(folded, 2 * length - 1 - folded)


def blur(layers: Array, sigma: float) -> Array:
    """Gaussian smoothing of N × H × W float32 layers, for `sigma` up to about 2.5."""
    padded = np.pad(layers, ((0, 0), (_REACH, _REACH), (_REACH, _REACH)), "symmetric")
    out, taps = np.empty(layers.shape, np.float32), _gaussian(sigma)
    for layer, target in zip(padded, out, strict=True):
        _blur_inside(layer, taps, target)
    return out


def _halved(layers: Array) -> Array:
    pairs = layers[:, ::2] + layers[:, 1::2]
    return np.asarray((pairs[..., ::2] + pairs[..., 1::2]) * np.float32(0.25))


def _filter_band(padded: Array, bank: Array, level: int) -> tuple[Array, Array]:
    """The log contrast in each cell, and the band's part of the next level."""
    mean = _blurred_inside(padded, _LOCAL_MEAN_SIGMA)
    contrast = (padded[_REACH:-_REACH, _REACH:-_REACH] - mean) / (np.abs(mean) + np.float32(_BLACK))
    columns = np.stack([contrast[:, ::2], contrast[:, 1::2]])
    pool = 2 if level == 0 else 1
    height, width = (len(mean) - 2 * _REACH) // 2, (mean.shape[1] - 2 * _REACH) // 2
    energy = np.zeros((len(bank), height // pool, width), np.float32)
    for taps, target in zip(bank, energy, strict=True):
        _add_magnitudes(columns, taps, pool, target)
    if level == 0:
        energy = (energy[..., ::2] + energy[..., 1::2]) * np.float32(0.25)
    # Averaging logarithms keeps a single scratch or edge from dominating its neighbourhood.
    logs = np.log(energy + np.float32(_LEAST_CONTRAST))
    return _halved(logs) if level < 2 else logs, mean[
        _REACH + 1 : -_REACH : 2, _REACH + 1 : -_REACH : 2
    ].copy()


def _filter_level(
    image: Array, cells: tuple[int, int], level: int, turn: float, to_linear: Callable[[Array], Array]
) -> tuple[Array, Array]:
    step, margin, bank = CELL >> level, 2 * _REACH, _bank(_FREQUENCIES[level], turn)

    def work(band: slice) -> tuple[Array, Array]:
        rows = image[_mirrored(band.start * step - margin, band.stop * step + margin, len(image))]
        sides = (margin, margin + cells[1] * step - image.shape[1])
        return _filter_band(to_linear(np.pad(rows, ((0, 0), sides), "symmetric")), bank, level)

    bands = row_bands(cells[0], cells[1] * step**2, _BAND_PIXELS)
    if len(bands) == 1:
        return work(bands[0])
    logs, smaller = zip(*thread_map(work, bands, "Filtering"), strict=True)
    return np.concatenate(logs, axis=1), np.concatenate(smaller)


def _as_floats(image: Array) -> Array:
    return np.ascontiguousarray(image, np.float32)


def texture_features(
    image: Array, turn: float = 0, to_linear: Callable[[Array], Array] = _as_floats
) -> Array:
    """FEATURES × rows × columns of cells, for a grey image. `turn` rotates the filters anticlockwise."""
    cells = (-(-image.shape[0] // CELL), -(-image.shape[1] // CELL))
    features = []
    for level in range(len(_FREQUENCIES)):
        logs, image = _filter_level(image, cells, level, turn, to_linear if level == 0 else _as_floats)
        features.append(blur(logs, _SMOOTHING_CELLS))
    return np.concatenate(features)


def is_blank(features: Array) -> Array:
    """The cells with no texture at all: black, burnt out or painted over."""
    return np.asarray(features.max(axis=0) < math.log(2 * _LEAST_CONTRAST))
