"""Merge units into classes, weakest border first."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.borders import Borders
from rtilab.segment.options import MAX_CLASSES

# Border strengths. A picture's only border may be fainter than one among several.
REAL_BORDER, ONLY_BORDER = 1.4, 0.75
SMALLEST_SHARE = 0.004
SOLID = 0.4


@dataclass(frozen=True, eq=False)
class Grouping:
    classes: Array
    """Each unit's class, from 0: pinned ones, then largest first. -1 for oddities too small to be one."""
    weakest: float
    """The strength of the weakest border left."""
    solidity: Array
    """Of each class; see `Borders.solidity`."""

    @property
    def is_resolved(self) -> bool:
        """Whether there are several classes, all of them solid and with real borders."""
        return len(self.solidity) > 1 and self.solidity.min() > SOLID and self.weakest > ONLY_BORDER

    def beats(self, coarser: "Grouping") -> bool:
        """Whether this grouping, found at a finer level, is the better one."""
        if len(self.solidity) == 1:
            return False
        if len(coarser.solidity) == 1:
            return True
        # Seen close up, every cast shadow is solid. So where materials were seen, more classes are no gain.
        if (coarser.solidity > SOLID).sum() > 1 and len(self.solidity) > len(coarser.solidity):
            return False
        is_as_full = len(self.solidity) >= len(coarser.solidity) or coarser.solidity.max() < 0.75
        return is_as_full and self.weakest > coarser.weakest


def group_units(borders: Borders, wanted: int | None, pinned: Array | None = None) -> Grouping:
    """Into `wanted` classes, or as many as have real borders. Units with the same pin ≥ 0 form one class."""
    count = len(borders.shares)
    groups = np.where(borders.shares > 0, np.arange(count), -1)
    alive = borders.shares > 0
    pins = np.full(count, -1) if pinned is None else pinned.copy()
    strength = np.full((count, count), np.inf)

    def measure(first: Array, second: Array) -> None:
        values = borders.strengths(first, second)
        both_pinned = (pins[first] >= 0) & (pins[second] >= 0)
        values[both_pinned] = np.where(pins[first] == pins[second], -99, 99)[both_pinned]
        strength[first, second] = strength[second, first] = values

    measure(*np.nonzero(np.triu(np.outer(alive, alive), 1)))
    while alive.sum() > (wanted or 1):
        shares = borders.shares
        into, other = divmod(int(strength.argmin()), count)
        large = (shares >= SMALLEST_SHARE) | (pins >= 0)
        would_leave_too_few = large.sum() <= (wanted or 0) and large[into] and large[other]
        real = REAL_BORDER if wanted or large.sum() > 2 else ONLY_BORDER
        is_oddity = strength[into, other] > real or would_leave_too_few
        if is_oddity and not wanted and (fringe := borders.fringe()) and pins[fringe[0]] < 0:
            other, sides = fringe
            into, is_oddity = sides[strength[other, sides].argmin()], False
        elif is_oddity:
            # Every border left is real, so it is the least important group that has to go.
            distinctness = 0.5 * np.minimum(strength.min(axis=1), 4) if wanted else 0
            importance = np.log(shares + 1e-12) + distinctness
            other = int(np.where(alive & (pins < 0), importance, np.inf).argmin())
            if not wanted and (large[other] or not alive[other]) and alive.sum() < MAX_CLASSES:
                break
            into = int(strength[other].argmin())
        groups[groups == other] = -1 if is_oddity and shares[other] < 5 * SMALLEST_SHARE else into
        borders.merge(into, other)
        pins[into] = max(pins[into], pins[other])
        alive[other], strength[other], strength[:, other] = False, np.inf, np.inf
        # While groups are many, only the borders of the one that grew are measured again.
        stale = np.triu(np.outer(alive, alive), 1)
        if alive.sum() > 12:
            stale &= np.add.outer(*[np.arange(count) == into] * 2)
        measure(*np.nonzero(stale))
    order = np.lexsort((-borders.shares, np.where(pins < 0, count, pins), ~alive))[: alive.sum()]
    ranks = np.full(count + 1, -1)
    ranks[order] = np.arange(len(order))
    return Grouping(ranks[groups], float(strength.min()), borders.solidity[order])
