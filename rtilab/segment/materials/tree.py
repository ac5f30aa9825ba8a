"""A tree of the map's units, made by merging the least distinct groups first."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rtilab.core.arrays import Array

# While there are more groups than this, only the one that grew is measured again.
_FEW_GROUPS = 12


class Groups(Protocol):
    @property
    def areas(self) -> Array:
        """Pixels in each group; 0 once it has been merged into another."""

    def strengths(self, first: Array, second: Array) -> Array:
        """How distinct each pair is. Above 0, they are two classes."""

    def merge(self, into: int, other: int) -> None: ...


@dataclass(frozen=True, eq=False)
class Split:
    strength: float
    one: Array
    other: Array
    """Which units lie on each side."""


def splits_of(groups: Groups) -> list[Split]:
    """From the root down. No split is weaker than one that comes after it."""
    is_alive = groups.areas > 0
    count, splits, strongest = len(is_alive), [], -np.inf
    owners, strengths = np.arange(count), np.full((count, count), np.inf)
    is_stale = np.ones((count, count), bool)
    for remaining in range(int(is_alive.sum()), 1, -1):
        first, second = np.nonzero(np.triu(np.outer(is_alive, is_alive) & is_stale, 1))
        strengths[first, second] = groups.strengths(first, second)
        into, other = divmod(int(strengths.argmin()), count)
        strongest = max(strongest, float(strengths[into, other]))
        splits.append(Split(strongest, owners == into, owners == other))
        groups.merge(into, other)
        owners[owners == other] = into
        is_alive[other], strengths[other], strengths[:, other] = False, np.inf, np.inf
        is_stale[:] = remaining <= _FEW_GROUPS
        is_stale[into] = is_stale[:, into] = True
    return splits[::-1]


def merge_sums(into: int, other: int, singles: list[Array], pairs: list[Array]) -> None:
    """Statistics that are sums, for each group and for each pair of groups, only add up."""
    for sums in (*singles, *pairs, *(each.swapaxes(0, 1) for each in pairs)):
        sums[into] += sums[other]
        sums[other] = 0


def solidities(contacts: Array) -> Array:
    """From counts of pixel pairs between groups: how often a pixel's partner is of its own group."""
    return np.asarray((contacts.diagonal() + 1) / (contacts.sum(axis=1) + 1))
