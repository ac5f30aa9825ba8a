"""The live map: the same steps at the overview, on a map of colours that carries on from frame to frame."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.advice import lighting_advice
from rtilab.segment.materials.backdrop import backdrop_classes
from rtilab.segment.materials.colour_groups import GRID
from rtilab.segment.materials.discovery import discover
from rtilab.segment.materials.features import Describer, Recipe
from rtilab.segment.materials.learning import is_solid, relabelled
from rtilab.segment.materials.model import load_model
from rtilab.segment.materials.smoothing import without_streaks
from rtilab.segment.materials.survey import Survey, survey_of
from rtilab.segment.materials.targets import without_targets
from rtilab.segment.materials.teaching import taught_labels
from rtilab.segment.materials.transfer import rule_for
from rtilab.segment.methods import Labelling
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.stack.planes import Planes

FRAMES_BETWEEN_TARGETS = 8
# Under fewer lights than this, a model's classes cannot be told apart yet.
FEWEST_FOR_A_MODEL = 8


def _tidy(labels: Array) -> Array:
    return without_streaks(labels, is_solid(labels), 3)


@dataclass(frozen=True, eq=False)
class _Search:
    frames: int
    found: Labelling
    recipe: Recipe


class MaterialPreview:
    """Classes are sought while the camera works, so a new frame need only place their borders again."""

    def __init__(self, planes: Planes, options: Options) -> None:
        self._options, self._targets_at = options, 0
        self._inside = np.zeros(0, bool)
        self._last: _Search | None = None
        self._ready: _Search | None = None

    def look_ahead(self, overview: Overview, inside: Array) -> None:
        if not (self._options.teach or self._options.model):
            if not self._last or self._last.frames != len(overview.planes.indices):
                self._search(overview, inside)
            self._ready = self._last

    def update(self, overview: Overview, inside: Array) -> Labelling:
        ready, self._ready = self._ready, None
        if not ready or ready.frames + 1 != len(overview.planes.indices):
            return self._search(overview, inside)
        raster, found = overview.raster(), ready.found
        if found.count == 1:
            return found
        features = Describer(ready.recipe, raster.lights).of_raster(raster)
        return replace(found, labels=_tidy(relabelled(features, found.labels)))

    def _search(self, overview: Overview, inside: Array) -> Labelling:
        options, frames = self._options, len(overview.planes.indices)
        if frames >= self._targets_at + FRAMES_BETWEEN_TARGETS:
            self._targets_at, inside = frames, without_targets(overview, inside, options)[0]
        elif self._inside.size:
            inside = self._inside
        if not np.array_equal(inside, self._inside):
            self._inside, self._som = inside, OnlineSom(GRID, 1)
        survey = survey_of(overview, inside, options)
        notes = lighting_advice(survey.raster, inside)
        if options.teach:
            labels, present, count = taught_labels(overview, survey, options)
            labels = np.append(0, present).astype(np.uint8)[labels]
        elif frames >= FEWEST_FOR_A_MODEL and (applied := self._applied(survey, notes)):
            return applied
        else:
            found = discover(survey, options.classes, options.split_places(overview.planes.region), self._som)
            labels, count = _tidy(found.labels), len(found.origins)
        labelling = Labelling(labels, count, notes, backdrop=backdrop_classes(labels, survey))
        self._last = _Search(frames, labelling, survey.describer.recipe)
        return labelling

    def _applied(self, survey: Survey, notes: tuple[str, ...]) -> Labelling | None:
        """None without a model, or while the lights so far do not suit it."""
        if self._options.model:
            model, raster = load_model(self._options.model), survey.raster
            with suppress(RtilabError):
                model.check(raster.lights, raster.colour is not None)
                rule, count = rule_for(model, raster, survey.inside, 1), len(model.names)
                labels = rule.label(
                    rule.describer.of_raster(raster), survey.inside, count, is_open=True
                ).labels
                has_unknown = int(labels.max()) > count
                return Labelling(
                    labels, count + has_unknown, notes, has_unknown=has_unknown, names=model.names,
                    colours=model.colours, aside=model.aside,
                )  # fmt: skip
        return None
