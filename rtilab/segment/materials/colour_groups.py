"""The map of diffuse colours, and how distinct two groups of its units are.

Colour hardly depends on relief, so a difference in it needs no sharp border. Lightness does depend on it.
"""

import copy
from dataclasses import replace

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.colour import (
    AXIS_SCALES,
    MEDIAN_PASSES,
    colour_coordinates,
    despeckled,
    grain_of,
    shading_direction,
    whitener,
)
from rtilab.segment.materials.neighbours import (
    contact_counts,
    means_and_covariances,
    moments_by_key,
    pixel_pairs,
    squared_length,
    thinned,
)
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.tree import Split, merge_sums, solidities, splits_of
from rtilab.segment.materials.weights import ColourWeights
from rtilab.segment.nearest import nearest

GRID = 6, 6
SAMPLED_PIXELS = 8000
# The pixels at which colour changes fastest are mixtures, and teach the map nothing.
MIXED_SHARE = 0.15
# Pixels count by this power of their colour's rarity, so that a small, distinct paint gets units of its own.
THINNING = 0.5
NEAR, FAR = 3, 9
LEAST_SCATTER = 0.1


def _rarity(sample: Array) -> Array:
    """The inverse of the density of colours around each of 3 × P, from a blurred histogram."""
    cell = 0.15 * np.sqrt(sample.var(axis=1).sum()) + 1e-3
    cells = ((sample - sample.mean(axis=1, keepdims=True)) / cell + 20.5).clip(0, 40).astype(np.intp)
    density = np.bincount(np.ravel_multi_index(tuple(cells), (41,) * 3), minlength=41**3).reshape(41, 41, 41)
    blur = np.exp(-(np.subtract.outer(*[np.arange(41)] * 2) ** 2) / 2) / np.sqrt(2 * np.pi)
    for _ in range(3):
        density = np.tensordot(density, blur, (0, 0))
    return np.asarray(1 / density[*cells].clip(1))


