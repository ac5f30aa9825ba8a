"""V-shaped grooves, whose walls shade and light each other. Light is followed through two bounces."""

import numpy as np
from scipy.spatial.transform import Rotation

from rtilab.core.arrays import Array
from rtilab_simulators.polarimeter.spheres import Material, reflectance

_VIEW = np.array([0.0, 0, 1])


def _turn(old: Array, new: Array, travel: Array) -> Array:
    """Changes a ray's Stokes x axis from `old` to `new`."""
    twice = 2 * np.arctan2(np.cross(old, new) @ travel, old @ new)
    c, s = np.cos(twice), np.sin(twice)
    return np.array([[1, 0, 0, 0], [0, c, s, 0], [0, -s, c, 0], [0, 0, 0, 1]])


def _hemisphere(normal: Array, count: int) -> Array:
    """Evenly spread directions."""
    z, angle = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    local = np.c_[np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z]
    return np.asarray(Rotation.align_vectors(normal, _VIEW)[0].apply(local))


def groove_wall(
    material: Material, normal: Array, light: Array, wavelengths_nm: list[float], points: int, rays: int = 200
) -> Array:
    """Points × wavelengths × 4 × 4 from the bottom of a wall to its top, in the frames of `reflectance`."""
    facing, across = normal * (-1, -1, 1), np.cross(_VIEW, light)
    uphill = np.cross(normal, np.cross(_VIEW, normal))
    places = np.outer((np.arange(points) + 0.5) / points, uphill / uphill[2])

    def meeting(starts: Array, direction: Array, wall: Array) -> tuple[Array, Array]:
        """Where rays meet a wall's plane, and whether that is ahead of them and below its top."""
        ends = starts - np.outer(starts @ wall / (direction @ wall), direction)
        return ends, (direction @ wall < 0) & (ends[:, 2] < 1)

    def bounce(wall: Array, source: Array, target: Array) -> Array:
        upright = Rotation.align_vectors(_VIEW, target)[0]
        seen = upright.apply(wall)[None], upright.apply(source)
        return np.concatenate([reflectance(material, *seen, nm) for nm in wavelengths_nm])

    result = np.zeros((points, len(wavelengths_nm), 4, 4))
    if normal @ light > 0:
        result[~meeting(places, light, facing)[1]] = bounce(normal, light, _VIEW)
    for ray in _hemisphere(normal, rays) if facing @ light > 0 else ():
        ends, hits = meeting(places, ray, facing)
        if hits.any():
            first, second = np.cross(-ray, light), np.cross(_VIEW, ray)
            arriving = _turn(first, second, -ray) @ bounce(facing, light, -ray) @ _turn(across, first, -light)
            leaving = _turn(second, across, _VIEW) @ bounce(normal, ray, _VIEW)
            # Each ray stands for 2π / rays of solid angle, and `reflectance` is π times the usual.
            result[hits & ~meeting(ends, light, normal)[1]] += leaving @ arriving * 2 / rays
    return result
