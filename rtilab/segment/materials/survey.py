"""A picture small enough to find classes in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.colour import diffuse_colour, lab_of
from rtilab.segment.materials.features import Describer, recipe_for
from rtilab.segment.options import Options
from rtilab.segment.overview import Detail, Overview
from rtilab.segment.slopes import apparent_slopes
from rtilab.stack.planes import Raster

# Slopes below this are as good as level.
LEVEL_SLOPE = 0.1
GUTTER = 10


@dataclass(frozen=True, eq=False)
class Survey:
    raster: Raster
    describer: Describer
    inside: Array
    features: Array
    """D × H × W."""
    lab: Array
    """3 × H × W: the diffuse colour."""
    steepness: Array
    brightness: Array
    """Both logarithms."""
    places: Array
    """2 × H × W: each pixel's row and column in the region at full size."""

    @classmethod
    def of(cls, detail: Detail, inside: Array, describer: Describer) -> "Survey":
        raster, floor = detail.raster, describer.recipe.floor
        steepness = np.log(apparent_slopes(raster.signals, raster.lights.directions, floor) + LEVEL_SLOPE)
        brightness = np.log(raster.signals.mean(axis=0).clip(0) + floor) * (describer.recipe.by != "finish")
        lab = lab_of(diffuse_colour(raster.signals[:: detail.colour_step], detail.colours), inside)
        return cls(
            raster, describer, inside, describer.of_raster(raster), lab, steepness, brightness, detail.places
        )

    @property
    def log_diffuse(self) -> Array:
        """The logarithm of the diffuse brightness, less a constant."""
        return np.asarray(3 * np.log(self.lab[0] + 16))

    @property
    def has_colour(self) -> bool:
        """Whether classes may be told by it."""
        return self.raster.colour is not None and self.describer.recipe.by != "finish"


def side_by_side(details: Sequence[Detail], masks: Sequence[Array]) -> tuple[Detail, Array]:
    """Patches as one picture, with gaps, so that no pixel has a neighbour in another patch."""

    def joined(arrays: Sequence[Array], axis: int = -1, *, is_mask: bool = False) -> Array:
        gap = [(0, GUTTER * (each == axis % arrays[0].ndim)) for each in range(arrays[0].ndim)]
        return np.concatenate([np.pad(a, gap) if is_mask else np.pad(a, gap, "edge") for a in arrays], axis)

    first, means = details[0], [each.raster.colour for each in details if each.raster.colour is not None]
    raster = Raster(
        joined([each.raster.signals for each in details]),
        joined(means, 1) if means else None,
        first.raster.lights,
    )
    colours = [joined(own, 1) for own in zip(*(each.colours for each in details), strict=True)]
    places = joined([each.places for each in details])
    return Detail(raster, colours, first.colour_step, places), joined(masks, is_mask=True)


def survey_of(overview: Overview, inside: Array, options: Options) -> Survey:
    """Kept with the overview, so that a new stroke or count need not make it again."""
    detail, key = overview.detail(), ("survey", options.by, inside.tobytes())
    if key not in overview.derived:
        describer = Describer(recipe_for(detail.raster, inside, options.by), detail.raster.lights)
        overview.keep(key, Survey.of(detail, inside, describer))
    return cast(Survey, overview.derived[key])
