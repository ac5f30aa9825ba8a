"""The map of finishes within one colour, and how much of a border there is between two groups of its units.

Brightness and gloss change with relief too, so a difference in them counts only behind a sharp border.
"""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.metric import project, slow_directions
from rtilab.segment.materials.neighbours import (
    contact_counts,
    means_and_covariances,
    moments_by_key,
    pixel_pairs,
    squared_length,
    thinned,
)
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.tree import merge_sums, solidities
from rtilab.segment.materials.units import shape_units
from rtilab.segment.materials.weights import FinishWeights

GRID_SIDE = 6
SAMPLED_PIXELS = 24_000
NEAR, FAR = (2, 3), (7, 9)
PAIRS = 90_000
# A smooth ramp steps this much less over NEAR than over FAR; a real edge steps the same over both.
RAMP = sum(NEAR) / sum(FAR)
# Groups that hardly touch are compared by their means, which count as this many pairs.
PRIOR_PAIRS = 3
# The step in log brightness that a person would call another paint.
VISIBLE_STEP = 0.25


def _jumps(near: Array, far: Array, fallback: Array) -> Array:
    """From sums of steps and their counts: the mean step across a border, less what a ramp explains."""
    near, far = (
        (sums[:, :-1] + PRIOR_PAIRS * fallback) / (sums[:, -1:] + PRIOR_PAIRS) for sums in (near, far)
    )
    jumps: Array = (near - RAMP * far) / (1 - RAMP)
    return jumps


def finish_units(features: Array, inside: Array, side: int, samples: int) -> tuple[Array, Array]:
    """Each pixel's unit on a map of D × H × W features, or -1 outside; and the coordinates that it maps."""
    projection, variances = slow_directions(features, inside)
    coordinates, members = project(projection, features), np.flatnonzero(inside)
    sample = coordinates[:, thinned(members, samples)]
    # Directions that vary no more over the picture than between neighbours are noise.
    scales = np.sqrt((1 - 1 / variances.clip(1)).clip(0.02), dtype=np.float32)
    shaped = shape_units(sample, OnlineSom((side, side), 1).anneal(sample * scales[:, None]), 6)[0]
    units = np.full(inside.size, -1, np.intp)
    units[members] = shaped.score(coordinates[:, members]).winners
    return units.reshape(inside.shape), coordinates


