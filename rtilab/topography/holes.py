"""Mend the single points and thin lines that an instrument drops."""

import numpy as np

from rtilab.core.arrays import Array

_NEIGHBOURS = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
# The thin-plate equation, solved for its centre point.
_PLATE = {(y, x): -0.1 if y and x else 0.4 for y, x in _NEIGHBOURS}
_PLATE |= dict.fromkeys([(-2, 0), (2, 0), (0, -2), (0, 2)], -0.05)
_ROUNDS = 12


def binomial(values: Array) -> Array:
    """Smooth by 1 2 1 along both axes, losing a pixel on every side."""
    rows = values[:-2] + 2 * values[1:-1] + values[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16  # type: ignore[no-any-return]


def inpainted(heights: Array) -> Array:
    """Bend a thin plate across holes less than 3 pixels wide. Wider ones, and their rims, stay."""
    holes = np.isnan(heights)
    if not holes.any():
        return heights
    wide = binomial(np.pad(holes, 3, constant_values=True).astype(np.float32)) == 1
    small = holes & (binomial(binomial(wide.astype(np.float32))) == 0)
    padded = np.pad(heights, 2, constant_values=np.nan)
    flat, width = padded.ravel(), padded.shape[1]
    places = np.flatnonzero(np.pad(small, 2))
    flat[places] = np.nanmean([flat[places + y * width + x] for y, x in _NEIGHBOURS], axis=0)
    for _ in range(_ROUNDS):
        bent = sum(weight * flat[places + y * width + x] for (y, x), weight in _PLATE.items())
        flat[places] += 0.6 * np.nan_to_num(bent - flat[places])
    return padded[2:-2, 2:-2]
