"""Matte objects with known heights, shaded by Lambert's law."""

import numpy as np
from scipy import ndimage

from rtilab import Stack
from tests.builders import dome


def blotches(shape, size, seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), size)
    return field / field.std()


def distance_from(shape, x, y):
    rows, columns = np.indices(shape)
    return np.hypot(columns - x, rows - y)


def photographed(heights, colours, lights=None, shine=0, exposure=1, seed=0, scale=None):
    lights = dome(6) if lights is None else lights
    down, right = np.gradient(heights)
    normals = np.dstack([-right, down, np.ones_like(heights)])
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    halves = (lights + np.array([0, 0, 1])) / np.sqrt(2 + 2 * lights[:, 2:])
    shading, facing = (np.moveaxis(normals @ each.T, 2, 0).clip(0)[..., None] for each in (lights, halves))
    frames = exposure * (shading * colours + np.atleast_3d(shine) * facing**30)
    frames += np.random.default_rng(seed).normal(0, 0.002, frames.shape)
    return Stack.from_arrays((frames.clip(0, 1) * 65535).astype("u2"), lights, scale=scale)
