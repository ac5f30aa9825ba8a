"""A rough measure of relief."""

import numpy as np

from rtilab.core.arrays import Array


def apparent_slopes(signals: Array, directions: Array, floor: float = 1e-9) -> Array:
    """The tangent of each pixel's tilt by plain least squares, which is enough to tell that slopes differ."""
    x, y, z = np.tensordot(np.linalg.pinv(directions, rcond=1e-3).astype(np.float32), signals, 1)
    slopes: Array = np.hypot(x, y) / (abs(z) + floor)
    return slopes
