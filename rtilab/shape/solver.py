"""Photometric stereo that withstands shadows and highlights."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Surface:
    normals: Array
    """Pixel shape × 3 unit vectors: x right, y up, z to the camera."""
    albedo: Array
    """Diffuse: what the pixel would read, without its gloss, when lit along its normal."""
    uncertainty: Array
    """Of the normal, in degrees."""


def solve(signals: Array, directions: Array) -> Surface:
    """Fit N × (any pixel shape) linear values, lit from N × 3 unit directions."""
    shape = signals.shape[1:]
    values = signals.reshape(len(signals), -1).astype(np.float32).T
    lights = directions.astype(np.float32)
    products = (lights[:, :, None] * lights[:, None]).reshape(-1, 9)
    weights = np.ones_like(values)
    for _ in range(8):
        matrix = (weights @ products).reshape(-1, 3, 3) + 1e-4 * np.eye(3, dtype=np.float32)
        scaled = np.linalg.solve(matrix, ((weights * values) @ lights)[..., None])[..., 0]
        albedo = np.linalg.norm(scaled, axis=1) + 1e-9
        residuals = (values - np.maximum(scaled @ lights.T, 0)) / albedo[:, None]
        weights = ((scaled @ lights.T > 0) + np.float32(0.01)) / (1 + (residuals / 0.05) ** 2)
    scaled[:, 2] += 1e-9
    spread = np.sqrt((weights * residuals**2).sum(axis=1)) / weights.sum(axis=1)
    normals = scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
    return Surface(normals.reshape(*shape, 3), albedo.reshape(shape), np.degrees(spread).reshape(shape))
