"""Fit units to each class afresh, once the classes are known, and place their borders to the pixel."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.classifier import LEAST_ODD_MISFIT, Classifier, sample_classes
from rtilab.segment.materials.metric import class_directions, project
from rtilab.segment.materials.neighbours import classes_meet, thinned
from rtilab.segment.materials.smoothing import decide, without_streaks
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.units import shape_units

UNITS_PER_CLASS = 8
USUAL_SHARE = 0.98
STREAK_RADII, LAST_STREAK_RADIUS = (6, 10), 3
# A class is solid if pixels this far from its own are its own this often.
SOLID_REACH, SOLID = 8, 0.4


def is_solid(labels: Array) -> Array:
    """For each class, whether it forms areas and not lines or specks."""
    here = np.concatenate([labels[:, SOLID_REACH:].ravel(), labels[SOLID_REACH:].ravel()])
    there = np.concatenate([labels[:, :-SOLID_REACH].ravel(), labels[:-SOLID_REACH].ravel()])
    size, is_inside = int(labels.max()) + 1, (here > 0) & (there > 0)
    every = np.bincount(here[is_inside], minlength=size) + np.bincount(there[is_inside], minlength=size)
    return np.asarray(2 * np.bincount(here[here == there], minlength=size) + 1 > SOLID * (every + 1))[1:]


def sharpened(survey: Survey, labels: Array, units: int = 3, pixels_each: int = 2000) -> Array:
    """The labels again, each pixel by its own signal. A median filter rounds corners and drops specks."""
    features = survey.features.reshape(len(survey.features), -1)
    fresh = _fit(features, labels, units, pixels_each).label(survey.features, survey.inside).labels
    return with_lost(fresh, labels)


def relabelled(features: Array, labels: Array) -> Array:
    """As `sharpened`, from D × H × W features, but rougher and several times sooner."""
    evidence = _fit(features.reshape(len(features), -1), labels, 2, 600).score(features).evidence()
    return with_lost(decide(evidence.reshape(-1, *labels.shape), labels > 0, rounds=2)[0], labels)


def learn_classes(survey: Survey, found: Array, finishes: tuple[int, ...] = ()) -> tuple[Classifier, Array]:
    """Also returns the labels that it learnt from, which are 0 for odd pixels.

    The walls of a cut can look alike in two `finishes` and all go to one of them. Such streaks are
    given to what surrounds them and the units fitted again. Both classes then have a unit for such pixels,
    which leaves them to their neighbours' vote. A streak that really differs comes back.
    """
    features, labels, solid = survey.features.reshape(len(survey.features), -1), found, is_solid(found)
    may_streak = solid & np.isin(np.arange(len(solid)) + 1, finishes)
    for radius in STREAK_RADII if may_streak.sum() > 1 else ():
        labels = sharpened(
            survey, with_lost(without_streaks(labels, may_streak, radius), labels), UNITS_PER_CLASS, 3000
        )
    labels = without_streaks(labels, solid, LAST_STREAK_RADIUS)
    is_odd = _far_from_their_class(features, with_lost(labels, found))
    # Odd pixels between two classes are mixtures, which must not count as anomalies later.
    labels[is_odd & ~classes_meet(labels * ~is_odd)] = 0
    labels = with_lost(labels, found)
    return _fit(features, labels, UNITS_PER_CLASS, 6000), labels


def with_lost(labels: Array, before: Array) -> Array:
    """A class that has no pixel left gets back those that it had."""
    for _ in range(int(before.max())):
        is_lost = (np.bincount(labels.ravel(), minlength=256) == 0)[before] & (before > 0)
        if not is_lost.any():
            break
        labels = np.where(is_lost, before, labels)
    return labels


def _fit(features: Array, labels: Array, units: int, pixels_each: int) -> Classifier:
    pixels = sample_classes(labels, pixels_each)
    return Classifier.fit(features[:, pixels], labels.ravel()[pixels] - 1, units)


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
