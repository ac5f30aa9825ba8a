"""Turn a height map into numbers, the same way for training and for use."""

from collections.abc import Collection
from typing import Annotated

import imagecodecs
import numpy as np
from PIL import Image
from pydantic import Field
from scipy.fft import next_fast_len

from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError
from rtilab.shape.heights import HeightMap
from rtilab.topography.filters import FILTERS, GaussianFilter
from rtilab.topography.form import Form, remove_form
from rtilab.topography.holes import inpainted
from rtilab.topography.iso25178 import UNITS, field_parameters
from rtilab.topography.marks import ANGLES, WAVES, fingerprint
from rtilab.topography.pyramid import LEVELS, STATISTICS, pyramid_statistics
from rtilab.topography.reading import Positive

MAX_SCALES = 60
LEAST_SIDE = 16
Bits = Annotated[int, Field(ge=8, le=16)]
_Side = Annotated[int, Field(ge=LEAST_SIDE, le=100_000)]
Features = dict[str, Array]
"""By name: one map's numbers, or those of many maps along the first axis."""
# Above its scale a parameter counts by its logarithm, which makes a ratio of two a straight boundary.
# Std is an angle, and the other three left out are repeats.
_ISO_SCALES = {name: 1e-9 for name in UNITS if name not in ("Std", "Smrk1", "Smrk2", "Vm")} | {"Ssk": 1}
_SAME_PIXEL = 0.01
_COARSEST_PIXEL = 1.25
_MULTISCALE_ISO_SIDE = 256
_WAVINESS_CUTOFFS = 2.0 ** np.arange(2, 11)


class Recipe(Document):
    """What the training maps fixed. Lengths are in µm, or in pixels if `pixel_size` is None."""

    pixel_size: Positive | None = None
    shape: tuple[_Side, _Side]
    """The usual shorter and longer side of a map, in pixels."""
    form: Form
    cutoffs: Annotated[tuple[Positive, ...], Field(min_length=1, max_length=MAX_SCALES)]
    bits: Bits
    places: Annotated[tuple[int, ...], Field(min_length=LEVELS, max_length=LEVELS)]
    """At each level of the pyramid, how many places of a map to use."""

    @property
    def spacing(self) -> tuple[float, float]:
        return (self.pixel_size or 1.0,) * 2

    @property
    def filterings(self) -> list[tuple[str, float]]:
        return [(name, cutoff) for cutoff in self.cutoffs for name in FILTERS]

    def shapes(self, wanted: Collection[str]) -> dict[str, tuple[int, ...]]:
        """Of one map's features."""
        images, iso = len(self.filterings), len(_ISO_SCALES) + 2
        shapes = {
            "pyramid": (LEVELS, STATISTICS), "waviness": (len(_WAVINESS_CUTOFFS), 3),
            "marks": (ANGLES, len(WAVES)), "modes": (images, 35),
            "multiscale-sa": (images,), "iso": (iso,), "multiscale-iso": (images, iso),
        }  # fmt: skip
        return {name: shapes[name] for name in wanted}


def _trimmed(heights: Array) -> Array:
    """Without the rows and columns at its edges in which nothing was measured."""
    rows, columns = (np.flatnonzero(~np.isnan(heights).all(axis)) for axis in (1, 0))
    return heights[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] if len(rows) else heights[:0, :0]


def _resampled(heights: Array, ratios: Array) -> Array:
    width, height = (int(side / ratio) for side, ratio in zip(heights.shape[::-1], ratios, strict=True))
    if min(width, height) < 1:
        return heights[:0, :0]
    box = (0, 0, width * ratios[0], height * ratios[1])
    return _trimmed(
        np.array(Image.fromarray(inpainted(heights)).resize((width, height), Image.Resampling.BICUBIC, box))
    )


def prepared(surface: HeightMap, pixel_size: float | None, form: str) -> Array:
    """The texture alone, on square pixels of that size."""
    if pixel_size and not surface.pixel_size:
        raise RtilabError(f"{surface.name} does not give its pixel size; give `pixel_size` in µm")
    ratios = pixel_size / np.array(surface.spacing) if pixel_size else np.ones(2)
    if ratios.min() < 1 / _COARSEST_PIXEL:
        raise RtilabError(
            f"{surface.name} has pixels of {max(surface.spacing):.4g} µm, "
            f"too coarse for a model trained at {pixel_size:.4g} µm"
        )
    heights = remove_form(_trimmed(surface.heights), form).astype(np.float32)
    if np.abs(ratios - 1).max() > _SAME_PIXEL:
        heights = _resampled(heights, ratios)
    if min(heights.shape) < LEAST_SIDE:
        at = f" of {pixel_size:.4g} µm" if pixel_size else ""
        raise RtilabError(f"too small: a map needs {LEAST_SIDE} × {LEAST_SIDE} pixels{at}; {surface}")
    return heights


