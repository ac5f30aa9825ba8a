"""Whether a stack's lights fit its pictures, judged by the fine relief that they show."""

from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.glimpse import Glimpses
from rtilab.stack.shifts import blurred

FEWEST_TO_PAIR = 8
LEAST_RELIEF, MOST_TURN_DEG = 0.08, 20
MISPLACED = 1.45
"""How far from where its picture puts it a light is plainly wrong, in units of the lights' own spread."""


class Misfit(NamedTuple):
    cause: str = ""
    """What is wrong with the list as a whole."""
    misplaced: tuple[int, ...] = ()
    """The frames to leave out, if the list is right for all the others."""


def _shading(tiles: Array) -> Array:
    """From N × P tiles of light: the detail that changes from frame to frame, at an even contrast."""
    levels = np.sqrt(tiles.clip(0) + np.float32(1e-9))
    levels /= levels.mean((1, 2, 3), keepdims=True)
    levels /= levels.mean(0) + np.float32(0.1)
    detail = blurred(levels, 1) - blurred(levels, 5)
    detail -= detail.mean(0)
    return np.asarray(detail / np.sqrt(blurred((detail * detail).mean(0), 3) + np.float32(1e-5)))


class Relief:
    def __init__(self, glimpses: Glimpses) -> None:
        tiles = glimpses.stacked("tiles")
        views = [glimpses.stacked("thumbnail")[:, None], tiles[:, :: 1 + tiles[..., 0, 0].size // 500]]
        self._views = [_shading(view) for view in views if view.size and min(view.shape[2:]) >= 24]
        self.is_seen = bool(self._views)
        """Whether the frames are large enough to tell anything."""

    @cached_property
    def _likeness(self) -> Array:
        """N × N correlations of the frames."""
        total = 0
        for view in self._views:
            products = (rows := view.reshape(len(view), -1)) @ rows.T
            lengths = np.sqrt(np.diag(products)) + 1e-6
            total += products / lengths / lengths[:, None]
        return np.asarray(total / len(self._views), float)

    @cached_property
    def own_lights(self) -> Array:
        """N × 3: what stands in for the directions where those are not known."""
        vectors = np.linalg.eigh(self._likeness)[1][:, :-4:-1]
        return np.asarray(vectors * np.sqrt(len(vectors)) * [0.5, 0.5, 0.25])

    def _integrable(self, across: Array, up: Array) -> tuple[complex, complex]:
        """How well these weights of the frames give the slopes of a surface: as they are, and mirrored.

        Real slopes have divergence and no curl. Lights that are turned by an angle turn the one into the
        other, so each result is up to 1 in size and has twice that angle.
        """
        total = np.zeros(2, complex)
        for view in self._views:
            right, upward = np.tensordot(np.array([across, up], np.float32), view, 1)
            for side, slopes in enumerate((right + 1j * upward, right - 1j * upward)):
                down, along = np.gradient(slopes, axis=(1, 2))
                energy = 2 * (abs(along) ** 2 + abs(down) ** 2)
                spread = 2 * (along + 1j * down) ** 2 / (energy + np.median(energy) + 1e-12)
                total[side] += spread[:, 3:-3, 3:-3].mean() / len(self._views)
        return total[0], total[1]

    @cached_property
    def _shows_directions(self) -> bool:
        """Whether the frames, whatever their lights, are those of a relief lit from several sides."""
        if np.median((self._likeness - np.eye(len(self._likeness))).max(1)) < 0.25:
            return False
        fits = (self._integrable(*pair) for pair in combinations(self.own_lights.T, 2))
        return any(abs(abs(plain) - abs(mirrored)) > LEAST_RELIEF for plain, mirrored in fits)

    def _misses(self, directions: Array) -> Array:
        """How far each light is from what the other frames that look like its own predict."""
        sideways = directions[:, 0] + 1j * directions[:, 1]
        precision = np.linalg.inv(self._likeness + 0.15 * np.eye(len(sideways)) + 1)
        return np.asarray(abs(precision @ sideways / np.diag(precision)) / (sideways.std() + 1e-9))

    def is_shuffled(self, directions: Array) -> bool:
        count, misses = len(directions), self._misses(directions)
        are_several = (misses > 1).sum() >= max(3, count / 16)
        is_plain = np.median(misses) > 0.75 or (misses.max() > MISPLACED and are_several)
        return bool(count >= FEWEST_TO_PAIR and is_plain and self._shows_directions)

    def misfit(self, directions: Array) -> Misfit:
        """Nothing, unless the evidence is plain. A half turn swaps hills and hollows, and cannot be told."""
        count, spans = len(directions), np.linalg.svd(directions[:, :2] - directions[:, :2].mean(0))[1]
        if not self.is_seen or spans[1] <= 0.3 * spans[0]:
            return Misfit()
        if self.is_shuffled(directions):
            return Misfit("they are paired with the wrong frames, as when the rows are in another order")
        across, up = np.linalg.pinv(np.c_[directions, np.ones(count)], rcond=0.03)[:2]
        plain, mirrored = self._integrable(across, up)
        least = LEAST_RELIEF * (1.5 if count >= FEWEST_TO_PAIR else 3)
        if abs(mirrored) > max(least, 2.5 * abs(plain)):
            return Misfit("they are mirrored, as when y points down or the lights run the other way round")
        turn = np.degrees(np.angle(plain)) / 2
        if abs(plain) > max(least, 2 * abs(mirrored)) and abs(turn) > MOST_TURN_DEG:
            way = "anticlockwise" if turn > 0 else "clockwise"
            return Misfit(
                f"they are turned {way} by about {abs(turn):.0f}° (or that and 180°), as when the camera was "
                "turned or the list starts at another light"
            )
        return Misfit("", tuple(self.misplaced(directions)))

    def misplaced(self, directions: Array) -> list[int]:
        """The frames that were plainly lit from elsewhere."""
        if not self.is_seen or len(directions) < 2 * FEWEST_TO_PAIR:
            return []
        frames = np.flatnonzero(self._misses(directions) > MISPLACED).tolist()
        return frames if frames and self._shows_directions else []

    def expected(self, directions: Array, is_sure: Array) -> Array | None:
        """Roughly, every frame's light, from the sure ones that look like it. None if they cannot tell."""
        if not self.is_seen or is_sure.sum() < FEWEST_TO_PAIR or not self._shows_directions:
            return None
        alike = self._likeness[:, is_sure] + 1
        guesses = alike @ np.linalg.solve(alike[is_sure] + 0.15 * np.eye(is_sure.sum()), directions[is_sure])
        return np.asarray(guesses / np.linalg.norm(guesses, axis=1, keepdims=True))
