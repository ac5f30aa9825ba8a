"""Spread a few strokes of each class over a survey.

Gloss drifts across a real object, so one stroke says little of it elsewhere. Colour and grain decide wherever
they tell the classes apart, and the finish only between classes of one colour.
"""

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.classifier import sample_classes
from rtilab.segment.materials.colour import colour_coordinates, despeckled, grain_of
from rtilab.segment.materials.metric import LEAST_NOISE
from rtilab.segment.materials.neighbours import (
    local_covariance,
    means_and_covariances,
    moments_by_key,
    squared_length,
    thinned,
)
from rtilab.segment.materials.smoothing import decide
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.units import FREEDOM
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.segment.strokes import read_painted
from rtilab.stack.pixels import pooled

# Rounds in which a class also learns from the pixels that it has won.
SELF_TRAINING = 2
# The share of a class's covariance that is its own, and not the mean of all classes'.
OWN_SHAPE = 0.7
# In colour coordinates: the least scatter of any class, and how many deviations apart two colours are.
LEAST_SCATTER, SAME_COLOUR = 0.3, 2.0
# Paint of one class that lies on colours this many deviations apart is learnt as separate parts.
OTHER_COLOUR, FEWEST_IN_PART, MOST_PARTS = 5.0, 15, 48
SMOOTHING = 2.0
MOST_SAMPLES = 3000


def painted_boxes(strokes: Array, inside: Array, factor: int) -> Array:
    """The strokes `factor` times smaller. A box counts if any of it is painted, and all in one class."""
    highest = pooled(strokes, factor, np.maximum) * inside
    # Negating unsigned labels reverses their order and keeps 0 at 0.
    lowest = -pooled(-strokes, factor, np.maximum) * inside
    boxes = highest * (highest == lowest)
    for mixed in (highest, lowest):
        is_lost = (np.bincount(boxes.ravel(), minlength=256) == 0)[mixed]
        boxes = np.where(is_lost & (mixed > 0), mixed, boxes)
    return np.asarray(boxes)


def _shapes(flat: Array, labels: Array, within: Array, own_shape: float) -> tuple[Array, Array]:
    chosen = sample_classes(labels, MOST_SAMPLES)
    means, covariances = means_and_covariances(
        moments_by_key(flat[:, chosen], labels[chosen] - 1, labels.max())
    )
    return means, own_shape * covariances + (1 - own_shape) * covariances.mean(axis=0) + within


def _evidence(flat: Array, means: Array, covariances: Array) -> Array:
    """K × P log-likelihoods under Student's t."""
    evidence = np.empty((len(means), flat.shape[1]), np.float32)
    for row, mean, whitener in zip(
        evidence, means, np.linalg.inv(np.linalg.cholesky(covariances)), strict=True
    ):
        white = whitener.astype(np.float32) @ (flat - mean[:, None].astype(np.float32))
        np.log1p(np.einsum("dp,dp->p", white, white) / FREEDOM, out=row)
        row *= -(FREEDOM + len(flat)) / 2
        row += np.log(whitener.diagonal()).sum()
    return evidence


def _with_winnings(painted: Array, sure: Array) -> Array:
    """Each class's paint, and twice as much of what it has surely won."""
    taught = painted.copy()
    for label in range(1, int(painted.max()) + 1):
        won = np.flatnonzero((sure == label) & (painted == 0))
        taught[thinned(won, 2 * int(np.count_nonzero(painted == label)))] = label
    return taught


def _colour_and_grain(survey: Survey) -> tuple[Array, Array]:
    """4 × H × W, and their covariance within a material."""
    picture = np.stack([*colour_coordinates(despeckled(survey.lab, 1)), 2 * grain_of(survey.lab[0])])
    return picture, local_covariance(picture, survey.inside, (5, 10), 1e-5) / 2 + LEAST_SCATTER**2 * np.eye(4)


def _one_colour_each(colours: Array, within: Array, painted: Array) -> tuple[Array, Array]:
    """Part each class that was painted on several of the 3 × P colours. Also returns each part's class."""
    parts, classes, part = painted.flatten(), list(range(int(painted.max()) + 1)), 1
    while part < len(classes) < MOST_PARTS:
        members = np.flatnonzero(parts == part)
        own = np.linalg.solve(np.linalg.cholesky(within), colours[:, members]).astype(np.float32)
        halves = OnlineSom((1, 2), 0.2).update(own, epochs=4)
        moments = moments_by_key(own, halves, 2)
        means, covariances = means_and_covariances(moments)
        apart = squared_length(means[1] - means[0], covariances.mean(axis=0) + np.eye(3))
        if apart > OTHER_COLOUR**2 and moments[:, -1, -1].min() >= FEWEST_IN_PART:
            parts[members[halves == 1]] = len(classes)
            classes.append(classes[part])
        else:
            part += 1
    return parts.reshape(painted.shape), np.array(classes, np.uint8)


