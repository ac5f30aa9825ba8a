"""Choose how far to shrink the frames, and learn the classes there.

Materials show best where their borders are a pixel or two wide and their grain has averaged out. That is
usually the whole region at about 300 pixels a side. Where it shows nothing, or things too thin to resolve,
patches are tried at finer levels.
"""

import math
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map
from rtilab.segment.materials.discovery import Discovery, MaterialMap
from rtilab.segment.materials.features import Describer
from rtilab.segment.materials.neighbours import thinned
from rtilab.segment.materials.survey import Survey
from rtilab.segment.options import Options
from rtilab.segment.overview import OVERVIEW_PIXELS, Overview
from rtilab.stack.pixels import pooled
from rtilab.stack.planes import Planes

LEVEL_STEP = 4
PATCHES, PATCH_SIDE = 9, 112


def shrunk_mask(inside: Array, factor: int) -> Array:
    """Boxes that lie wholly inside, or if there is none, those that reach inside."""
    if factor == 1:
        return inside
    small = pooled(inside, factor, np.logical_and)
    return small if small.any() else pooled(inside, factor, np.logical_or)


@dataclass(frozen=True, eq=False)
class Level:
    factor: int
    survey: Survey
    """The whole region at the overview, and patches side by side at finer levels."""
    found: Discovery


def best_level(
    overview: Overview, inside: Array, describer: Describer, survey: Survey, options: Options
) -> Level:
    def discover(factor: int, survey: Survey) -> Level:
        return Level(factor, survey, MaterialMap(survey.inside, options.classes, options.seed).update(survey))

    planes, factor = overview.planes, overview.factor
    best = first = discover(factor, survey)
    while factor > 1 and options.classes != 1 and not best.found.grouping.is_resolved:
        factor = math.ceil(factor / LEVEL_STEP) if factor > 1.5 * LEVEL_STEP else 1
        patches = _patches(planes, inside, describer, factor, _places(first))
        if patches.inside.any() and (finer := discover(factor, patches)).found.grouping.beats(
            best.found.grouping
        ):
            best = finer
    return best


def _places(level: Level) -> Array:
    """Full-size pixels to look at more closely: on the borders of each class in turn."""
    labels = level.found.labels
    is_border = (labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))
    present = np.unique(labels[labels > 0])
    candidates = np.where(is_border, labels, 0) if len(present) > 1 else labels
    each = -(-PATCHES // len(present))
    chosen = np.concatenate([thinned(np.flatnonzero(candidates == label), each) for label in present])
    return np.column_stack(np.unravel_index(chosen, labels.shape)) * level.factor


def _patches(planes: Planes, inside: Array, describer: Describer, factor: int, places: Array) -> Survey:
    fits_whole = inside.size <= 2.5 * OVERVIEW_PIXELS * factor**2
    sides = np.array(planes.shape) if fits_whole else np.minimum(PATCH_SIDE * factor, planes.shape)

    def cut(place: Array) -> Survey:
        corner = np.clip(place - sides // 2, 0, planes.shape - sides)
        rows, columns = map(slice, corner, corner + sides)
        return Survey.of(
            planes.raster(factor, rows, columns), shrunk_mask(inside[rows, columns], factor), describer
        )

    return Survey.side_by_side(thread_map(cut, places[:1] if fits_whole else places))
