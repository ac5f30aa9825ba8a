"""A rough measure of relief."""

import numpy as np

from rtilab.core.arrays import Array


def apparent_normals(signals: Array, directions: Array) -> Array:
    """3 × pixel shape, as long as the albedo, by plain least squares: enough to tell that slopes differ."""
    return np.tensordot(np.linalg.pinv(directions, rcond=1e-3).astype(np.float32), signals, 1)


def apparent_slopes(signals: Array, directions: Array, floor: float = 1e-9) -> Array:
    """The tangent of each pixel's tilt."""
    x, y, z = apparent_normals(signals, directions)
    slopes: Array = np.hypot(x, y) / (abs(z) + floor)
    return slopes