class Borders:
    def __init__(self, survey: Survey, inside: Array, weights: FinishWeights) -> None:
        """Of the pixels `inside`. The fewer of the survey's they are, the smaller the map."""
        self.weights, members = weights, np.flatnonzero(inside)
        share = len(members) / np.count_nonzero(survey.inside)
        side = max(round(GRID_SIDE * share**0.25), 3)
        self.units, coordinates = finish_units(
            survey.features, inside, side, int(SAMPLED_PIXELS * share**0.5)
        )
        owners, count = self.units.ravel(), int(self.units.max()) + 1
        cues = np.stack([survey.steepness.ravel(), survey.brightness.ravel()])

        def steps(offsets: tuple[int, ...]) -> list[Array]:
            here, there = pixel_pairs(inside, offsets, int(PAIRS * share**0.5))
            keys, sums = owners[here] * count + owners[there], []
            for vectors in (coordinates, cues[1:]):
                forth = moments_by_key(vectors[:, there] - vectors[:, here], keys, count**2)
                forth = forth.reshape(count, count, *forth.shape[1:])
                signs = np.append(-np.ones(len(vectors)), 1)
                sums.append(forth + forth.swapaxes(0, 1) * np.outer(signs, signs))
            return sums

        self._near, self._near_brightness = steps(NEAR)
        self._far, self._far_brightness = (sums[..., -1].copy() for sums in steps(FAR))
        self._touching = contact_counts(self.units, count, *pixel_pairs(inside, (1,), 4 * PAIRS))
        self._own = moments_by_key(coordinates[:, members], owners[members], count)[..., -1].copy()
        self._steepness = moments_by_key(cues[:1, members], owners[members], count)
        self._whole = np.count_nonzero(survey.inside)

    @property
    def areas(self) -> Array:
        return self._own[:, -1]

    @property
    def contacts(self) -> Array:
        """For each two groups, how many of their pixels lie FAR apart."""
        return self._far[..., -1]

    def merge(self, into: int, other: int) -> None:
        pairs = [self._near, self._far, self._near_brightness, self._far_brightness, self._touching]
        merge_sums(into, other, [self._own, self._steepness], pairs)

    def strengths(self, first: Array, second: Array) -> Array:
        weights, areas, solidity = self.weights, self.areas, solidities(self.contacts)
        weight = (1 / (1 + (areas[second] / areas[first]) ** 0.6))[:, None, None]

        def pooled(covariances: Array) -> Array:
            mixed: Array = weight * covariances[first] + (1 - weight) * covariances[second]
            return mixed

        means = self._own[:, :-1] / areas.clip(1)[:, None]
        jumps = _jumps(
            self._near[first, second, :, -1], self._far[first, second], means[second] - means[first]
        )
        slopes, spreads = means_and_covariances(self._steepness)
        steeper = (slopes[second, 0] - slopes[first, 0]) ** 2 / (pooled(spreads)[:, 0, 0] + 0.02)
        brighter = _jumps(
            self._near_brightness[first, second, :, -1], self._far_brightness[first, second], np.zeros(1)
        )
        relief, contrast = (each / (each + 1) for each in (steeper, (brighter[:, 0] / VISIBLE_STEP) ** 2))
        outline = self._touching.sum(axis=1) - self._touching.diagonal() + 1
        contact = self._touching[first, second] / np.minimum(outline[first], outline[second])
        thinner = np.minimum(solidity[first], solidity[second])
        roughness = pooled(self._roughness())
        jump, whole = (
            np.log(squared_length(each, roughness) + 0.3) for each in (jumps, means[second] - means[first])
        )
        strengths: Array = (
            jump
            + weights.abruptness * np.minimum(jump - whole, 0)
            + weights.thinner * np.log(thinner + 0.1)
            + weights.contact * np.log(contact + 0.03)
            + weights.size * np.log(np.minimum(areas[first], areas[second]) / self._whole / 0.1)
            + weights.relief * relief
            + weights.contrast * (1 - relief) * thinner * contrast
        )
        apart = np.flatnonzero((contact < 0.03) & (thinner > 0.5))
        if len(apart):
            strengths[apart] = np.minimum(
                strengths[apart], self._as_islands(first[apart], second[apart], outline)
            )
        return strengths + weights.bias

    def _as_islands(self, first: Array, second: Array, outline: Array) -> Array:
        """Groups that never meet may lie in one host. They are alike if the steps onto them from it are."""
        contacts = (self._touching - np.diag(self._touching.diagonal())) / outline[:, None]
        shared = np.minimum(contacts[first], contacts[second])
        hosts = shared.argmax(axis=1)
        (one, one_spread), (other, other_spread) = (
            means_and_covariances(self._near[hosts, each]) for each in (first, second)
        )
        unlike = squared_length(one - other, (one_spread + other_spread) / 2 + np.eye(one.shape[1]))
        return np.where(shared.max(axis=1) > 0.8, np.maximum(np.log(unlike + 0.3) - 0.5, 1), np.inf)

    def _roughness(self) -> Array:
        """Each group's covariance of NEAR steps. Its outline counts a little: it may have no inside."""
        groups, identity = np.arange(len(self._own)), np.eye(self._own.shape[1] - 1)
        sums = 0.97 * self._near[groups, groups] + 0.03 * self._near.sum(axis=1)
        roughness: Array = (sums[:, :-1, :-1] + 20 * identity) / (sums[:, -1:, -1:] + 10) + 0.3 * identity
        return roughness
