"""Small stand-ins for a large picture: an overview, or a seeded sample of its pixels."""

import math

import numpy as np

from rtilab.core.arrays import Array

OVERVIEW_PIXELS = 110_000


def overview_factor(shape: tuple[int, int]) -> int:
    """From 4 up it is even, so that the overview can be made from a picture twice as sharp."""
    factor = math.ceil(math.sqrt(shape[0] * shape[1] / OVERVIEW_PIXELS))
    return factor + factor % 2 if factor >= 4 else factor


def sample_pixels(inside: Array, count: int, seed: int = 0) -> tuple[Array, Array]:
    """Rows and columns of about `count` pixels where `inside`, in reading order."""
    rng = np.random.default_rng(seed)
    share = np.count_nonzero(inside) / inside.size
    if share * inside.size > 4 * count and share > 0.05:
        # Drawing and rejecting spares listing every pixel of a large frame.
        drawn = rng.integers(0, inside.size, round(count / share))
        chosen = drawn[inside.ravel()[drawn]]
    else:
        candidates = np.flatnonzero(inside)
        chosen = rng.choice(candidates, min(count, len(candidates)), replace=False)
    rows, columns = np.divmod(np.sort(chosen), inside.shape[1])
    return rows, columns
