"""How much a measure varies from place to place, so that thresholds come from the data."""

import cv2
import numpy as np

from rtilab.core.arrays import Array

BLOCK = 24


def local_spread(values: Array, block: int = BLOCK) -> Array:
    """The standard deviation about 0 near each pixel. Up to two fifths of the pixels may be outliers."""
    height, width = values.shape
    step = block // 8
    sample = np.abs(values[::step, ::step])
    sample = np.pad(sample, [(0, -side % 8) for side in sample.shape], "symmetric")
    blocks = sample.reshape(len(sample) // 8, 8, -1, 8).swapaxes(1, 2).reshape(len(sample) // 8, -1, 64)
    spreads = np.partition(blocks, 38)[..., 38] / np.float32(0.84)
    # A calm neighbour, such as the backdrop, must not lower the bar for a rough block.
    spreads = np.maximum(cv2.blur(spreads, (3, 3)), 0.8 * spreads)
    return np.asarray(cv2.resize(spreads, None, fx=8 * step, fy=8 * step))[:height, :width]
