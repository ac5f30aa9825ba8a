"""Fit units to each class afresh, once the classes are known."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.classifier import LEAST_ODD_MISFIT, Classifier, sample_classes
from rtilab.segment.materials.discovery import Discovery
from rtilab.segment.materials.grouping import SOLID
from rtilab.segment.materials.metric import class_directions, project
from rtilab.segment.materials.neighbours import classes_meet, thinned
from rtilab.segment.materials.smoothing import without_streaks
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.units import shape_units

UNITS_PER_CLASS = 8
USUAL_SHARE = 0.98
STREAK_RADII, LAST_STREAK_RADIUS = (6, 10), 3


def learn_classes(survey: Survey, found: Discovery) -> Classifier:
    """The walls of a cut can look alike in two materials and all go to one of them. So streaks are given to
    what surrounds them, and the units fitted again, ever more boldly. Both materials then have a unit for
    such pixels, which leaves them to their neighbours' vote. A streak that really differs comes back.
    """
    features, labels = survey.features.reshape(len(survey.features), -1), found.labels
    is_solid = found.grouping.solidity > SOLID
    for radius in STREAK_RADII if is_solid.sum() > 1 else ():
        classifier, present = _fit(features, without_streaks(labels, is_solid, radius), labels, 3000)
        labels = np.append(0, present).astype(np.uint8)[
            classifier.label(survey.features, survey.inside).labels
        ]
    solid = without_streaks(labels, is_solid, LAST_STREAK_RADIUS)
    is_odd = found.is_odd | _far_from_their_class(features, solid)
    # Odd pixels between two classes are mixtures, which must not count as anomalies later.
    solid[is_odd & ~classes_meet(solid * ~is_odd)] = 0
    return _fit(features, solid, found.labels, 8000)[0]


def _fit(features: Array, labels: Array, fallback: Array, pixels_each: int) -> tuple[Classifier, Array]:
    """Also returns each class's label. A class that `labels` has lost is taken from `fallback`."""
    is_lost = (np.bincount(labels.ravel(), minlength=256) == 0)[fallback]
    labels = np.where(is_lost, fallback, labels)
    pixels = sample_classes(labels, pixels_each)
    present, classes = np.unique(labels.ravel()[pixels], return_inverse=True)
    return Classifier.fit(features[:, pixels], classes, UNITS_PER_CLASS), present


def _far_from_their_class(features: Array, labels: Array) -> Array:
    """A fleck would stretch any unit fitted to it, so the worst pixels are set aside while fitting."""
    sample = sample_classes(labels, 4000)
    coordinates = project(class_directions(features[:, sample], labels.ravel()[sample] - 1), features)
    is_far = np.zeros(labels.size, bool)
    for label in np.unique(labels.ravel()[sample]):
        members = np.flatnonzero(labels == label)
        own = coordinates[:, thinned(members, 4000)]
        misfits = ((own - np.median(own, axis=1, keepdims=True)) ** 2).sum(axis=0)
        for _ in range(2):
            usual = own[:, misfits <= np.quantile(misfits, USUAL_SHARE)]
            units = shape_units(usual, OnlineSom((1, 4), 0.3).update(usual), 1)[0]
            misfits = units.score(own).misfits
        limit = max(8 * np.quantile(misfits, USUAL_SHARE), LEAST_ODD_MISFIT)
        is_far[members] = units.score(coordinates[:, members]).misfits > limit
    return is_far.reshape(labels.shape)
