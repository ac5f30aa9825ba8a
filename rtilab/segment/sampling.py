"""A seeded sample of a picture's pixels."""

import numpy as np

from rtilab.core.arrays import Array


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
