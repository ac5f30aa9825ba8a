"""The live map: the same steps at the overview, on a map of colours that carries on from frame to frame."""

from contextlib import suppress

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.advice import lighting_advice
from rtilab.segment.materials.backdrop import backdrop_classes
from rtilab.segment.materials.colour_groups import GRID
from rtilab.segment.materials.discovery import discover
from rtilab.segment.materials.learning import is_solid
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

FRAMES_BETWEEN_SEARCHES = 8
# Under fewer lights than this, a model's classes cannot be told apart yet.
FEWEST_FOR_A_MODEL = 8


class MaterialPreview:
    def __init__(self, planes: Planes, options: Options) -> None:
        self._options, self._searched_at = options, 0
        self._inside = np.zeros(0, bool)

    def update(self, overview: Overview, inside: Array) -> Labelling:
        options, frames = self._options, len(overview.planes.indices)
        if frames >= self._searched_at + FRAMES_BETWEEN_SEARCHES:
            self._searched_at, inside = frames, without_targets(overview, inside, options)[0]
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
            labels, count = without_streaks(found.labels, is_solid(found.labels), 3), len(found.origins)
        return Labelling(labels, count, notes, backdrop=backdrop_classes(labels, survey))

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
