"""The functions of light direction that the file formats define. Each takes ... × 3 unit vectors."""

import numpy as np

from rtilab.core.arrays import Array

# Every viewer keeps the light a little above the horizon; this is relight's margin.
_LOWEST_HSH_LIGHT = 0.01


def ptm_terms(lights: Array) -> Array:
    """The six polynomial terms, in the web format's order."""
    u, v, _ = np.moveaxis(lights, -1, 0)
    return np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=-1)


def hsh_terms(lights: Array, count: int = 9) -> Array:
    """The first `count` hemispherical harmonics, up to 16."""
    u, v, z = np.moveaxis(lights, -1, 0)
    z = np.clip(z, _LOWEST_HSH_LIGHT, 1)
    phi, s, m = np.arctan2(v, u), np.sqrt(z - z * z), 2 * z - 1
    third = s * (5 * z * z - 5 * z + 1)
    squared_norms_and_shapes = [
        (0.5, np.ones_like(z)),
        (6, s * np.cos(phi)),
        (1.5, m),
        (6, s * np.sin(phi)),
        (30, -s * s * np.cos(2 * phi)),
        (30, m * s * np.cos(phi)),
        (2.5, 6 * z * z - 6 * z + 1),
        (30, m * s * np.sin(phi)),
        (30, -s * s * np.sin(2 * phi)),
        (140, s**3 * np.cos(3 * phi)),
        (210, -m * s * s * np.cos(2 * phi)),
        (84, third * np.cos(phi)),
        (3.5, 20 * z**3 - 30 * z * z + 12 * z - 1),
        (84, third * np.sin(phi)),
        (210, -m * s * s * np.sin(2 * phi)),
        (140, s**3 * np.sin(3 * phi)),
    ]
    return np.stack([np.sqrt(norm / np.pi) * shape for norm, shape in squared_norms_and_shapes[:count]], -1)


def grid_weights(lights: Array, side: int) -> Array:
    """Bilinear weights on the `side` × `side` nodes of the hemisphere's octahedral map."""
    u, v, _ = np.moveaxis(lights / np.abs(lights).sum(-1, keepdims=True), -1, 0)
    across, down = (
        np.maximum(1 - np.abs(np.arange(side) - (side - 1) * (place[..., None] + 1) / 2), 0)
        for place in (u + v, v - u)
    )
    return np.reshape(down[..., :, None] * across[..., None, :], (*u.shape, side * side))


def grid_directions(side: int) -> Array:
    """The light at each node of `grid_weights`."""
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].reshape(2, -1)
    u, v = (across - down) / 2, (across + down) / 2
    nodes = np.stack([u, v, np.maximum(1 - np.abs(u) - np.abs(v), 0)], axis=-1)
    return np.asarray(nodes / np.linalg.norm(nodes, axis=1, keepdims=True))


def rbf_weights(light: Array, lamps: Array, sigma: float) -> Array:
    """Weights on the captured `lamps` for one light, as relight's own renderer has them."""
    distances = ((lamps - light) ** 2).sum(1)
    weights = np.exp((distances.min() - distances) / sigma**2)
    weights[weights <= min(0.001 * weights.sum(), 0.5)] = 0
    return np.asarray(weights / weights.sum())
