"""A surface's own colour, in a space where materials form compact clusters."""

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.neighbours import local_covariance
from rtilab.stack.pixels import LUMA

# Each pixel's frames between these ranks of brightness hold neither shadow nor highlight.
DIFFUSE_RANKS = 0.35, 0.75
# Scales of L*, a* and b*. Dirt, varnish and shading change lightness and yellowness more than redness.
AXIS_SCALES = np.array([0.28, 2, 1], np.float32)
# Chroma is compressed as in CIE94: the stronger a colour, the more its strength varies.
CHROMA_COMPRESSION = 0.07
# How far, from 0 to 1, differences are measured against those between nearby pixels.
WHITENING = 0.65
MEDIAN_PASSES = 3
_TO_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]], np.float32)
"""From linear sRGB, relative to its white."""


def diffuse_colour(signals: Array, colours: list[Array] | None) -> Array:
    """H × W × 3 from N × H × W calibrated grey and each light's colour, of which only the ratios count."""
    levels = np.median(signals[:, ::4, ::4], axis=(1, 2), keepdims=True)
    relative = signals / np.maximum(levels, 0.05 * levels.mean() + 1e-9)
    ranked = np.sort(np.moveaxis(relative, 0, 2), axis=2)
    first = int(DIFFUSE_RANKS[0] * len(signals))
    last = max(int(DIFFUSE_RANKS[1] * len(signals)) - 1, first)
    is_diffuse = (relative >= ranked[..., first].copy()) & (relative <= ranked[..., last].copy())
    grey = (signals * is_diffuse).sum(axis=0) / is_diffuse.sum(axis=0, dtype=np.float32)
    total = np.full((*grey.shape, 3), 1e-9, np.float32)
    for colour, chosen in zip(colours or (), is_diffuse, strict=False):
        cv2.add(total, colour, total, chosen.view(np.uint8))
    return np.asarray(total * (grey / (total @ LUMA).clip(1e-9))[..., None]).clip(0)


def lab_of(diffuse: Array, inside: Array) -> Array:
    """3 × H × W, near CIELAB, exposed so that the brightest of the picture is white."""
    white = max(float(np.percentile((diffuse @ LUMA)[inside][::3], 99)), 1e-9)
    x, y, z = np.cbrt(np.tensordot(_TO_XYZ / np.float32(white), diffuse, (1, 2)) + np.float32(0.0027))
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def despeckled(layers: Array, passes: int) -> Array:
    """Median filtering averages out grain and brushwork, and makes no mixtures at borders."""
    side = 5 if min(layers.shape[1:]) >= 160 else 3
    smooth: list[Array] = [np.ascontiguousarray(layer, np.float32) for layer in layers]
    for _ in range(passes):
        smooth = [cv2.medianBlur(layer, side) for layer in smooth]
    return np.stack(smooth)


def grain_of(lightness: Array) -> Array:
    """The logarithm of how much the lightness varies from pixel to pixel."""
    ripple = abs(lightness - cv2.GaussianBlur(lightness, (0, 0), 2))
    return np.asarray(np.log(cv2.GaussianBlur(ripple, (0, 0), 3) + 0.5))


def colour_coordinates(lab: Array) -> Array:
    scaled: Array = lab * AXIS_SCALES[:, None, None]
    chroma = np.float32(CHROMA_COMPRESSION) * np.hypot(scaled[1], scaled[2]) + np.float32(1e-6)
    scaled[1:] *= np.log1p(chroma) / chroma
    return scaled


def shading_direction(coordinates: Array) -> Array:
    """How P × 3 coordinates change, for each unit of lightness, when more light falls on the same surface."""
    chroma = CHROMA_COMPRESSION * np.hypot(coordinates[:, 1:2], coordinates[:, 2:]) + 1e-6
    gain = -np.expm1(-chroma) / chroma / (coordinates[:, :1] + 16 * AXIS_SCALES[0])
    return np.column_stack([np.ones(len(gain)), coordinates[:, 1:] * gain])


def whitener(coordinates: Array, inside: Array) -> Array:
    """A 3 × 3 map of unit volume that shortens the directions in which nearby pixels differ."""
    variances, axes = np.linalg.eigh(local_covariance(coordinates, inside, (6,), 0.025))
    variances /= np.prod(variances) ** (1 / 3)
    return np.asarray(axes * variances ** (-WHITENING / 2) @ axes.T, np.float32)
