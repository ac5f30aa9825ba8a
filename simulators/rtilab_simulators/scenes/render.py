"""Shade a scene under one distant light: Lambert plus GGX, with cast shadows."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab_simulators.scenes.scene import Scene

# Light that reaches shadows by way of the dome's wall.
BOUNCE = 0.015
SHADOW_STEPS = 24
# Fluorescence is faint beside reflected light.
GLOW_YIELD = 1 / 16


class Renderer:
    def __init__(self, scene: Scene) -> None:
        self._height, self._normals = scene.height, np.moveaxis(scene.normals, 2, 0).copy()
        index = scene.labels - 1
        self._diffuse = scene.exposure * np.array([m.diffuse for m in scene.materials], np.float32)[index]
        self._specular = scene.exposure * np.array([m.specular for m in scene.materials], np.float32)[index]
        self._alpha2 = np.array([m.roughness**2 for m in scene.materials], np.float32)[index]
        self._scene = scene
        self._view_masking = self._masking(self._normals[2])

    def _masking(self, cosine: Array) -> Array:
        """Smith's term, divided by twice the cosine."""
        term: Array = 1 / (cosine + np.sqrt(self._alpha2 + (1 - self._alpha2) * cosine**2))
        return term

    def _cosines(self, vector: Array) -> Array:
        x, y, z = (float(part) for part in vector / np.linalg.norm(vector))
        cosines: Array = np.maximum(x * self._normals[0] + y * self._normals[1] + z * self._normals[2], 0)
        return cosines

    def render(self, light: Array, band: str = "white") -> Array:
        """Linear RGB. A white matte surface facing the light is 1 at an exposure of 1."""
        facing, mirrored = self._cosines(light), self._cosines(np.add(light, [0, 0, 1]))
        lobe = self._alpha2 / (mirrored**2 * (self._alpha2 - 1) + 1) ** 2
        direct = facing * self._visibility(light)
        if band != "white":
            return np.asarray(self._in_band(band) * (direct + BOUNCE)[..., None])
        gloss = lobe * self._masking(facing) * self._view_masking * direct
        image: Array = self._diffuse * (direct + BOUNCE)[..., None] + self._specular * gloss[..., None]
        return image

    def _in_band(self, band: str) -> Array:
        """Matte: a filter keeps the UV itself from the sensor, and gloss is left out of the infrared."""
        materials = self._scene.materials
        glows = GLOW_YIELD * np.array([each.glow for each in materials])
        greys = np.array([[each.infrared or each.diffuse[0]] * 3 for each in materials])
        colours = self._scene.exposure * (glows if band == "uv" else greys)
        return np.asarray(colours[self._scene.labels - 1], np.float32)

    def _visibility(self, light: Array) -> Array:
        """1 in the open, 0 where the surface rises above the ray to the light."""
        height, (rows, columns) = self._height, self._height.shape
        along = float(np.hypot(light[0], light[1])) + 1e-9
        slope = max(float(light[2]) / along, 0.02)
        reach = min(float(np.ptp(height)) / slope, min(rows, columns) / 2)
        above = np.zeros_like(height)
        for distance in np.unique(np.geomspace(2, max(reach, 2), SHADOW_STEPS).round()):
            down, right = round(-distance * light[1] / along), round(distance * light[0] / along)
            here = np.s_[max(-down, 0) : rows - max(down, 0), max(-right, 0) : columns - max(right, 0)]
            there = np.s_[max(down, 0) : rows + min(down, 0), max(right, 0) : columns + min(right, 0)]
            rise = height[there] - height[here] - float(np.hypot(down, right)) * slope
            np.maximum(above[here], rise, out=above[here])
        return np.asarray(np.clip(1 - 2 * above, 0, 1))
