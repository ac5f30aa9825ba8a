"""What real measurements add to a clean sphere's matrices. All arrays are N × wavelengths × 16."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from rtilab.core.arrays import Array
from rtilab.polarimetry.samples import Samples

LEAST_NOISE, MOST_NOISE = 0.002, 0.05
"""As shares of M00."""
CALIBRATION_ERROR = 0.02
"""The most, as a share of M00. Unlike noise, it is the same at every wavelength."""
LAMP_TILT, LAMP_BOW = 0.3, 0.03
_MIRRORED = np.array([0.06, -1, -1, 0], np.float32)
"""Turns the Stokes vector that a dielectric's surface lets through into about the one that it reflects."""
_OTHER_PATHS = np.array([[0, 6, 6, 0], [1, 3, 2, 0], [1, 2, 3, 0], [0, 0, 0, 3]], np.float32) / 100
"""What a bounce adds to each element beyond those outer products, as a share of its light."""


def _normal(rng: Generator, *shape: int) -> Array:
    return rng.standard_normal(shape, np.float32)


def _even(rng: Generator, count: int, most: float, share: float = 1) -> Array:
    """Count × 1 × 1 values from 0 to `most`, in that share of the rows; 0 in the rest."""
    return (rng.uniform(0, most, count) * (rng.random(count) < share)).astype(np.float32)[:, None, None]


def with_noise(matrices: Array, level: Array | float, rng: Generator) -> Array:
    """`level` is each element's standard deviation, as a share of M00."""
    return np.asarray(matrices + matrices[..., :1] * level * _normal(rng, *matrices.shape))


def under_lamp(matrices: Array, wavelengths_nm: tuple[float, ...], tilt: Array | float) -> Array:
    """With the longest wavelength 1 + `tilt` times as bright, and the shortest 1 - `tilt` times."""
    span = np.interp(wavelengths_nm, (min(wavelengths_nm), max(wavelengths_nm)), (-1, 1)).astype(np.float32)
    return np.asarray(matrices * (1 + tilt * span[:, None]))


def _facing(samples: Samples, chosen: Array, rng: Generator) -> Array:
    """For each chosen pixel, one of its material that tilts roughly the other way, as across a groove."""
    others = np.empty_like(chosen)
    for label in np.unique(samples.labels):
        own, wanted = np.flatnonzero(samples.labels == label), samples.labels[chosen] == label
        others[wanted] = rng.choice(own, wanted.sum())
        if len(own := own[samples.has_normal[own]]):
            tilts = 0.12 * _normal(rng, wanted.sum(), 2) - samples.normals[chosen[wanted], :2]
            others[wanted] = own[KDTree(samples.normals[own, :2]).query(tilts)[1]]
    return others


def _with_second_bounce(own: Array, facing: Array, rng: Generator) -> Array:
    """Add the light that comes by way of a facing wall, and sometimes shade the direct light.

    Light that was scattered beneath either surface has lost its polarisation, so each path is an outer
    product. What a surface mirrors is polarised across what it lets through.
    """
    count, column, row = len(own), own[..., ::4], facing[..., :4]
    leaving, entering = column / column[..., :1], row / row[..., :1]
    mirrored_out, mirrored_in = (each * _MIRRORED for each in (leaving, entering))
    albedo = own[..., :1] / own[..., :1].max(1, keepdims=True)
    depth = 1 - _even(rng, count, 0.7)
    from_wall = depth * (
        leaving * albedo * _even(rng, count, 0.45) + mirrored_out * (1.35 - _even(rng, count, 0.5))
    )
    from_glint = depth * column * (1.3 - _even(rng, count, 1.3, 0.6) + _even(rng, count, 2, 0.2))
    added = from_wall[..., None] * row[..., None, :] + from_glint[..., None] * mirrored_in[..., None, :]
    added += added[..., :1, :1] * _OTHER_PATHS * _normal(rng, count, 1, 4, 4)
    # The dimmer of two walls is the one that the other can shade.
    brightness = (own[..., :1] / row[..., :1]).mean(1, keepdims=True)
    is_lit = brightness + _even(rng, count, 1) > 0.6
    return np.asarray(own * is_lit + added.reshape(own.shape))


def _exposure(samples: Samples) -> Array:
    """How far each pixel could be lit by a facing wall: a gentle slope sees none, and metals are left out."""
    is_matte = abs(samples.matrices[..., 5::5]).mean((1, 2)) < samples.matrices[..., 0].mean(1) / 2
    return np.asarray(is_matte * np.clip((0.92 - samples.normals[:, 2]) / 0.17, 0, 1), np.float32)


class Varied(NamedTuple):
    matrices: Array
    indices: Array
    """Of the samples that they were made from."""
    has_bounce: Array


def varied(samples: Samples, count: int, uses_colour: bool, rng: Generator) -> Varied:
    """Random pixels with noise, calibration errors, another lamp and a facing wall's light, each in some."""
    chosen, exposure = rng.integers(len(samples), size=count), _exposure(samples)
    matrices, has_bounce = samples.matrices[chosen], rng.random(count) < 0.45 * exposure[chosen]
    own = chosen[has_bounce]
    facing = samples.matrices[_facing(samples, own, rng)]
    matrices[has_bounce] = _with_second_bounce(matrices[has_bounce], facing, rng)
    if uses_colour:
        tilt = _even(rng, count, LAMP_TILT, 0.7) * np.sign(_normal(rng, count, 1, 1))
        matrices = under_lamp(matrices, samples.geometry.wavelengths_nm, tilt)
        matrices *= 1 + _even(rng, count, LAMP_BOW, 0.5) * _normal(rng, *matrices.shape[:2], 1)
    drift = _even(rng, count, CALIBRATION_ERROR, 0.15) * _normal(rng, count, 1, 15)
    matrices[..., 1:] += matrices[..., :1] * drift * ~has_bounce[:, None, None]
    level = LEAST_NOISE * (MOST_NOISE / LEAST_NOISE) ** _even(rng, count, 1)
    matrices = with_noise(matrices, level * (rng.random(level.shape) < 0.5), rng)
    return Varied(matrices if uses_colour else matrices / matrices[..., :1], chosen, has_bounce)


def out_of_distribution(matrices: Array, uses_colour: bool, rng: Generator) -> Array:
    """Changed beyond that: to another colour, or with elements that no lamp or wall would alter."""
    count, recoloured = len(matrices), len(matrices) * 2 // 3 if uses_colour else 0
    result = matrices.copy()
    strength = 0.05 + _even(rng, recoloured, 0.7)
    result[:recoloured] *= np.exp(strength * _normal(rng, recoloured, matrices.shape[1], 1))
    offsets = (0.03 + _even(rng, count - recoloured, 0.4)) * _normal(rng, count - recoloured, 1, 15)
    offsets *= rng.random(offsets.shape) < 0.1 + _even(rng, count - recoloured, 0.9)
    result[recoloured:, :, 1:] += result[recoloured:, :, :1] * offsets
    return result
