"""The live map: the same discovery, on a map that carries on from frame to frame."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.advice import lighting_advice
from rtilab.segment.materials.discovery import MaterialMap
from rtilab.segment.materials.features import Describer, recipe_for
from rtilab.segment.materials.grouping import SOLID
from rtilab.segment.materials.smoothing import without_streaks
from rtilab.segment.materials.spheres import without_spheres
from rtilab.segment.materials.survey import Survey
from rtilab.segment.methods import Labelling
from rtilab.segment.options import Options
from rtilab.stack.planes import Planes, Raster

FRAMES_BETWEEN_SPHERE_SEARCHES = 8


class MaterialPreview:
    """A taught model needs all of its lights, so until the last frame the preview finds classes by itself."""

    def __init__(self, planes: Planes, options: Options) -> None:
        self._options, self._searched_at = options, 0
        self._inside = np.zeros(0, bool)

    def update(self, raster: Raster, inside: Array) -> Labelling:
        options = self._options
        if len(raster.signals) >= self._searched_at + FRAMES_BETWEEN_SPHERE_SEARCHES:
            self._searched_at = len(raster.signals)
            inside = without_spheres(raster, 1, inside)[0]
        elif self._inside.size:
            inside = self._inside
        if not np.array_equal(inside, self._inside):
            self._inside, self._map = inside, MaterialMap(inside, options.classes, options.seed)
        describer = Describer(recipe_for(raster, inside, options.by), raster.lights)
        found = self._map.update(Survey.of(raster, inside, describer))
        labels = without_streaks(found.labels, found.grouping.solidity > SOLID, 3)
        return Labelling(labels, int(labels.max()), lighting_advice(raster, inside))
