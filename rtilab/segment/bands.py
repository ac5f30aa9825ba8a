"""Divide the classes of a map where frames under UV or IR show a difference that white light does not."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from rtilab.core.arrays import Array
from rtilab.segment.methods import Labelling
from rtilab.segment.options import MAX_CLASSES, Options
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

WORKING_SIDE = 1200
# In linear light. Darker values are mostly noise, which a logarithm would magnify.
BLACK = 0.004
# Of the natural logarithm of brightness.
BIN, LEAST_CONTRAST = 0.02, 0.25
# Between two materials the histogram falls to this share of the lower peak. Shading and blends have no gap.
DEEPEST_VALLEY = 0.2
LEAST_SHARE, LEAST_PIXELS = 0.003, 30
NAMES = {"uv": "ultraviolet", "ir": "infrared"}


@dataclass(frozen=True, eq=False)
class BandPictures:
    levels: Array
    """C × H × W: the logarithm of each channel of each band's mean frame."""
    names: list[str]
    """The band of each channel."""

    @classmethod
    def of(cls, stack: Stack, region: Region) -> "BandPictures | None":
        levels, names, shrink = [], [], factor_for_side((region.height, region.width), WORKING_SIDE)
        for band, frames in stack.bands.items():
            each = (frames.light(region, shrink=shrink, frames=[i], colour=True) for i in range(len(frames)))
            mean = np.atleast_3d(sum(light.values[0] for light in each) / len(frames))
            levels += [
                ndimage.gaussian_filter(np.log(c.clip(0) + BLACK), 0.7) for c in np.moveaxis(mean, 2, 0)
            ]
            names += [NAMES.get(band, band)] * mean.shape[2]
        return cls(np.array(levels), names) if levels else None


def _best_cut(values: Array, least: int) -> tuple[float, float]:
    """How deep the clearest valley between two modes is, as a share of the lower one, and where to cut."""
    lowest = float(values.min())
    counts = np.bincount(((values - lowest) / BIN).astype(int))
    density, below = ndimage.gaussian_filter1d(counts.astype(float), 1.5, mode="constant"), counts.cumsum()
    left, right = np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
    # The root is the count's own noise, so that a few stray pixels make no mode.
    depth = (density + np.sqrt(density) + 1) / np.minimum(left, right).clip(1e-9)
    depth[(below < least) | (len(values) - below < least)] = np.inf
    valley = lowest + (depth.argmin() + 1) * BIN
    if not depth.min() < DEEPEST_VALLEY:
        return np.inf, valley
    low, high = np.median(values[values < valley]), np.median(values[values >= valley])
    # Pixels on a border lie halfway, wherever an empty valley happens to begin.
    halfway = np.log((np.exp(low) + np.exp(high)) / 2)
    is_gap = depth[int((halfway - lowest) / BIN)] < DEEPEST_VALLEY
    return float(depth.min()) if high - low > LEAST_CONTRAST else np.inf, float(halfway if is_gap else valley)


def _resized(picture: Array, shape: tuple[int, ...]) -> Array:
    import cv2

    way = cv2.INTER_NEAREST_EXACT if picture.dtype == np.uint8 else cv2.INTER_LINEAR
    return cv2.resize(picture, shape[::-1], interpolation=way)


def split_by_bands(labelling: Labelling, bands: BandPictures | None, options: Options) -> Labelling:
    """New classes come last. Only classes that were found, and not counted, taught or given, are divided."""
    is_free = options.method == "materials" and options.by == "material"
    if not (bands and is_free) or options.classes or options.teach or options.model:
        return labelling
    labels, count, notes = labelling.labels.copy(), labelling.count, list(labelling.notes)
    waiting = list(range(1, count + 1))
    while waiting and count < MAX_CLASSES:
        number = waiting.pop(0)
        small = _resized(labels, bands.levels.shape[1:])
        # The bands are blurred, and a lens focuses them a little differently.
        inner = ndimage.minimum_filter(small == number, 7)
        if inner.sum() < 2 * (least := max(LEAST_PIXELS, int(LEAST_SHARE * np.count_nonzero(small)))):
            continue
        (depth, cut), channel = min(
            (_best_cut(level[inner], least), c) for c, level in enumerate(bands.levels)
        )
        if depth < DEEPEST_VALLEY:
            is_dark = (bands.levels[channel][inner] < cut).mean() < 0.5
            # Each pixel of the rim goes with the nearest one inside.
            nearest = ndimage.distance_transform_edt(~inner, return_distances=False, return_indices=True)
            level = _resized(bands.levels[channel][*nearest], labels.shape)
            labels[(labels == number) & ((level < cut) == is_dark)] = (count := count + 1)
            look = "darker" if is_dark else "brighter"
            notes.append(
                f"class {count} is like class {number} in white light, but {look} in {bands.names[channel]}"
            )
            waiting += [number, count]
    return replace(labelling, labels=labels, count=count, notes=tuple(notes))
