"""The steps of the method, in order. docs/materials.md explains them."""

from dataclasses import dataclass, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.progress import report
from rtilab.learning.label_maps import PALETTE
from rtilab.segment.materials.advice import lighting_advice
from rtilab.segment.materials.backdrop import backdrop_classes
from rtilab.segment.materials.classifier import Maps
from rtilab.segment.materials.full_size import label_full_size
from rtilab.segment.materials.learning import learn_classes
from rtilab.segment.materials.levels import best_level, patches, shrunk_mask
from rtilab.segment.materials.model import MaterialModel, load_model
from rtilab.segment.materials.neighbours import thinned
from rtilab.segment.materials.preview import MaterialPreview
from rtilab.segment.materials.regions import territory_prior
from rtilab.segment.materials.survey import Survey, survey_of
from rtilab.segment.materials.targets import without_targets
from rtilab.segment.materials.teaching import taught_labels
from rtilab.segment.materials.tiles import label_in_tiles
from rtilab.segment.materials.transfer import Rule, exposed, lesson_of, rule_for
from rtilab.segment.methods import Labelling
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.segment.strokes import read_painted
from rtilab.stack.pixels import load_kernels

# What smoothing and unmixing can reach, in pixels of the working level.
TILE_MARGIN = 12
# Each report is also a chance to stop for a newer stroke.
_TASK = "Finding materials"

prepare = load_kernels
preview = MaterialPreview


@dataclass(frozen=True, eq=False)
class _Classes:
    rule: Rule
    factor: int
    """The rule takes boxes of this many pixels a side."""
    count: int
    model: MaterialModel
    notes: tuple[str, ...] = ()


def label(overview: Overview, inside: Array, options: Options) -> Labelling:
    report(_TASK, 0, 3)
    planes, factor = overview.planes, overview.factor
    strokes = read_painted(options.teach, planes.info)[planes.region.slices] if options.teach else None
    given, (inside, notes) = inside, without_targets(overview, inside, options)
    strokes = None if strokes is None else strokes * given
    survey = survey_of(overview, shrunk_mask(inside, factor), options)
    notes += lighting_advice(survey.raster, survey.inside)
    if options.teach:
        classes = _taught(overview, survey, options)
    elif options.model:
        classes = _applied(overview, survey, inside, load_model(options.model))
    else:
        classes = _found(overview, survey, inside, options)
    report(_TASK, 2, 3)
    maps = _label_level(overview, survey, inside, classes, is_open=not options.teach and bool(options.model))
    report(_TASK, 3, 3)
    if classes.factor > 1:
        maps = label_full_size(planes, inside, classes.rule.describer, maps, classes.factor, strokes)
    if strokes is not None:
        np.copyto(maps.labels, strokes, where=strokes > 0)
        np.copyto(maps.confidence, 255, where=strokes > 0)
    model, small = classes.model, np.ascontiguousarray(maps.labels[::factor, ::factor])
    has_unknown = int(maps.labels.max()) > classes.count
    backdrop = () if options.model and not options.teach else backdrop_classes(small, survey)
    details: dict[str, object] = {
        "working_level": classes.factor,
        "units": len(classes.rule.classifier.units),
    }
    return Labelling(
        maps.labels, classes.count + has_unknown, notes + classes.notes, details, maps.confidence,
        maps.anomaly, model, has_unknown, model.names, model.colours, model.aside, backdrop,
    )  # fmt: skip


def _found(overview: Overview, survey: Survey, inside: Array, options: Options) -> _Classes:
    level = best_level(overview, inside, survey, options)
    found, describer = level.found, survey.describer
    classifier, labels = learn_classes(level.survey, found.labels, found.finishes)
    count, wanted = len(found.origins), (options.classes or 0) + len(options.split)
    notes = (f"the pixels fall into only {count} of the {wanted} classes asked for",) * (count < wanted)
    lessons, factor = (lesson_of(level.survey.raster, labels),), level.factor
    colours = tuple(PALETTE[origin] for origin in found.origins)
    model = MaterialModel(
        describer.recipe, lessons, factor if factor < overview.factor else None, colours=colours
    )
    prior = territory_prior(found.labels, found.regions) if found.regions and level.survey is survey else None
    return _Classes(
        Rule(describer, classifier, np.arange(count) + 1, prior=prior), factor, count, model, notes
    )


def _taught(overview: Overview, survey: Survey, options: Options) -> _Classes:
    labels, present, count = taught_labels(overview, survey, options)
    report(_TASK, 1, 3)
    classifier, labels = learn_classes(survey, labels)
    absent = sorted(set(range(1, count + 1)) - set(present.tolist()))
    notes = tuple(f"class {label} has no paint inside the region" for label in absent)
    model = MaterialModel(survey.describer.recipe, (lesson_of(survey.raster, labels),)).renumbered(
        present - 1
    )
    return _Classes(Rule(survey.describer, classifier, present), overview.factor, count, model, notes)


def _applied(overview: Overview, survey: Survey, inside: Array, model: MaterialModel) -> _Classes:
    planes, raster, mask = overview.planes, survey.raster, survey.inside
    model.check(raster.lights, planes.has_colour)
    if (factor := model.factor or overview.factor) != overview.factor:
        places = survey.places.reshape(2, -1)[:, thinned(np.flatnonzero(mask), 9)].T
        detail, mask = patches(planes, inside, factor, list(places))
        raster, mask = detail.raster, mask if mask.any() else ~mask
    rule = rule_for(model, raster, mask, planes.table.max() if planes.table.size else np.inf)
    stops = np.log2(rule.gain)
    notes = [f"{model.names[k - 1]} cannot be told from another class in these frames" for k in rule.doubted]
    if abs(stops) > 0.15:
        notes.append(
            f"the frames seem {abs(stops):.1f} stops {'brighter' if stops > 0 else 'darker'} than the model's"
        )
    if model.fitted:
        labels = rule.classifier.label(rule.describer.of_raster(raster), mask, mark_unknown=True).labels
        lesson = lesson_of(exposed(raster, 1 / rule.gain), labels * (labels <= len(model.names)))
        model = replace(
            model, lessons=(lesson,), fitted=None, factor=factor if factor < overview.factor else None
        )
    return _Classes(rule, factor, len(model.names), model, tuple(notes))


def _label_level(
    overview: Overview, survey: Survey, inside: Array, classes: _Classes, *, is_open: bool
) -> Maps:
    rule, factor, planes = classes.rule, classes.factor, overview.planes
    if factor == overview.factor:
        is_same = rule.describer is survey.describer
        features = survey.features if is_same else rule.describer.of_raster(survey.raster)
        return rule.label(features, survey.inside, classes.count, is_open=is_open)
    small = shrunk_mask(inside, factor)

    def label_tile(rows: slice, columns: slice) -> Maps:
        window = (slice(part.start * factor, part.stop * factor) for part in (rows, columns))
        features = rule.describer.of_planes(planes, factor, *window)
        return rule.label(features, small[rows, columns], classes.count, is_open=is_open)

    return label_in_tiles(small, TILE_MARGIN, label_tile, "Labelling")
