"""Spheres that mirror some light at a rough surface, and scatter the rest beneath it."""

from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array

# From the products of two field components, row by row, to a Stokes vector.
_STOKES = np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, 1j, -1j, 0]])
_VIEW = np.array([0.0, 0, 1])
_KNOTS_NM = (450, 550, 650)


class Material(NamedTuple):
    """`indices` and `albedo` are at 450, 550 and 650 nm."""

    indices: tuple[complex, complex, complex]
    roughness: float
    albedo: tuple[float, float, float]


MATERIALS = {
    "red-plastic": Material((1.5, 1.49, 1.48), 0.25, (0.12, 0.2, 0.75)),
    "blue-plastic": Material((1.6, 1.58, 1.57), 0.3, (0.7, 0.3, 0.12)),
    "grey-rubber": Material((1.4, 1.4, 1.4), 0.45, (0.5, 0.5, 0.5)),
    "grey-ceramic": Material((2.0, 1.97, 1.95), 0.45, (0.7, 0.7, 0.7)),
    "gold": Material((1.4 + 1.9j, 0.43 + 2.455j, 0.17 + 3.15j), 0.6, (0, 0, 0)),
    "steel": Material((2.6 + 2.8j, 2.95 + 2.93j, 2.9 + 3.1j), 0.5, (0, 0, 0)),
}


def mueller_of(jones: Array) -> Array:
    return np.asarray((_STOKES @ np.kron(jones, jones.conj()) @ np.linalg.inv(_STOKES)).real)


def fresnel(index: complex, cosine: Array | float) -> tuple[Array, Array]:
    """The reflected amplitudes across the plane of incidence, and in it."""
    inside = np.sqrt(index**2 - 1 + np.square(cosine) + 0j)
    return (cosine - inside) / (cosine + inside), (index**2 * cosine - inside) / (index**2 * cosine + inside)


def _refracted(index: complex, normals: Array, towards: Array, across: Array, travel: Array) -> Array:
    """The Stokes vectors of unpolarised light that crosses the surface, with `across` as their x axis."""
    s, p = ((1 - abs(amplitude) ** 2) / 2 for amplitude in fresnel(index, normals @ towards))
    axis = np.cross(normals, towards)
    twice = 2 * np.arctan2(axis @ np.cross(travel, across), axis @ across)
    return np.stack([s + p, (s - p) * np.cos(twice), (s - p) * np.sin(twice), 0 * s], 1)


def reflectance(material: Material, normals: Array, light: Array, wavelength_nm: float) -> Array:
    """N × 4 × 4, in frames whose x axis is perpendicular to the plane of light and camera."""
    index = complex(np.interp(wavelength_nm, _KNOTS_NM, material.indices))
    half, across = (vector / np.linalg.norm(vector) for vector in (light + _VIEW, np.cross(_VIEW, light)))
    to_light, to_view, alpha = normals @ light, normals[:, 2], material.roughness**2
    facets = alpha / (np.pi * ((normals @ half) ** 2 * (alpha - 1) + 1) ** 2)
    for cosine in (to_light, to_view):
        facets = facets * 2 * cosine / (cosine + np.sqrt(alpha + (1 - alpha) * cosine**2))
    mirrored = mueller_of(np.diag(fresnel(index, float(light @ half))).conj())
    entering = _refracted(index, normals, light, across, -light)
    leaving = _refracted(index, normals, _VIEW, across, _VIEW)
    body = np.interp(wavelength_nm, _KNOTS_NM, material.albedo) * to_light
    return np.asarray(
        (np.pi * facets / (4 * to_view))[:, None, None] * mirrored
        + body[:, None, None] * leaving[:, :, None] * entering[:, None, :]
    )


class Spheres:
    """One sphere of each named material, in rows of three on a black ground."""

    def __init__(self, names: list[str], width: int, height: int) -> None:
        self.names = names
        across, down = min(len(names), 3), -(-len(names) // 3)
        rows, columns = np.indices((height, width)) + 0.5
        radius = 0.46 * min(width / across, height / down)
        self.labels, self.normals = np.zeros((height, width), np.uint8), np.zeros((height, width, 3))
        for place in range(len(names)):
            x = (columns - (place % 3 + 0.5) * width / across) / radius
            y = ((place // 3 + 0.5) * height / down - rows) / radius
            inside = x * x + y * y < 1
            self.labels[inside] = place + 1
            self.normals[inside] = np.c_[x[inside], y[inside], np.sqrt(1 - (x * x + y * y)[inside])]

    def matrices(self, light: Array, wavelength_nm: float) -> Array:
        """H × W × 4 × 4."""
        result = np.zeros((*self.labels.shape, 4, 4), np.float32)
        for label, name in enumerate(self.names, 1):
            lit = (self.labels == label) & (self.normals @ light > 0)
            result[lit] = reflectance(MATERIALS[name], self.normals[lit], light, wavelength_nm)
        return result