class ColourGroups:
    def __init__(
        self, survey: Survey, weights: ColourWeights, som: OnlineSom | None = None, frame: Array | None = None
    ) -> None:
        """Learns from the pixels in `frame`, by default all. A `som` that has seen them before carries on."""
        inside, self.weights = survey.inside if frame is None else frame, weights
        picture = colour_coordinates(despeckled(survey.lab, MEDIAN_PASSES))
        self._whitener = whitener(picture, inside)
        white = np.tensordot(self._whitener, picture, 1)
        chosen = thinned(np.flatnonzero(inside), SAMPLED_PIXELS)
        steps = sum(cv2.Sobel(layer, -1, *axis, ksize=1) ** 2 for layer in white for axis in ((0, 1), (1, 0)))
        change = cv2.GaussianBlur(np.sqrt(steps), (0, 0), 1).ravel()[chosen]
        sample = white.reshape(3, -1)[:, chosen]
        is_pure = change <= np.quantile(change, 1 - MIXED_SHARE)
        masses = np.full(len(chosen), 1e-9)
        masses[is_pure] = _rarity(sample[:, is_pure]) ** THINNING
        masses /= masses.sum()
        som = som or OnlineSom(GRID, 1)
        winners = som.anneal(sample, masses)
        self.units = nearest(white, som.prototypes).astype(np.intp)
        """Each pixel's unit."""
        count, owners = len(som.prototypes), self.units.ravel()

        # A unit that won no sample still has pixels, and stands where its prototype does.
        plain = np.hstack(
            [picture.reshape(3, -1)[:, chosen], np.linalg.solve(self._whitener, som.prototypes.T)]
        )
        self._colour = moments_by_key(
            plain, np.append(winners, np.arange(count)), count, np.append(masses, np.full(count, 1e-9))
        )
        self._grain = moments_by_key(grain_of(survey.lab[0]).reshape(1, -1)[:, chosen], winners, count)
        self.areas = np.bincount(self.units[survey.inside], minlength=count)
        self._gamut = np.sqrt(masses @ ((sample - (sample @ masses)[:, None]) ** 2).sum(axis=0) + 4)
        self._pairs = np.zeros((count, count, 3))
        """Pairs of pixels NEAR and FAR apart, and the steps in lightness over the far ones."""
        for layer, offset in enumerate((NEAR, FAR)):
            here, there = pixel_pairs(inside, (offset,), 60_000)
            self._pairs[..., layer] = contact_counts(self.units, count, here, there)
        keys = owners[here] * count + owners[there]
        rise = np.bincount(keys, picture[0].ravel()[there] - picture[0].ravel()[here], count**2).reshape(
            count, count
        )
        self._pairs[..., 2] = rise - rise.T

    def merge(self, into: int, other: int) -> None:
        merge_sums(into, other, [self._colour, self._grain, self.areas], [self._pairs])

    def unite(self, units: Array) -> None:
        """Make one unit of these, which no split can part."""
        for other in units[1:]:
            self.merge(units[0], other)
            self.units[self.units == other] = units[0]

    def splits(self) -> list[Split]:
        """Strongest first. Relief alone makes a metal dark or bright, so a split needs a change of tint."""
        splits = []
        for split in splits_of(copy.deepcopy(self)):
            sides = np.array([self._colour[side].sum(axis=0) for side in (split.one, split.other)])
            means = means_and_covariances(sides)[0]
            unlike = means[1] - means[0]
            tint = np.linalg.norm(unlike - unlike[0] * shading_direction(means.mean(axis=0, keepdims=True)))
            splits.append(
                replace(
                    split, strength=min(split.strength, np.log(tint / max(self.weights.tint, 1e-6) + 1e-6))
                )
            )
        return sorted(splits, key=lambda split: -split.strength)

    def strengths(self, first: Array, second: Array) -> Array:
        weights, both = self.weights, np.stack([first, second])
        mass = self._colour[both, -1, -1]
        means, covariances = means_and_covariances(self._colour[both])
        near, far, rise = self._pairs[first, second].T
        outline = self._pairs[..., 0].sum(axis=1)[both] - self._pairs[both, both, 0]
        unlike, middle = means[1] - means[0], means.mean(axis=0)
        # Fall-off and curvature change lightness slowly, so little of the difference shows across a border.
        abrupt = (abs(rise + 20 * unlike[:, 0]) / (far + 20) / (abs(unlike[:, 0]) + 1e-6)).clip(0.01, 1)
        trusted = (
            abrupt**weights.ramp * (middle[:, 0] / AXIS_SCALES[0] / 80 + 0.2).clip(0.1) ** -weights.darkness
        )
        unlike -= ((1 - trusted) * unlike[:, 0])[:, None] * shading_direction(middle)
        scatter = self._whitener @ covariances.mean(axis=0) @ self._whitener + LEAST_SCATTER * np.eye(3)
        separation = squared_length((means[1] - means[0]) @ self._whitener, scatter)
        solidity = solidities(self._pairs[..., 1])
        grains, spreads = means_and_covariances(self._grain[both])
        coarser = squared_length(grains[1] - grains[0], spreads.mean(axis=0) + 0.01)
        strengths: Array = (
            np.log(((unlike @ self._whitener) ** 2).sum(axis=1) / 4**2 + 1e-9) / 2
            + weights.bias
            + weights.size * np.log(mass.prod(axis=0) / mass.sum(axis=0) / 0.08)
            + weights.separation * np.log(separation / 10 + 0.05)
            + weights.grain * (coarser / (coarser + 1) - 0.3)
            + weights.thinner * np.log((solidity[both].min(axis=0) + 0.1) / 0.6)
            + weights.gamut * np.log(self._gamut / 8)
            + weights.contact * (near / (outline.min(axis=0) + 1) - 0.4)
        )
        return strengths
