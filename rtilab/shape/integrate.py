"""Heights from normals."""

import numpy as np
from scipy import fft

from rtilab.core.arrays import Array


def integrate(normals: Array, mask: Array | None = None) -> Array:
    """Heights in pixels, towards the camera, of H × W × 3 normals. NaN outside `mask`."""
    inside = np.isfinite(normals).all(axis=2) & normals.any(axis=2) & (True if mask is None else mask)
    facing = np.maximum(normals[..., 2], 0.1)
    right, down = (
        np.where(inside, -normals[..., 0] / facing, 0),
        np.where(inside, normals[..., 1] / facing, 0),
    )
    divergence = np.diff((right[:, 1:] + right[:, :-1]) / 2, axis=1, prepend=0, append=0)
    divergence += np.diff((down[1:] + down[:-1]) / 2, axis=0, prepend=0, append=0)
    rows, columns = (2 * np.cos(np.pi * np.arange(size) / size) - 2 for size in inside.shape)
    eigenvalues = rows[:, None] + columns
    eigenvalues[0, 0] = np.inf
    heights = fft.idctn(fft.dctn(divergence) / eigenvalues)
    return np.where(inside, heights, np.nan).astype(np.float32)
