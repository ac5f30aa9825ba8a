"""Tell which frames are not yet known to show the object where the earlier ones do.

As in the stack's alignment, each frame is matched tile by tile with those under the nearest lights. A poor
match may be due to the light alone, so this raises doubts only, and a test shot settles them.
"""

from itertools import compress

import numpy as np

from rtilab.acquire.look import glimpse_at
from rtilab.core.arrays import Array
from rtilab.stack.frame import Frame
from rtilab.stack.motion import AGREEING_PX, LEAST_CLARITY, Pair, connected_groups
from rtilab.stack.shifts import TILE, spectra_of, tile_shifts

NEIGHBOURS = 3
# Shares of the tiles that usually match. The first is high, as an object may turn on a backdrop that stays.
SAME_POSE, RELATED = 0.9, 0.3
# A slighter doubt waits for the end of the run, where testing it takes fewer shots.
URGENT = 0.5
# The rim of a round object still matches after a turn, but less clearly than the rim and the face did.
SHARE_OF_USUAL_CLARITY = 0.5
# A doubt may last for this many frames, and until there are enough for some lights to be near each other.
FRAMES_TO_WAIT, FEWEST_FRAMES = 3, 16


class Tracker:
    def __init__(self, directions: Array) -> None:
        """`directions` are N × 3 unit vectors, one for each planned frame."""
        self._directions = directions
        self._spectra: dict[int, Array] = {}
        """In shooting order."""
        self._clarity: dict[Pair, Array] = {}
        """Of each tile's match between an earlier and a later frame; 0 if the tile lies elsewhere."""
        self._verified: set[int] = set()
        self._references: set[int] = set()
        self._tests = 0
        self.is_test_due = False
        """Unlike the rest, this may be read while another thread adds a frame."""
        self.shift: float | None = None
        """As a share of the width, once a test shot has shown a displacement that is left to alignment."""

    def add(self, index: int, picture: Frame) -> None:
        """Match a frame, by its reduced picture, with the earlier ones."""
        self.forget(index)
        levels = glimpse_at([picture], len(self._directions)).from_fine_to_coarse()
        tiles = [level.of(0) for level in levels]
        spectra = spectra_of(np.concatenate(tiles)) if tiles else np.zeros((0, TILE, TILE))
        # Of equally near lights, the latest come first.
        earlier = [i for i, each in reversed(self._spectra.items()) if tiles and each.shape == spectra.shape]
        nearness = (self._directions[earlier] @ self._directions[index]).round(6)
        for place in np.argsort(-nearness, kind="stable")[:NEIGHBOURS]:
            shifts, clarity = tile_shifts(self._spectra[earlier[place]], spectra)
            self._clarity[earlier[place], index] = clarity * (abs(shifts) < AGREEING_PX)
        self._spectra[index] = spectra
        # A featureless object never matches, so each test shot doubles the wait for the next.
        wait = FRAMES_TO_WAIT << self._tests
        self.is_test_due = len(self._spectra) >= FEWEST_FRAMES and len(self.unsure(share=URGENT)) >= wait

    def forget(self, index: int) -> None:
        if self._spectra.pop(index, None) is not None:
            self._clarity = {pair: each for pair, each in self._clarity.items() if index not in pair}
            self._verified.discard(index)
            self._references.discard(index)
            self.is_test_due = False

    def verify(self, reference: int) -> None:
        """A test shot has shown that the object lies as it did in that frame, or nearly."""
        self._references.add(reference)
        self._verified = set(self._spectra)
        self._tests += 1
        self.is_test_due = False

    def _matches(self) -> tuple[Array, Array, Array]:
        """For P pairs and T tiles: P × 2 places in the shooting order, P × T matches, and T weights."""
        places = {index: place for place, index in enumerate(self._spectra)}
        pairs = np.array([(places[one], places[other]) for one, other in self._clarity])
        clarity = np.array(list(self._clarity.values()))
        best = np.zeros((len(places), clarity.shape[1]))
        np.maximum.at(best, pairs[:, 1], clarity)
        matches = clarity > np.maximum(LEAST_CLARITY, SHARE_OF_USUAL_CLARITY * np.median(best[1:], axis=0))
        # Blank and shadowed tiles seldom match, and count for next to nothing.
        weights = ((best > LEAST_CLARITY).sum(0) + 0.5) ** 4
        return pairs, matches, weights / weights.sum()

    def unsure(self, after: int = 1, share: float = SAME_POSE) -> list[int]:
        """The frames since the first moment, past `after` frames, with under `share` of tiles matched."""
        order = list(self._spectra)
        shares: Array = np.zeros(len(order))
        if self._clarity:
            pairs, matches, weights = self._matches()
            changes = np.zeros((len(order) + 1, len(weights)), int)
            np.add.at(changes, pairs[:, 0] + 1, matches)
            np.subtract.at(changes, pairs[:, 1] + 1, matches)
            shares = (changes.cumsum(0)[:-1] > 0) @ weights
        doubted = (at for at in range(after, len(order)) if order[at] not in self._verified)
        return order[next((at for at in doubted if shares[at] < share), len(order)) :]

    @property
    def strays(self) -> list[int]:
        """Frames that match none of the majority, as when the object was moved and then put back."""
        if not self._clarity:
            return []
        pairs, matches, weights = self._matches()
        groups = connected_groups(pairs[matches @ weights > RELATED].tolist(), len(self._spectra))
        is_stray = groups != np.bincount(groups).argmax()
        strays = compress(self._spectra, is_stray) if is_stray.mean() < 0.5 else ()
        return [index for index in strays if index not in self._references]
