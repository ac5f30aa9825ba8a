"""From highlights on mirror spheres to light directions. Lengths are in pixels at the table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from rtilab.core.arrays import Array
from rtilab.stack.light_fit import Relief
from rtilab.stack.light_list import LOWEST_Z
from rtilab.stack.spheres.highlights import TRUSTED, SphereView

FULL_FRAME_DIAGONAL_MM = 43.27
FAR = 1e9
# Spheres that differ by this much about a light halve the confidence in it.
DISAGREEMENT_DEG = 20.0
_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}


def focal_pixels(frame: Path, width: int, height: int, equivalent_mm: float | None) -> float | None:
    """From a 35 mm equivalent focal length, or from the EXIF of a JPEG that has not been cropped."""
    if not equivalent_mm and frame.suffix.lower() in (".jpg", ".jpeg"):
        with Image.open(frame) as image:
            exif, tag = image.getexif().get_ifd(ExifTags.IFD.Exif), ExifTags.Base
        if (exif.get(tag.ExifImageWidth), exif.get(tag.ExifImageHeight)) != (width, height):
            return None
        unit = _MM_PER_UNIT.get(exif.get(tag.FocalPlaneResolutionUnit, 2), 25.4)
        pixels = float(exif.get(tag.FocalLength, 0)) * float(exif.get(tag.FocalPlaneXResolution, 0)) / unit
        if not (equivalent_mm := exif.get(tag.FocalLengthIn35mmFilm)):
            return pixels if pixels > width / 4 else None
    return float(np.hypot(width, height) * equivalent_mm / FULL_FRAME_DIAGONAL_MM) if equivalent_mm else None


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return unit


def degrees_between(one: Array, other: Array) -> Array:
    return np.asarray(np.degrees(np.arccos((one * other).sum(-1).clip(-1, 1))))


def _reflected_rays(view: SphereView, middle: complex, focal: float) -> tuple[Array, Array]:
    """Where each camera ray meets the sphere, from the table under the image centre, and where it goes."""

    def in_space(points: Array) -> Array:
        return np.stack([(points - middle).real, (middle - points).imag, np.zeros(points.shape)], -1)

    centre, seen = in_space(np.array(view.sphere.centre)), in_space(view.highlights)
    towards_camera = _unit([0, 0, focal] - seen)
    # Off the axis a sphere's image is stretched outwards, and the circle is the mean of both ways.
    cosine = focal / np.hypot(focal, np.linalg.norm(centre))
    radius = view.sphere.radius * 2 * cosine / (1 + cosine)
    across = (seen - centre) / radius
    across -= towards_camera * (across * towards_camera).sum(1, keepdims=True)
    facing = np.sqrt((1 - (across**2).sum(1, keepdims=True)).clip(0))
    normals = _unit(across + facing * towards_camera)
    return centre + radius * (normals + np.array([0, 0, 1])), 2 * facing * normals - towards_camera


def _on_dome(origins: Array, rays: Array, radius: Array) -> Array:
    """The direction, from the dome's centre, of the point where each ray meets the dome."""
    along = (origins * rays).sum(-1, keepdims=True)
    reach = np.sqrt((along**2 + radius**2 - (origins**2).sum(-1, keepdims=True)).clip(0)) - along
    return _unit(origins + reach * rays)


def light_directions(
    views: Sequence[SphereView],
    size: tuple[int, int],
    focal: float | None,
    dome_radius: float | None,
    relief: Relief | None = None,
) -> tuple[Array, Array]:
    """N × 3 directions from the image centre, and a confidence in each.

    An unknown `focal` or `dome_radius` is the one that makes several spheres agree; with one, it is endless.
    """
    middle = complex(size[0] - 1, size[1] - 1) / 2
    trust = np.array([view.confidence for view in views])
    weights = trust**2 + 1e-9

    def from_each(focal: float, radii: Array) -> Array:
        origins, rays = np.stack([_reflected_rays(view, middle, focal) for view in views], axis=1)
        return _on_dome(origins, rays, radii.reshape(-1, 1, 1, 1))

    def merged(focal: float, radii: Array) -> tuple[Array, Array]:
        """For each of the radii."""
        each = from_each(focal, radii)
        mean = _unit((weights[..., None] * each).sum(1, keepdims=True))
        return mean[:, 0], 2 * (degrees_between(each, mean) * weights).sum(1) / weights.sum(0)

    farthest = max(abs(view.sphere.centre - middle) + view.sphere.radius for view in views)
    tries = farthest / np.linspace(1e-6, 0.95, 48) if len(views) > 1 else np.array([FAR])
    radii = np.array([dome_radius]) if dome_radius else tries
    focal = focal or min(tries, key=lambda each: np.median(merged(each, radii)[1], axis=1).min())
    directions, disagreement = merged(focal, radii)
    best = np.median(disagreement, axis=1).argmin()
    found, confidence = directions[best], trust.max(0) / (1 + (disagreement[best] / DISAGREEMENT_DEG) ** 2)
    is_agreed = disagreement[best] < DISAGREEMENT_DEG / 2
    if relief and (expected := relief.expected(found, is_agreed & (confidence >= TRUSTED))) is not None:
        # The object's own shading says roughly where each light was, and so which sphere to believe.
        each = from_each(focal, radii[best])[0]
        misses = np.linalg.norm(each - expected, axis=-1) + (trust < TRUSTED)
        nearest = misses.argmin(0), np.arange(len(found))
        is_settled = ~is_agreed & (misses[nearest] < 0.7)
        found[is_settled], confidence[is_settled] = each[nearest][is_settled], trust[nearest][is_settled]
        confidence[relief.misplaced(found)] = 0
    confidence[found[:, 2] < LOWEST_Z] = 0
    return found, confidence
