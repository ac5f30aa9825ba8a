"""Find the classes in a picture of features, with no help."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.borders import Borders
from rtilab.segment.materials.classifier import Classifier, sample_classes
from rtilab.segment.materials.grouping import SOLID, Grouping, group_units
from rtilab.segment.materials.metric import project, slow_directions
from rtilab.segment.materials.smoothing import decide, vote
from rtilab.segment.materials.units import Units, shape_units
from rtilab.segment.sampling import sample_pixels

C = dict(side=6, sample=24000, rounds=6, each=8, rad=4)


@dataclass(frozen=True, eq=False)
class Discovery:
    labels: Array
    """H × W, from 1."""
    is_odd: Array
    """Pixels of groups too small to be a class."""
    grouping: Grouping


class MaterialMap:
    """A SOM on a fixed sample of pixels. Updating it again, with features of more frames, carries on from there."""

    def __init__(self, inside: Array, classes: int | None, colour_features: int, seed: int) -> None:
        self._inside, self._classes, self._colour_features = inside, classes, colour_features
        self._sample = np.ravel_multi_index(sample_pixels(inside, C["sample"], seed), inside.shape)
        self._grid = (C["side"], max(C["side"], -(-3 * (classes or 0) // C["side"])))
        self._som = OnlineSom(self._grid, 1.0)

    def shaped_units(self, features: Array) -> tuple[Array, Units]:
        """Every pixel's coordinates, and the map's units there."""
        projection, variances = slow_directions(features, self._inside)
        coordinates = project(projection, features)
        sample = coordinates[:, self._sample]
        # Directions that vary no more over the picture than between neighbours are noise.
        weighted = sample * np.sqrt((1 - 1 / variances.clip(1)).clip(0.02), dtype=np.float32)[:, None]
        for self._som.sigma in (1.0, 0.6, 0.3, 0.2) if self._som.winners is None else (0.2,):
            winners = self._som.update(weighted, epochs=3)
        return coordinates, shape_units(sample, winners, C["rounds"])[0]

    def update(self, features: Array) -> Discovery:
        inside, (coordinates, units) = self._inside, self.shaped_units(features)
        owners = units.score(coordinates).winners
        chroma = features[len(features) - self._colour_features :].reshape(-1, inside.size)
        grouping = group_units(Borders(coordinates, chroma, owners, inside, len(units)), self._classes)
        evidence = units.regrouped(grouping.classes).score(coordinates).evidence()
        labels, _ = decide(evidence.reshape(-1, *inside.shape), inside)
        return Discovery(labels, (grouping.classes[owners] < 0).reshape(inside.shape), grouping)


def solid_labels(found: Discovery) -> tuple[Array, Array]:
    """Thin streaks of a solid class go to what surrounds them. Also says where one class has all the votes."""
    count = len(found.grouping.solidity)
    is_solid = np.append(False, found.grouping.solidity > SOLID)[found.labels]
    majority, margins = vote(
        np.zeros((count, *is_solid.shape), np.float32), found.labels * is_solid, C["rad"], 1
    )
    return np.where(is_solid, majority, found.labels), margins > 0.6


def learn_classes(features: Array, found: Discovery) -> Classifier:
    """Fit units to each class afresh, now that the classes are known.

    The walls of a cut can look alike in two materials and all go to one. Learning from `solid_labels` gives
    both materials a unit for them, which leaves such pixels to their neighbours' vote.
    """
    labels, is_inland = solid_labels(found)
    # Odd pixels on a border are mixtures, which must not count as anomalies later.
    labels[found.is_odd & is_inland] = 0
    for label in set(np.unique(found.labels)) - set(np.unique(labels)):
        labels[found.labels == label] = label
    pixels = sample_classes(labels)
    classes = np.unique(labels.ravel()[pixels], return_inverse=True)[1]
    return Classifier.fit(features.reshape(len(features), -1)[:, pixels], classes, C["each"])
