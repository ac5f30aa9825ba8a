"""Shapes with known answers."""

import numpy as np

from rtilab.stack.lights import direction


def degrees_between(first, second):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), (first * second).sum(-1)))


def tilted(count, steepest):
    rng = np.random.default_rng(0)
    return direction(rng.uniform(0, 360, count), 90 - steepest * np.sqrt(rng.random(count)))


def hills(height, width, waves=9):
    """Heights in pixels and their exact normals. The ground rises to the right and towards the top."""
    y, x = np.mgrid[height:0:-1, :width] * waves / width
    heights = (0.3 * np.sin(x) * np.cos(y) + 0.05 * x + 0.1 * y) * width / waves
    normals = np.dstack([-0.3 * np.cos(x) * np.cos(y) - 0.05, 0.3 * np.sin(x) * np.sin(y) - 0.1, x * 0 + 1])
    return heights - heights.mean(), normals / np.linalg.norm(normals, axis=2, keepdims=True)
