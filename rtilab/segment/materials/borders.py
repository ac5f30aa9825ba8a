"""How much of a border between materials there is between two groups of units."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.neighbours import means_and_covariances, moments_by_key, pixel_pairs

NEAR, FAR = (2, 3), (7, 9)
PAIRS = 90_000
# A smooth ramp steps this much less over NEAR than over FAR; a real edge steps the same over both.
RAMP = 0.33
T = dict(
    eps=0.03, sp=0.6, pur=1.2, p0=0.1, con=0.5, c0=0.03, size=0.1, chroma=0.15, n0=3, reg=0.3, far=0.3, jc=0.3
)


def _squared_length(vectors: Array, covariances: Array) -> Array:
    lengths: Array = (np.linalg.solve(covariances, vectors[..., None])[..., 0] * vectors).sum(axis=-1)
    return lengths


class Borders:
    """Sums over pairs of pixels, kept for each pair of groups, so that merging groups only adds them up."""

    def __init__(self, coordinates: Array, chroma: Array, owners: Array, inside: Array, count: int) -> None:
        def steps(offsets: tuple[int, ...]) -> Array:
            here, there = pixel_pairs(inside, offsets, PAIRS)
            keys = owners[here] * count + owners[there]
            forth = moments_by_key(coordinates[:, there] - coordinates[:, here], keys, count**2)
            forth = forth.reshape(count, count, *forth.shape[1:])
            signs = np.append(-np.ones(len(coordinates)), 1)
            both: Array = forth + forth.swapaxes(0, 1) * np.outer(signs, signs)
            return both

        self._near, self._far = steps(NEAR), steps(FAR)[..., -1].copy()
        here, there = pixel_pairs(inside, (1,), 4 * PAIRS)
        touching = np.bincount(owners[here] * count + owners[there], minlength=count**2).reshape(count, count)
        self._touching = touching + touching.T
        members = np.flatnonzero(inside)
        self._own = moments_by_key(coordinates[:, members], owners[members], count)
        self._chroma = moments_by_key(chroma[:, members], owners[members], count)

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

    def merge(self, into: int, other: int) -> None:
        for pairs in (self._near, self._far, self._touching):
            pairs[into] += pairs[other]
            pairs[:, into] += pairs[:, other]
            pairs[other] = pairs[:, other] = 0
        for singles in (self._own, self._chroma):
            singles[into] += singles[other]
            singles[other] = 0

    def strengths(self, first: Array, second: Array) -> Array:
        """On a log scale, for each pair of groups given."""
        shares, solidity = self.shares, self.solidity
        weight = shares[first] ** T["sp"] / (shares[first] ** T["sp"] + shares[second] ** T["sp"])

        def pooled(covariances: Array) -> Array:
            mixed: Array = covariances[second] + weight[:, None, None] * (
                covariances[first] - covariances[second]
            )
            return mixed

        jump = _squared_length(self._jumps(first, second), pooled(self._roughness()))
        tints, spreads = means_and_covariances(self._chroma)
        hue = _squared_length(tints[second] - tints[first], pooled(spreads) + 1e-4 * np.eye(tints.shape[1]))
        outline = self._touching.sum(axis=1) - self._touching.diagonal() + 1
        contact = self._touching[first, second] / np.minimum(outline[first], outline[second])
        strengths: Array = (
            np.log(jump + T["jc"])
            + T["chroma"] * np.log1p(hue / 3)
            + T["pur"] * np.log(np.minimum(solidity[first], solidity[second]) + T["p0"])
            + T["far"] * np.log(np.maximum(solidity[first], solidity[second]) + T["p0"])
            - T["con"] * np.log(contact + T["c0"])
            + T["size"] * np.log(np.minimum(shares[first], shares[second]) / 0.1)
        )
        return strengths

    def _jumps(self, first: Array, second: Array) -> Array:
        """The mean step across each border, less what a smooth ramp explains."""
        means = means_and_covariances(self._own)[0]

        def mean_step(sums: Array) -> Array:
            # Groups that hardly touch are compared by their means.
            step: Array = (sums[:, :-1] + T["n0"] * (means[second] - means[first])) / (sums[:, -1:] + T["n0"])
            return step

        near, far = mean_step(self._near[first, second, :, -1]), mean_step(self._far[first, second])
        return (near - RAMP * far) / (1 - RAMP)

    def _roughness(self) -> Array:
        """Each group's covariance of NEAR steps. A little of its outline counts, for groups with no inside."""
        groups, identity = np.arange(len(self._own)), np.eye(self._own.shape[1] - 1)
        sums = (1 - T["eps"]) * self._near[groups, groups] + T["eps"] * self._near.sum(axis=1)
        roughness: Array = (sums[:, :-1, :-1] + 20 * identity) / (sums[:, -1:, -1:] + 10) + T[
            "reg"
        ] * identity
        return roughness