def too_sparse(surface: HeightMap) -> RtilabError:
    return RtilabError(f"too few measured points lie side by side to show a texture; {surface}")


def _iso_features(heights: Array, spacing: tuple[float, float]) -> Array:
    found = field_parameters(heights, spacing)
    lay = np.radians(2 * found["Std"])
    logarithms = np.arcsinh([found[name] / scale for name, scale in _ISO_SCALES.items()])
    return np.append(logarithms, [np.cos(lay), np.sin(lay)])


def _waviness(heights: Array, shape: tuple[int, int]) -> Array:
    """Size and shape of the height distribution above each wavelength, up to the map's own size.

    This reaches longer waves than the pyramid, but would betray an outline. So it is NaN, and unused,
    unless the map is a whole rectangle of the usual size.
    """
    table, whole = np.full((len(_WAVINESS_CUTOFFS), 3), np.nan), inpainted(heights)
    if np.isnan(whole).mean() > 0.01 or not np.allclose(sorted(whole.shape), shape, rtol=0.03):
        return table
    smoother = GaussianFilter(np.nan_to_num(whole), (1, 1))
    for row, cutoff in zip(table, _WAVINESS_CUTOFFS[shape[0] >= _WAVINESS_CUTOFFS], strict=False):
        stride = max(1, int(cutoff / 8))
        waves = smoother.low_pass(cutoff)[::stride, ::stride]
        size, sq = np.abs(waves), waves.std() + 1e-12
        row[:] = np.log(sq), size.mean() / sq, np.mean(waves * size) / sq**2
    return table


def _thinned(heights: Array, name: str, cutoff: float, step: float) -> tuple[Array, tuple[float, float]]:
    """A bounded sample for the slow ISO set: fewer points if the filter left it smooth, and a window."""
    stride = 1 if name == "high-pass" else max(1, int(cutoff / step / 10))
    points, side = heights[::stride, ::stride], _MULTISCALE_ISO_SIDE
    tiles = [
        points[top : top + side, left : left + side]
        for top in np.linspace(0, max(len(points) - side, 0), 3, dtype=int)
        for left in np.linspace(0, max(points.shape[1] - side, 0), 3, dtype=int)
    ]
    return min(tiles, key=lambda tile: np.count_nonzero(np.isnan(tile))), (stride * step,) * 2


def _filtered_features(heights: Array, recipe: Recipe, wanted: Collection[str]) -> Features:
    from rtilab.topography.hevc import grey_levels, mode_histogram

    if np.isnan(heights).any():
        # More holes change little, and the transforms are several times quicker at these sizes.
        margins = [(0, next_fast_len(side, real=True) - side) for side in heights.shape]
        heights = np.pad(heights, margins, constant_values=np.nan)
    measured = ~np.isnan(heights)
    found: dict[str, list[Array | float]] = {name: [] for name in wanted}
    images = GaussianFilter(heights, recipe.spacing).decompose(recipe.cutoffs)
    for (name, cutoff), image in zip(recipe.filterings, images, strict=True):
        if "modes" in wanted:
            found["modes"].append(mode_histogram(grey := grey_levels(image, recipe.bits), recipe.bits))
        if "compressed" in wanted:
            levels = (grey[measured] >> recipe.bits - 8).astype(np.uint8)
            found["compressed"].append(len(imagecodecs.lzw_encode(levels.tobytes())) / len(levels))
        if "multiscale-sa" in wanted:
            values = image[measured]
            found["multiscale-sa"].append(np.log(np.abs(values - values.mean()).mean() + 1e-12))
        if "multiscale-iso" in wanted:
            found["multiscale-iso"].append(_iso_features(*_thinned(image, name, cutoff, recipe.spacing[0])))
    return {name: np.array(rows, float) for name, rows in found.items()}


def describe(surface: HeightMap, recipe: Recipe, wanted: Collection[str]) -> Features:
    heights = prepared(surface, recipe.pixel_size, recipe.form)
    found = {}
    if "pyramid" in wanted:
        found["pyramid"] = pyramid_statistics(heights, recipe.places)
    if "waviness" in wanted:
        found["waviness"] = _waviness(heights, recipe.shape)
    if "marks" in wanted:
        found["marks"] = fingerprint(inpainted(heights), recipe.shape[1])
    if "iso" in wanted:
        found["iso"] = _iso_features(heights, recipe.spacing)
    if filtered := set(wanted) - found.keys():
        found |= _filtered_features(heights, recipe, filtered)
    return found
