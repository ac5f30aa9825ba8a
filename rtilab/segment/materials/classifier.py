"""Known classes, ready to label pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.confidence import confidence_of
from rtilab.segment.materials.metric import class_directions, project
from rtilab.segment.materials.neighbours import thinned
from rtilab.segment.materials.smoothing import decide, unmix_borders
from rtilab.segment.materials.units import FEWEST_PIXELS, Scores, Units, shape_units
from rtilab.segment.spots import ODD_LEVEL

LEAST_ODD_MISFIT = 120.0
# A tie is an even chance, and this lead in log-likelihood leaves no doubt.
FULL_CONFIDENCE_MARGIN = 5.0


@dataclass(frozen=True, eq=False)
class Maps:
    """All uint8 and of one shape."""

    labels: Array
    confidence: Array
    anomaly: Array

    def __iter__(self) -> Iterator[Array]:
        return iter((self.labels, self.confidence, self.anomaly))


def odd_misfit_of(ordinary: Array) -> float:
    """The misfit that is well beyond what these pixels show."""
    return max(4 * float(np.quantile(ordinary, 0.99)), LEAST_ODD_MISFIT)


def sample_classes(labels: Array, most: int) -> Array:
    """Flat indices of up to `most` pixels of each label above 0."""
    return np.concatenate(
        [thinned(np.flatnonzero(labels == k), most) for k in range(1, int(labels.max()) + 1)]
    )


@dataclass(frozen=True, eq=False)
class Classifier:
    projection: Array
    units: Units
    linear_projection: Array
    """Separates the classes in exp(features), where light adds."""
    odd_misfit: float

    @classmethod
    def fit(cls, features: Array, classes: Array, units_each: int) -> "Classifier":
        """From D × P features whose classes run from 0."""
        count = int(classes.max()) + 1
        projection = class_directions(features, classes)
        coordinates = project(projection, features)
        owners = np.zeros(len(classes), np.intp)
        for each in np.unique(classes):
            own = coordinates[:, classes == each]
            som = OnlineSom((1, min(units_each, 1 + own.shape[1] // (5 * FEWEST_PIXELS))), 0.3)
            owners[classes == each] = each * units_each + shape_units(own, som.update(own, epochs=3), 3)[1]
        units = Units.fit(coordinates, owners, np.repeat(np.arange(count), units_each))
        odd_misfit = odd_misfit_of(units.score(coordinates).misfits)
        return cls(
            projection, units, class_directions(np.exp(features), classes)[: max(count - 1, 1)], odd_misfit
        )

    def score(self, features: Array) -> Scores:
        return self.units.score(project(self.projection, features))

    def label(
        self, features: Array, inside: Array, *, mark_unknown: bool = False, prior: Array | None = None
    ) -> Maps:
        """With `mark_unknown`, areas that fit no class get the label after the last. `prior` is K × H × W."""
        scores = self.score(features)
        evidence = scores.evidence()
        if mark_unknown:
            # Its lead is kept small, so that a few odd pixels are outvoted and show only as an anomaly.
            unknown = evidence.max(axis=0) + np.minimum(
                4 * np.log(scores.misfits / self.odd_misfit + 1e-6), 1
            )
            evidence = np.vstack([evidence, unknown])
        evidence = evidence.reshape(-1, *inside.shape)
        labels, margins = decide(evidence.copy() if prior is None else evidence + prior, inside)
        points = project(self.linear_projection, np.exp(features)).T.reshape(*inside.shape, -1)
        maps = self.maps(unmix_borders(points, labels), margins, scores)
        return replace(maps, confidence=confidence_of(evidence, maps.labels))

    def maps(self, labels: Array, margins: Array, scores: Scores) -> Maps:
        maps = Maps(labels, np.empty_like(labels), np.empty_like(labels))
        _grade(
            labels.ravel(),
            margins.ravel(),
            scores.misfits,
            self.odd_misfit,
            maps.confidence.ravel(),
            maps.anomaly.ravel(),
        )
        return maps


@kernel
def _grade(
    labels: Array, margins: Array, misfits: Array, odd_misfit: float, confidence: Array, anomaly: Array
) -> None:
    """Ordinary pixels get an anomaly of exactly 0, which keeps the file small."""
    ordinary, gain = np.float32(odd_misfit / 4), np.float32(ODD_LEVEL / (0.75 * odd_misfit))
    for i in range(len(labels)):
        top = np.float32(255 if labels[i] else 0)
        sureness = np.float32(8) + margins[i] * np.float32(7.5 / FULL_CONFIDENCE_MARGIN)
        confidence[i] = 17 * np.int32(min(sureness, top / np.float32(17) + np.float32(0.5)))
        anomaly[i] = np.int32(min(max((misfits[i] - ordinary) * gain, np.float32(0)), top))
