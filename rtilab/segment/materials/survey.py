"""A picture small enough to find classes in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.features import Describer
from rtilab.segment.slopes import apparent_slopes
from rtilab.stack.planes import Raster

# Slopes below this are as good as level.
LEVEL_SLOPE = 0.1
GUTTER = 10


@dataclass(frozen=True, eq=False)
class Survey:
    features: Array
    """D × H × W."""
    cues: Array
    """4 × H × W, all logarithms: steepness, brightness, and two ratios of colour. For judging borders."""
    inside: Array

    @classmethod
    def of(cls, raster: Raster, inside: Array, describer: Describer) -> "Survey":
        features, floor = describer.of_raster(raster), describer.recipe.floor
        cues = np.zeros((4, *inside.shape), np.float32)
        cues[0] = np.log(apparent_slopes(raster.signals, raster.lights.directions, floor) + LEVEL_SLOPE)
        if describer.recipe.by == "material":
            cues[1] = np.log(raster.signals.mean(axis=0).clip(0) + floor)
            if describer.recipe.has_colour:
                cues[2:] = features[-2:]
        return cls(features, cues, inside)

    @classmethod
    def side_by_side(cls, patches: Sequence["Survey"]) -> "Survey":
        """With a gap between them, so that no pixel has a neighbour in another patch."""

        def joined(arrays: list[Array]) -> Array:
            return np.concatenate(
                [np.pad(a, [(0, 0)] * (a.ndim - 1) + [(0, GUTTER)]) for a in arrays], axis=-1
            )

        return cls(
            *(joined([getattr(patch, part) for patch in patches]) for part in ("features", "cues", "inside"))
        )
