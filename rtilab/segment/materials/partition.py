"""Classes that grow one split at a time, out of the splits that several trees of units offer."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials import weights
from rtilab.segment.materials.tree import Split

# What is smaller than this share of the picture is no class, and shows as an anomaly.
SMALLEST_SHARE = 0.004


@dataclass(eq=False)
class Tree:
    units: Array
    """Each pixel's unit, or -1 where the tree does not apply."""
    splits: list[Split]
    proof: Literal["colour", "border", "region"]


@dataclass(frozen=True, eq=False)
class Offer:
    label: int
    tree: Tree
    split: Split
    strength: float
    leaving: Array
    """The units of the smaller side."""


class Partition:
    def __init__(self, inside: Array) -> None:
        self.labels, self.count = inside.astype(np.uint8), 1
        self.least = max(SMALLEST_SHARE * np.count_nonzero(inside), 1)
        self.trees: list[Tree] = []
        self.made: list[Offer] = []
        self.has_region_trees = False

    def offers(self) -> list[Offer]:
        """For each class and tree, the highest split that leaves enough of the class on both sides."""
        # The more classes there are, the more chances for a finish to seem to have a border.
        offers, handicap = [], weights.FINISH.classes * np.log(self.count)
        for tree in self.trees:
            if not tree.splits:
                continue
            size = len(tree.splits[0].one) + 1
            keys = self.labels.ravel().astype(np.intp) * size + tree.units.ravel() + 1
            areas = np.bincount(keys, minlength=(self.count + 1) * size).reshape(-1, size)[1:, 1:]
            sides = np.array([[split.one, split.other] for split in tree.splits]) @ areas.T
            for label, own in enumerate(np.moveaxis(sides, 2, 0), 1):
                for index in np.flatnonzero(own.min(axis=1) >= self.least)[:1]:
                    split = tree.splits[index]
                    strength = split.strength - (tree.proof != "colour") * handicap
                    leaving = split.other if own[index].argmin() else split.one
                    offers.append(Offer(label, tree, split, strength, leaving))
        return offers

    def take(self, offer: Offer) -> None:
        self.count += 1
        self.labels[(self.labels == offer.label) & np.append(offer.leaving, False)[offer.tree.units]] = (
            self.count
        )
        offer.tree.splits.remove(offer.split)
        self.made.append(offer)

    def made_by(self, trees: list[Tree]) -> list[int]:
        """The classes on both sides of every split that came from these trees."""
        pairs = [(offer.label, new) for new, offer in enumerate(self.made, 2) if offer.tree in trees]
        return sorted({label for pair in pairs for label in pair})

    def best(self, label: int | None = None) -> Offer | None:
        """The strongest split that is left, of one class or of any. A real one in colour comes first."""
        offers = [offer for offer in self.offers() if label in (None, offer.label)]
        by_colour = [offer for offer in offers if offer.tree.proof == "colour" and offer.strength > 0]
        return max(by_colour or offers, key=lambda offer: offer.strength, default=None)

    def grow(self, most: int) -> Self:
        """Take the splits that are distinct, until there are `most` classes."""
        while self.count < most and (best := self.best()) and best.strength > 0:
            self.take(best)
        return self
