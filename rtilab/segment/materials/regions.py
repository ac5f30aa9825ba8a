"""Divide one colour by which units occur together, for finishes on strong relief.

There each finish spreads over many units that alternate from pixel to pixel, so no two units show a border.
But its units lie among each other, so a normalised cut (Shi and Malik) of their contacts parts the finishes.
"""

from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.borders import (
    FAR,
    GRID_SIDE,
    NEAR,
    PAIRS,
    RAMP,
    SAMPLED_PIXELS,
    VISIBLE_STEP,
    finish_units,
)
from rtilab.segment.materials.finish import finish_features
from rtilab.segment.materials.neighbours import contact_counts, pixel_pairs
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.tree import Split

# Ranks of brightness over all the lights, as shares of them: on a full dome, no slope changes these.
RANKS = np.array([0, 0.02, 0.04, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4, 0.5])
# Each unit counts as having this many contacts more, so that a rare one is not cut off for nothing.
PRIOR_PAIRS = 5
SMOOTHING, ROUNDS = 7.0, 6
# Steps in log light that scatter more than this hide any fall-off.
QUIET_STEP = 0.08
# A cut proves a border if it costs less than this, leaves this share on each side, and steps in brightness.
CLEAN_COST, CLEAN_SHARE = 0.15, 0.1


def _cheapest_cut(contacts: Array, members: Array) -> tuple[float, Array, Array]:
    """The cost, from 0 for two groups that never meet to 1 for chance, and the units on each side."""
    own = contacts[members][:, members]
    scales = (own.sum(axis=1) + PRIOR_PAIRS) ** -0.5
    order = np.argsort(np.linalg.eigh(own * np.outer(scales, scales))[1][:, -2] * scales, kind="stable")
    totals = own.sum(axis=1)[order].cumsum()
    crossing = totals - own[order][:, order].cumsum(axis=0).cumsum(axis=1).diagonal() + PRIOR_PAIRS
    costs = (crossing / (totals + 1) + crossing / (totals[-1] - totals + 1))[:-1]
    sides = np.zeros((2, len(contacts)), bool)
    sides[0, np.flatnonzero(members)[order[: costs.argmin() + 1]]] = True
    return float(costs.min()), sides[0], members & ~sides[0]


def region_splits(units: Array, most: int) -> list[Split]:
    """Up to `most`, cheapest first. A strength is minus the cost."""
    contacts = contact_counts(units, int(units.max()) + 1, *pixel_pairs(units >= 0, FAR, 2 * PAIRS))
    sides, cuts, splits = [np.ones(len(contacts), bool)], [], list[Split]()
    while len(splits) < most:
        cuts += [_cheapest_cut(contacts, side) for side in sides if side.sum() > 1]
        if not cuts:
            break
        cost, *sides = cuts.pop(int(np.argmin([cut[0] for cut in cuts])))
        splits.append(Split(min([-cost, *(split.strength for split in splits)]), *sides))
    return splits


def clean_cut(survey: Survey, units: Array, contacts: Array) -> Split | None:
    if len(contacts) < 2 or survey.describer.recipe.by == "finish":
        return None
    cost, one, other = _cheapest_cut(contacts, np.ones(len(contacts), bool))
    sides = (np.append(one - 1.0 * other, 0)[units]).ravel()
    smaller = min(np.count_nonzero(sides > 0), np.count_nonzero(sides < 0))
    if cost > CLEAN_COST or smaller < CLEAN_SHARE * np.count_nonzero(survey.inside):
        return None
    brightness, steps = survey.log_diffuse.ravel(), []
    for offsets in (NEAR, FAR):
        here, there = pixel_pairs(units >= 0, offsets, 2 * PAIRS)
        across = (sides[there] - sides[here]) / 2
        # Two islands have few pairs between them, and so no step.
        steps.append((brightness[there] - brightness[here]) @ across / (abs(across).sum() + np.sqrt(smaller)))
    jump = abs(steps[0] - RAMP * steps[1]) / (1 - RAMP)
    return Split(np.log(jump / VISIBLE_STEP), one, other) if jump > VISIBLE_STEP else None


def _falloff(survey: Survey, inside: Array) -> Array:
    """A quadratic in log light, fitted to short steps so that borders are outliers. A cut would follow it."""
    y, x = (survey.places / (survey.places.max() + 1)).reshape(2, -1)
    terms, (here, there) = np.stack([x, y, x * x, x * y, y * y]), pixel_pairs(inside, FAR, 20_000)
    brightness, field = survey.log_diffuse.ravel(), np.zeros(5)
    runs, rises = terms[:, there] - terms[:, here], brightness[there] - brightness[here]
    for _ in range(5 if len(here) else 0):
        misses = abs(rises - field @ runs)
        noise = np.median(misses) + 1e-3
        weighted = runs * (1 + (misses / (2 * noise)) ** 2) ** -2
        field = np.linalg.solve(weighted @ runs.T + (noise / QUIET_STEP) ** 4 * np.eye(5), weighted @ rises)
    return np.asarray(field @ terms, np.float32).reshape(inside.shape)


def region_units(survey: Survey, hosts: list[Array]) -> list[Array]:
    """Each host's map, of what depends least on a steep slope: light ranked over all the lamps, and gloss."""
    if (recipe := survey.describer.recipe).by == "finish":
        return [finish_units(survey.features, host, GRID_SIDE, SAMPLED_PIXELS)[0] for host in hosts]
    ranked = np.sort(survey.raster.signals, axis=0)[::-1]
    ends = np.unique(np.ceil(RANKS * len(ranked)).astype(int))
    levels = np.stack([ranked[first:last].mean(axis=0) for first, last in pairwise(ends)])
    levels = np.log(levels.clip(0) + np.float32(recipe.floor))
    gloss = finish_features(survey.raster, recipe.floor, recipe.paint_effect)
    features = (np.vstack([levels - _falloff(survey, host), gloss]) for host in hosts)
    return [finish_units(*pair, GRID_SIDE, SAMPLED_PIXELS)[0] for pair in zip(features, hosts, strict=True)]


def consolidated(labels: Array, units: Array, classes: list[int]) -> Array:
    """Each pixel of `classes` goes to the one whose mixture of units is most like that around it."""
    takes_part, count = np.isin(labels, classes), int(units.max()) + 1
    labels, is_known = labels.copy(), takes_part & (units >= 0)
    for _ in range(ROUNDS):
        shares = np.array(
            [np.bincount(units[is_known & (labels == k)], minlength=count) + 1 for k in classes]
        )
        shares = shares / shares.sum(axis=1, keepdims=True)
        evidence = np.log(shares / shares.sum(axis=0) + 0.03).astype(np.float32)
        around = [cv2.GaussianBlur(each[units] * is_known, (0, 0), SMOOTHING) for each in evidence]
        labels[takes_part] = np.take(classes, np.argmax(around, axis=0))[takes_part]
    return labels


def territory_prior(labels: Array, classes: Iterable[int]) -> Array:
    """K × H × W log odds that keep each of `classes` near its own pixels: one pixel cannot tell them."""
    prior = np.zeros((int(labels.max()), *labels.shape), np.float32)
    for label in classes:
        nearby = cv2.GaussianBlur((labels == label).astype(np.float32), (0, 0), SMOOTHING / 2)
        prior[label - 1] = 2 * np.log(nearby + 1e-4)
    return prior
