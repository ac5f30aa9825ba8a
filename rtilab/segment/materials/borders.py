"""How much of a border between materials there is between two groups of units."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.neighbours import means_and_covariances, moments_by_key, pixel_pairs
from rtilab.segment.materials.survey import Survey

NEAR, FAR = (2, 3), (7, 9)
PAIRS = 90_000
# A smooth ramp steps this much less over NEAR than over FAR; a real edge steps the same over both.
RAMP = 0.33
# Groups that hardly touch are compared by their means, which count as this many pairs.
PRIOR_PAIRS = 3
# Steps in log brightness and in a log ratio of colour that a person would call a different paint.
VISIBLE_STEP = np.array([np.inf, 0.25, 0.1, 0.1])


def _squared_length(vectors: Array, covariances: Array) -> Array:
    lengths: Array = (np.linalg.solve(covariances, vectors[..., None])[..., 0] * vectors).sum(axis=-1)
    return lengths


def _jumps(near: Array, far: Array, fallback: Array) -> Array:
    """From sums of steps and their counts: the mean step across a border, less what a ramp explains."""
    near, far = (
        (sums[:, :-1] + PRIOR_PAIRS * fallback) / (sums[:, -1:] + PRIOR_PAIRS) for sums in (near, far)
    )
    jumps: Array = (near - RAMP * far) / (1 - RAMP)
    return jumps


class Borders:
    """Sums over pairs of pixels, kept for each pair of groups, so that merging groups only adds them up."""

    def __init__(self, coordinates: Array, survey: Survey, owners: Array, count: int) -> None:
        inside, cues = survey.inside, survey.cues.reshape(len(survey.cues), -1)

        def steps(vectors: Array, offsets: tuple[int, ...]) -> Array:
            here, there = pixel_pairs(inside, offsets, PAIRS)
            keys = owners[here] * count + owners[there]
            forth = moments_by_key(vectors[:, there] - vectors[:, here], keys, count**2)
            forth = forth.reshape(count, count, *forth.shape[1:])
            signs = np.append(-np.ones(len(vectors)), 1)
            both: Array = forth + forth.swapaxes(0, 1) * np.outer(signs, signs)
            return both

        self._near, self._far = steps(coordinates, NEAR), steps(coordinates, FAR)[..., -1].copy()
        self._near_cues, self._far_cues = (steps(cues, offsets)[..., -1].copy() for offsets in (NEAR, FAR))
        here, there = pixel_pairs(inside, (1,), 4 * PAIRS)
        touching = np.bincount(owners[here] * count + owners[there], minlength=count**2).reshape(count, count)
        self._touching = touching + touching.T
        members = np.flatnonzero(inside)
        self._own = moments_by_key(coordinates[:, members], owners[members], count)
        self._cues = moments_by_key(cues[:, members], owners[members], count)

    @property
    def shares(self) -> Array:
        shares: Array = self._own[:, -1, -1] / self._own[:, -1, -1].sum()
        return shares

    @property
    def solidity(self) -> Array:
        """For each group, how often a pixel FAR from one of its own is its own too."""
        pairs = self._far[..., -1]
        solidity: Array = (pairs.diagonal() + 1) / (pairs.sum(axis=1) + 1)
        return solidity

    def fringe(self) -> tuple[int, Array] | None:
        """A thin group that parts two others, such as a coin's rim or its shadow, and those two."""
        touching = self._touching - np.diag(self._touching.diagonal())
        for group in np.flatnonzero((self.shares > 0) & (self.shares < 0.05) & (self.solidity < 0.4)):
            sides = np.argsort(touching[group], kind="stable")[-2:]
            lesser = touching[group, sides[0]]
            if lesser > touching[group].sum() / 4 and lesser > touching[sides[0], sides[1]]:
                return int(group), sides
        return None

    def merge(self, into: int, other: int) -> None:
        for pairs in (self._near, self._far, self._near_cues, self._far_cues, self._touching):
            pairs[into] += pairs[other]
            pairs[:, into] += pairs[:, other]
            pairs[other] = pairs[:, other] = 0
        for singles in (self._own, self._cues):
            singles[into] += singles[other]
            singles[other] = 0

    def strengths(self, first: Array, second: Array) -> Array:
        """On a log scale, for each pair of groups given. docs/materials.md tells how the weights were set."""
        shares, solidity = self.shares, self.solidity
        weight = (1 / (1 + (shares[second] / shares[first]) ** 0.6))[:, None, None]

        def pooled(covariances: Array) -> Array:
            mixed: Array = weight * covariances[first] + (1 - weight) * covariances[second]
            return mixed

        means, (cues, spreads) = means_and_covariances(self._own)[0], means_and_covariances(self._cues)
        jumps = _jumps(
            self._near[first, second, :, -1], self._far[first, second], means[second] - means[first]
        )
        jump = _squared_length(jumps, pooled(self._roughness()))

        unlike, spreads = cues[second] - cues[first], pooled(spreads)
        hue = _squared_length(unlike[:, 2:], spreads[:, 2:, 2:] + 1e-4 * np.eye(2))
        steeper = unlike[:, 0] ** 2 / (spreads[:, 0, 0] + 0.02)
        cue_jumps = _jumps(self._near_cues[first, second], self._far_cues[first, second], 0 * unlike)
        contrast = ((cue_jumps / VISIBLE_STEP) ** 2).sum(axis=1)

        outline = self._touching.sum(axis=1) - self._touching.diagonal() + 1
        contact = self._touching[first, second] / np.minimum(outline[first], outline[second])
        thinner, thicker = np.sort([solidity[first], solidity[second]], axis=0)

        # Slopes of one material alternate, touch a great deal, and differ in steepness.
        coherence = 1.2 * np.log(thinner + 0.1) + 0.45 * np.log(thicker + 0.1) - 0.5 * np.log(contact + 0.03)
        relief = steeper / (steeper + 1)
        paint = 2 * thinner * contrast / (contrast + 1)
        scratch = (1 - thinner) * contact**4
        size = 0.1 * np.log(np.minimum(shares[first], shares[second]) / 0.1)
        strengths: Array = np.log(jump + 0.3) + 0.15 * np.log1p(hue / 3) + coherence + size
        strengths += (1 - relief) * (paint + scratch) - 0.8 * relief

        apart = np.flatnonzero(contact < 0.03)
        strengths[apart] = np.minimum(
            strengths[apart], self._as_islands(first[apart], second[apart], outline)
        )
        return strengths

    def _as_islands(self, first: Array, second: Array, outline: Array) -> Array:
        """Groups that never meet may lie in one host. They are alike if the steps onto them from it are."""
        contacts = (self._touching - np.diag(self._touching.diagonal())) / outline[:, None]
        shared = np.minimum(contacts[first], contacts[second])
        hosts = shared.argmax(axis=1)
        (one, one_spread), (other, other_spread) = (
            means_and_covariances(self._near[hosts, each]) for each in (first, second)
        )
        unlike = _squared_length(one - other, (one_spread + other_spread) / 2 + np.eye(one.shape[1]))
        is_island = (shared.max(axis=1) > 0.8) & (
            np.minimum(self.solidity[first], self.solidity[second]) > 0.5
        )
        return np.where(is_island, np.maximum(np.log(unlike + 0.3) - 0.5, 1), np.inf)

    def _roughness(self) -> Array:
        """Each group's covariance of NEAR steps. Its outline counts a little: it may have no inside."""
        groups, identity = np.arange(len(self._own)), np.eye(self._own.shape[1] - 1)
        sums = 0.97 * self._near[groups, groups] + 0.03 * self._near.sum(axis=1)
        roughness: Array = (sums[:, :-1, :-1] + 20 * identity) / (sums[:, -1:, -1:] + 10) + 0.3 * identity
        return roughness
