"""The live map: the same discovery, on a map that carries on from frame to frame."""

from rtilab.core.arrays import Array
from rtilab.segment.materials.advice import lighting_advice
from rtilab.segment.materials.discovery import MaterialMap, solid_labels
from rtilab.segment.materials.features import Describer, recipe_for
from rtilab.segment.methods import Labelling
from rtilab.segment.options import Options
from rtilab.stack.planes import Planes, Raster


class MaterialPreview:
    def __init__(self, planes: Planes, options: Options) -> None:
        self._options = options
        self._map: MaterialMap | None = None

    def update(self, raster: Raster, inside: Array) -> Labelling:
        options = self._options
        describer = Describer(recipe_for(raster, inside, options.by), raster.lights)
        self._map = self._map or MaterialMap(inside, options.classes, describer.colour_features, options.seed)
        labels = solid_labels(self._map.update(describer.of_raster(raster)))[0]
        notes = lighting_advice(raster.signals[:, ::3, ::3][:, inside[::3, ::3]], raster.lights)
        return Labelling(labels, int(labels.max()), notes)
