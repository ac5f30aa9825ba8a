"""The ISO 25178-2 parameters that come from the autocorrelation and the spectrum."""

import numpy as np
from scipy import fft

from rtilab.core.arrays import Array

DECAY = 0.2
_DIRECTIONS = np.radians(np.arange(-90, 90, 0.5))


def along_rays(half_plane: Array, angles: Array, radii: Array, steps: tuple[float, float]) -> Array:
    """Interpolate (angles × radii) in an array laid out as `rfft2` lays it: x ≥ 0, and rows that wrap.

    Angles run anticlockwise from +x, from −90° to 90°. `steps` is the size of a cell along x and y.
    """
    columns = half_plane.shape[1]
    x = np.outer(np.abs(np.cos(angles)) / steps[0], radii).astype(np.float32)
    y = np.outer(-np.sin(angles) / steps[1], radii).astype(np.float32)
    left, top = np.floor(x).clip(0, columns - 2), np.floor(y)
    x, y = x - left, y - top
    first, cells = top.astype(np.intp) * columns + left.astype(np.intp), half_plane.ravel()
    a, b, c, d = (cells.take(first + offset, mode="wrap") for offset in (0, 1, columns, columns + 1))
    upper, lower = a + x * (b - a), c + x * (d - c)
    values: Array = upper + y * (lower - upper)
    return values


def _lagged_products(values: Array) -> Array:
    """Sums of products, true for lags up to half the map, as a half plane."""
    rows, columns = (fft.next_fast_len(side + side // 2 + 2, real=True) for side in values.shape)
    power = np.square(np.abs(fft.fft(fft.rfft(values, columns), rows, axis=0, overwrite_x=True)))
    # A real spectrum's transform is symmetric, so one half of the lags is enough.
    half = fft.irfft(fft.ihfft(power, axis=0)[: values.shape[0] // 2 + 2], columns)
    reach = values.shape[1] // 2 + 2
    return np.concatenate([half[:, :reach], half[:0:-1, -np.arange(reach)]])


def _decay_lengths(filled: Array, measured: Array, spacing: tuple[float, float]) -> Array:
    """In each direction, the lag at which the autocorrelation falls to `DECAY`; NaN if it never does."""
    rows, columns = filled.shape
    products = _lagged_products(filled)
    if measured.all():
        down = np.abs(fft.fftfreq(len(products), 1 / len(products)))
        pairs = np.outer(rows - down, columns - np.arange(products.shape[1])).astype(np.float32)
    else:
        pairs = _lagged_products(measured.astype(np.float32))
    correlation = np.where(pairs > 0.5, products / pairs, 1)
    limits = np.minimum(
        columns // 2 * spacing[0] / np.abs(np.cos(_DIRECTIONS)),
        rows // 2 * spacing[1] / np.abs(np.sin(_DIRECTIONS)),
    )
    lengths, start, step = np.full(len(_DIRECTIONS), np.nan), 0.0, min(spacing) / 2
    while len(rays := np.flatnonzero(np.isnan(lengths) & (limits > start))):
        radii = start + step * np.arange(33)
        values = along_rays(correlation, _DIRECTIONS[rays], radii, spacing)
        after = (values[:, 1:] <= DECAY).argmax(1) + 1
        above, below = values[np.arange(len(rays)), after - 1], values[np.arange(len(rays)), after]
        crossing = radii[after] - step * (DECAY - below) / (above - below)
        lengths[rays] = np.where((below <= DECAY) & (crossing <= limits[rays]), crossing, np.nan)
        start, step = radii[-1], max(step, radii[-1] / 64)
    return lengths


def spatial_parameters(heights: Array, spacing: tuple[float, float]) -> dict[str, float]:
    """Sal, Str, Std and Ssw of heights with mean 0 and variance 1."""
    measured = np.isfinite(heights)
    if not measured.any():
        return dict.fromkeys(("Sal", "Str", "Std", "Ssw"), np.nan)
    filled = np.where(measured, heights, 0).astype(np.float32, copy=False)
    lengths = _decay_lengths(filled, measured, spacing)
    shortest = np.fmin.reduce(lengths)

    amplitudes = np.abs(fft.rfft2(filled))
    amplitudes[0, 0] = 0
    rows, columns = filled.shape
    steps = 1 / (columns * spacing[0]), 1 / (rows * spacing[1])
    row, column = np.unravel_index(amplitudes.argmax(), amplitudes.shape)
    frequencies = np.linspace(0, 0.5 / max(spacing), max(rows, columns) // 2 + 1)[1:]
    strongest = _DIRECTIONS[along_rays(amplitudes, _DIRECTIONS, frequencies, steps).sum(1).argmax()]
    return {
        "Sal": shortest,
        "Str": shortest / lengths.max(),
        # The lay runs across the strongest waves.
        "Std": round(np.degrees(strongest) + 90, 1),
        "Ssw": 1 / np.hypot(column * steps[0], min(int(row), rows - int(row)) * steps[1]),
    }
