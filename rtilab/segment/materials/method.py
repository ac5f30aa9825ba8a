"""The steps of the method, in order. docs/materials.md explains them."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.progress import report
from rtilab.segment.materials.advice import lighting_advice
from rtilab.segment.materials.classifier import Maps
from rtilab.segment.materials.features import Describer, recipe_for
from rtilab.segment.materials.full_size import label_full_size
from rtilab.segment.materials.learning import learn_classes
from rtilab.segment.materials.levels import Level, best_level, shrunk_mask
from rtilab.segment.materials.model import MaterialModel, bands_of, load_model
from rtilab.segment.materials.preview import MaterialPreview
from rtilab.segment.materials.spheres import without_spheres
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.teaching import read_painted, spread_paint
from rtilab.segment.materials.tiles import label_in_tiles
from rtilab.segment.methods import Labelling
from rtilab.segment.nearest import load_kernel
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.stack.planes import Planes, Raster

# What smoothing and unmixing can reach, in pixels of the working level.
TILE_MARGIN = 12

prepare = load_kernel
preview = MaterialPreview


def label(overview: Overview, inside: Array, options: Options) -> Labelling:
    report("Finding materials", 0, 1)
    planes, factor, raster = overview.planes, overview.factor, overview.raster()
    inside, notes = without_spheres(overview.sharp(), overview.sharp_factor, inside)
    small = shrunk_mask(inside, factor)
    notes += lighting_advice(raster, small)
    if options.model:
        model = load_model(options.model)
        model.check(raster.lights, planes.has_colour)
    else:
        model = _learn(overview, raster, inside, small, options)
    describer, is_open = Describer(model.recipe, raster.lights), bool(options.model or options.teach)
    if model.factor == factor:
        maps = model.classifier.label(describer.of_raster(raster), small, mark_unknown=is_open)
    else:
        maps = _label_level(planes, inside, describer, model, is_open)
    if model.factor > 1:
        maps = label_full_size(planes, inside, describer, maps, model.factor)
    count = model.classifier.units.class_count
    if options.classes and count < options.classes and not is_open:
        notes += (f"the pixels fall into only {count} of the {options.classes} classes asked for",)
    details: dict[str, object] = {"working_level": model.factor, "units": len(model.classifier.units)}
    has_unknown = int(maps.labels.max()) > count
    return Labelling(
        maps.labels, count + has_unknown, notes, details, maps.confidence, maps.anomaly, model, has_unknown
    )


def _learn(
    overview: Overview, raster: Raster, inside: Array, small: Array, options: Options
) -> MaterialModel:
    describer = Describer(recipe_for(raster, small, options.by), raster.lights)
    survey, factor = Survey.of(raster, small, describer), overview.factor
    if options.teach:
        painted = _painted_boxes(overview.planes, small, factor, options)
        level = Level(factor, survey, spread_paint(survey, painted, options.seed))
    else:
        level = best_level(overview, inside, describer, survey, options)
    classifier = learn_classes(level.survey, level.found)
    return MaterialModel(classifier, describer.recipe, bands_of(raster.lights), level.factor)


def _painted_boxes(planes: Planes, small: Array, factor: int, options: Options) -> Array:
    assert options.teach
    strokes = read_painted(options.teach, planes.info)
    painted = np.zeros(small.shape, np.uint8)
    for each in range(1, int(strokes.max()) + 1):
        boxes = shrunk_mask(strokes[planes.region.slices] == each, factor) & small
        painted[boxes] = each
    if missing := sorted(set(range(1, int(strokes.max()) + 1)) - set(np.unique(painted).tolist())):
        raise RtilabError(f"{options.teach}: class {missing[0]} has no paint of its own inside the region")
    return painted


def _label_level(
    planes: Planes, inside: Array, describer: Describer, model: MaterialModel, is_open: bool
) -> Maps:
    factor, small = model.factor, shrunk_mask(inside, model.factor)

    def label_tile(rows: slice, columns: slice) -> Maps:
        window = (slice(part.start * factor, part.stop * factor) for part in (rows, columns))
        features = describer.of_planes(planes, factor, *window)
        return model.classifier.label(features, small[rows, columns], mark_unknown=is_open)

    return label_in_tiles(small, TILE_MARGIN, label_tile, "Labelling")
