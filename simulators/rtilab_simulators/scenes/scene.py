"""What a scene is, and the tools for drawing one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rtilab.core.arrays import Array

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Material:
    name: str
    diffuse: Colour
    specular: Colour = (0.04, 0.04, 0.04)
    """Reflectance head-on: about 0.04 for paint and plastic, and the metal's own colour for a metal."""
    roughness: float = 0.5
    """GGX alpha."""
    glow: Colour = (0.02, 0.02, 0.03)
    """Its fluorescence under UV."""
    infrared: float | None = None
    """Its reflectance there; by default that in the red."""


@dataclass(frozen=True, eq=False)
class Scene:
    height: Array
    """In pixels."""
    labels: Array
    """Each pixel's material, from 1."""
    materials: tuple[Material, ...]
    exposure: float = 1.0
    exact_normals: Array | None = None
    """For a shape with a cliff, across which the height's gradient would smear."""

    @property
    def normals(self) -> Array:
        if self.exact_normals is not None:
            return self.exact_normals
        down, across = np.gradient(self.height)
        vectors = np.dstack([-across, down, np.ones_like(down)])
        unit: Array = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
        return unit.astype(np.float32)


class Canvas:
    """Coordinates with the origin at the centre, y up, and 1 at the nearer edge."""

    def __init__(self, width: int, height: int, seed: int) -> None:
        self.shape, self.unit = (height, width), min(width, height) / 2
        rows, columns = np.indices(self.shape, dtype=np.float32)
        self.x, self.y = (columns - width / 2) / self.unit, (height / 2 - rows) / self.unit
        self.rng = np.random.default_rng(seed)

    def blur(self, image: Array, size: float) -> Array:
        return ndimage.gaussian_filter(image.astype(np.float32), size * self.unit)

    def noise(self, size: float) -> Array:
        """Smooth noise of unit variance, with features about `size` across."""
        pixels = max(size * self.unit, 1.0)
        coarse = self.rng.standard_normal([int(side / pixels) + 4 for side in self.shape])
        field = ndimage.affine_transform(
            coarse, [1 / pixels] * 2, 1, self.shape, output=np.float32, mode="nearest"
        )
        normalised: Array = field / field.std()
        return normalised

    def scene(self, height: Array, labels: Array, *materials: Material, exposure: float = 1.0) -> Scene:
        return Scene((height * self.unit).astype(np.float32), labels.astype(np.uint8), materials, exposure)
