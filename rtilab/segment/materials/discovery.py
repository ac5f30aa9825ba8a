"""Find the classes in a picture of features, with no help."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.borders import Borders
from rtilab.segment.materials.grouping import Grouping, group_units
from rtilab.segment.materials.metric import project, slow_directions
from rtilab.segment.materials.smoothing import decide
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.units import Units, shape_units
from rtilab.segment.sampling import sample_pixels

GRID_SIDE = 6
SAMPLED_PIXELS = 24_000
SHAPING_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Discovery:
    labels: Array
    """H × W, from 1."""
    is_odd: Array
    """Pixels of groups too small to be a class."""
    grouping: Grouping


class MaterialMap:
    """A SOM on a fixed sample of pixels. An update with more frames carries on from the last."""

    def __init__(self, inside: Array, classes: int | None, seed: int) -> None:
        self._inside, self._classes = inside, classes
        self._sample = np.ravel_multi_index(sample_pixels(inside, SAMPLED_PIXELS, seed), inside.shape)
        self._grid = (GRID_SIDE, max(GRID_SIDE, -(-3 * (classes or 0) // GRID_SIDE)))
        self._som = OnlineSom(self._grid, 1.0)

    def shaped_units(self, features: Array) -> tuple[Array, Units]:
        """Every pixel's coordinates, and the map's units there."""
        projection, variances = slow_directions(features, self._inside)
        coordinates = project(projection, features)
        sample = coordinates[:, self._sample]
        # Directions that vary no more over the picture than between neighbours are noise.
        weighted = sample * np.sqrt((1 - 1 / variances.clip(1)).clip(0.02), dtype=np.float32)[:, None]
        for sigma in (1.0, 0.6, 0.3, 0.2) if self._som.winners is None else (0.2,):
            self._som.sigma = sigma
            winners = self._som.update(weighted, epochs=3)
        return coordinates, shape_units(sample, winners, SHAPING_ROUNDS)[0]

    def update(self, survey: Survey) -> Discovery:
        inside, (coordinates, units) = self._inside, self.shaped_units(survey.features)
        owners = units.score(coordinates).winners
        grouping = group_units(Borders(coordinates, survey, owners, len(units)), self._classes)
        evidence = units.regrouped(grouping.classes).score(coordinates).evidence()
        labels, _ = decide(evidence.reshape(-1, *inside.shape), inside)
        return Discovery(labels, (grouping.classes[owners] < 0).reshape(inside.shape), grouping)