def _by_colour(survey: Survey, picture: Array, within: Array, painted: Array) -> tuple[Array, Array]:
    """Each class's K × H × W posterior, and for each class the lowest of those that have its colour."""
    shape = painted.shape
    flat, taught, count = picture.reshape(4, -1), painted.ravel(), int(painted.max())
    # Of two classes that fit alike, the one painted nearer wins.
    distances = [
        cv2.distanceTransform((painted != k + 1).view(np.uint8), cv2.DIST_L2, 3) for k in range(count)
    ]
    remoteness = np.log(np.stack(distances).reshape(count, -1) + 15)
    means, covariances = _shapes(flat[:3], taught, within[:3, :3], 1)
    for rounds_left in range(SELF_TRAINING, -1, -1):
        evidence = _evidence(flat, *_shapes(flat, taught, within, OWN_SHAPE)) - remoteness
        odds = np.exp(np.maximum(evidence - evidence.max(axis=0), -30))
        posteriors = np.stack(
            [cv2.GaussianBlur(p.reshape(shape), (0, 0), SMOOTHING) for p in odds / odds.sum(0)]
        )
        if rounds_left:
            sure = sum((posterior > 0.7) * np.uint8(k) for k, posterior in enumerate(posteriors, 1))
            taught = _with_winnings(painted.ravel(), (sure * survey.inside).ravel())
    steps = (means[:, None] - means)[..., None]
    apart = (steps * np.linalg.solve((covariances[:, None] + covariances) / 2, steps)).sum(axis=(2, 3))
    is_linked = np.linalg.matrix_power((apart < SAME_COLOUR**2) * 1.0, count) > 0
    return posteriors, is_linked.argmax(axis=1)


def _by_finish(survey: Survey, painted: Array, area: Array) -> Array:
    flat, taught = survey.features.reshape(len(survey.features), -1), painted.ravel()
    within = local_covariance(survey.features, area, (6, 14), LEAST_NOISE**2) / 3
    for _ in range(SELF_TRAINING + 1):
        evidence = _evidence(flat, *_shapes(flat, taught, within, OWN_SHAPE / 2))
        labels = decide(evidence.reshape(-1, *area.shape), area)[0]
        taught = _with_winnings(painted.ravel(), labels.ravel())
    return labels


def spread_paint(survey: Survey, painted: Array) -> Array:
    """Labels for every pixel inside. `painted` has some of each class from 1 up."""
    if (painted[survey.inside] > 0).all():
        return painted
    classes = np.arange(int(painted.max()) + 1, dtype=np.uint8)
    if is_by_colour := survey.has_colour or survey.describer.recipe.by == "colour":
        picture, within = _colour_and_grain(survey)
        painted, classes = _one_colour_each(picture[:3].reshape(3, -1), within[:3, :3], painted)
    count = len(classes) - 1
    labels, families = survey.inside.astype(np.uint8), np.zeros(count, np.intp)
    if is_by_colour:
        posteriors, families = _by_colour(survey, picture, within, painted)
        families = np.arange(count) if survey.describer.recipe.by == "colour" else families
        joint = np.stack([posteriors[families == family].sum(axis=0) for family in range(count)])
        labels *= joint.argmax(axis=0).astype(np.uint8) + 1
    for family in np.flatnonzero(np.bincount(families) > 1):
        members, area = np.append(0, np.flatnonzero(families == family) + 1), labels == family + 1
        own = np.zeros(count + 1, np.uint8)
        own[members] = np.arange(len(members))
        labels[area] = members[_by_finish(survey, own[painted], area)[area]]
    return classes[np.where(painted > 0, painted, labels)]


def taught_labels(overview: Overview, survey: Survey, options: Options) -> tuple[Array, Array, int]:
    """Labels from 1 for the classes with paint inside, those classes' numbers, and the count of all."""
    assert options.teach
    strokes = read_painted(options.teach, overview.planes.info)
    painted = painted_boxes(strokes[overview.planes.region.slices], survey.inside, overview.factor)
    if not painted.any():
        raise RtilabError(f"{options.teach} has no paint inside the region")
    present = np.unique(painted[painted > 0]).astype(np.intp)
    ranks = np.searchsorted(np.append(0, present), painted).astype(np.uint8)
    return spread_paint(survey, ranks), present, int(strokes.max())
