"""Choose how far to shrink the frames, and find the classes there.

Materials show best where their borders are a pixel or two wide and their grain has averaged out. That is
usually the whole region at about 300 pixels a side. Where it shows no two solid classes, patches are tried at
finer levels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.discovery import Discovery, discover
from rtilab.segment.materials.learning import is_solid
from rtilab.segment.materials.neighbours import thinned
from rtilab.segment.materials.survey import Survey, side_by_side
from rtilab.segment.options import Options
from rtilab.segment.overview import OVERVIEW_PIXELS, Detail, Overview, read_detail
from rtilab.stack.pixels import pooled
from rtilab.stack.planes import Planes
from rtilab.stack.region import Region

LEVEL_STEP = 4
PATCHES, PATCH_SIDE = 9, 112


def shrunk_mask(inside: Array, factor: int) -> Array:
    """Boxes that lie wholly inside, or if there is none, those that reach inside."""
    small = pooled(inside, factor, np.logical_and)
    return small if small.any() else pooled(inside, factor, np.logical_or)


@dataclass(frozen=True, eq=False)
class Level:
    factor: int
    survey: Survey
    """The whole region at the overview, and patches side by side at finer levels."""
    found: Discovery


def best_level(overview: Overview, inside: Array, survey: Survey, options: Options) -> Level:
    planes, factor = overview.planes, overview.factor
    split_at = options.split_places(planes.region)
    best = first = Level(factor, survey, discover(survey, options.classes, split_at))
    while factor > 1 and options.classes != 1 and not _is_resolved(best.found):
        factor = math.ceil(factor / LEVEL_STEP) if factor > 1.5 * LEVEL_STEP else 1
        places = [*(place for place in split_at if np.ndim(place)), *_places(first)]
        detail, mask = patches(planes, inside, factor, places)
        if mask.any():
            finer = Survey.of(detail, mask, survey.describer)
            found = discover(finer, options.classes, split_at)
            if found.strongest > max(best.found.strongest, 0):
                best = Level(factor, finer, found)
    return best


def _is_resolved(found: Discovery) -> bool:
    return found.strongest > 0 and is_solid(found.labels).sum() > 1


def _places(level: Level) -> list[Array]:
    """Full-size pixels to look at more closely: on the borders of each class in turn."""
    labels = level.found.labels
    is_border = (labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))
    present = np.unique(labels[labels > 0])
    candidates = np.where(is_border, labels, 0) if len(present) > 1 else labels
    each = -(-PATCHES // len(present))
    chosen = np.concatenate([thinned(np.flatnonzero(candidates == label), each) for label in present])
    return list(level.survey.places.reshape(2, -1)[:, chosen].T)


def patches(planes: Planes, inside: Array, factor: int, places: Sequence[Array]) -> tuple[Detail, Array]:
    """Round each of the places, or the whole region if that is small enough; and their mask."""
    fits_whole = inside.size <= 2.5 * OVERVIEW_PIXELS * factor**2
    sides = np.array(planes.shape) if fits_whole else np.minimum(PATCH_SIDE * factor, planes.shape)
    corners = [
        np.clip(place - sides // 2, 0, planes.shape - sides) for place in places[: 1 if fits_whole else None]
    ]
    windows = [Region(*map(int, (*corner[::-1], *sides[::-1]))) for corner in corners]
    masks = [pooled(inside[window.slices], factor, np.logical_and) for window in windows]
    return side_by_side([read_detail(planes, factor, window) for window in windows], masks)
