"""Fit units to each class afresh, once the classes are known."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.classifier import LEAST_ODD_MISFIT, Classifier, sample_classes
from rtilab.segment.materials.discovery import Discovery
from rtilab.segment.materials.metric import class_directions, project
from rtilab.segment.materials.neighbours import classes_meet, thinned
from rtilab.segment.materials.units import shape_units

UNITS_PER_CLASS = 8
USUAL_SHARE = 0.98


def learn_classes(features: Array, found: Discovery) -> Classifier:
    """The walls of a cut can look alike in two materials and all go to one of them. Learning from the solid
    labels gives both materials a unit for such pixels, which leaves them to their neighbours' vote.
    """
    flat, labels = features.reshape(len(features), -1), found.solid_labels()
    is_odd = found.is_odd | _far_from_their_class(flat, labels)
    # Odd pixels between two classes are mixtures, which must not count as anomalies later.
    labels[is_odd & ~classes_meet(labels * ~is_odd)] = 0
    for label in set(np.unique(found.labels)) - set(np.unique(labels)):
        labels[found.labels == label] = label
    pixels = sample_classes(labels)
    classes = np.unique(labels.ravel()[pixels], return_inverse=True)[1]
    return Classifier.fit(flat[:, pixels], classes, UNITS_PER_CLASS)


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
