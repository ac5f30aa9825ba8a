"""Find the classes in a survey, with no help: first by colour, then by finish within each colour.

Classes come from splitting one at a time, always the most distinct next. So one class more is the same map
with one class split, and any class can be split on request.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.threads import thread_map
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials import regions, weights
from rtilab.segment.materials.backdrop import backdrop_classes
from rtilab.segment.materials.borders import Borders
from rtilab.segment.materials.colour_groups import ColourGroups
from rtilab.segment.materials.learning import sharpened, with_lost
from rtilab.segment.materials.partition import SMALLEST_SHARE, Offer, Partition, Tree
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.tree import Split, splits_of
from rtilab.segment.options import MAX_CLASSES

# A finish that covers less is a groove or a crack, unless more classes are asked for.
SMALLEST_FINISH = 0.01
# A colour's inside must be this large to show a border.
SMALLEST_HOST = 0.03
# Shares of an outline. Gloss drifts across an object, so pieces that lie apart must differ by this much more.
SURROUNDED, APART, APART_HANDICAP = 0.7, 0.05, 3.0
# An object that fills less of the picture than this is looked at by itself.
SMALL_OBJECT = 0.25
# A split by colour that is weaker than this is no more than noise.
FAINT_COLOUR = -1.0


@dataclass(frozen=True, eq=False)
class Discovery:
    labels: Array
    """H × W, from 1, largest class first."""
    origins: tuple[int, ...]
    """For each class, how many splits came before it appeared. It keeps that number as others are split."""
    strongest: float
    """Of the splits that were made."""
    finishes: tuple[int, ...]
    """The labels that differ from another in finish alone."""
    regions: tuple[int, ...]
    """The labels that only the company of their units tells apart."""


def finish_hosts(survey: Survey, labels: Array) -> list[Array]:
    """The inside of each class that is large enough. Its outline would pass for a finish."""
    hosts, count = [], int(labels.max())
    # The folds of a cloth are of no interest.
    for label in sorted(
        set(range(1, count + 1)) - set(backdrop_classes(labels, survey) if count > 1 else ())
    ):
        inner = cv2.erode(((labels == label) | ~survey.inside).view(np.uint8), np.ones((5, 5))).view(bool)
        if np.count_nonzero(inner := inner & survey.inside) >= SMALLEST_HOST * np.count_nonzero(
            survey.inside
        ):
            hosts.append(inner)
    return hosts


def finish_tree(borders: Borders, whole: int) -> Tree:
    """A small piece that the rest of its colour does not surround shows no border, however odd it is."""
    splits = splits_of(borders)
    for index, split in enumerate(splits):
        if split.strength > 0:
            sides = [np.append(side, False)[borders.units] for side in (split.one, split.other)]
            smaller, larger = sorted(sides, key=np.count_nonzero)
            around = cv2.dilate(smaller.view(np.uint8), np.ones((3, 3))) > smaller
            contact = larger[around].mean()
            if smaller.sum() < (SMALLEST_HOST if contact < SURROUNDED else SMALLEST_FINISH) * whole:
                splits[index] = replace(split, strength=0)
            elif contact < APART:
                splits[index] = replace(split, strength=split.strength - APART_HANDICAP)
    return Tree(borders.units, sorted(splits, key=lambda split: -split.strength), "border")


def _by_finish(survey: Survey, host: Array) -> Tree:
    borders = Borders(survey, host, weights.FINISH)
    contacts, tree = borders.contacts.copy(), finish_tree(borders, int(survey.inside.sum()))
    if all(split.strength <= 0 for split in tree.splits) and (
        cut := regions.clean_cut(survey, tree.units, contacts)
    ):
        return Tree(tree.units, [cut], "region")
    return tree


def _weak_offer(survey: Survey, partition: Partition, label: int | None = None) -> Offer | None:
    """The next split, if more are asked for than are distinct. Regions are mapped once colour has none."""
    best = partition.best(label)
    if partition.has_region_trees or survey.describer.recipe.by == "colour":
        return best
    if best is None or best.tree.proof != "colour" or best.strength < FAINT_COLOUR:
        partition.has_region_trees = True
        for units in regions.region_units(survey, finish_hosts(survey, partition.labels)):
            partition.trees.append(Tree(units, regions.region_splits(units, MAX_CLASSES), "region"))
    return partition.best(label)


def _consolidate(partition: Partition) -> None:
    """Smooth the classes that cuts have made. Their trees are then spent."""
    for tree in [tree for tree in partition.trees if tree.proof == "region"]:
        partition.trees.remove(tree)
        if classes := partition.made_by([tree]):
            smooth = regions.consolidated(partition.labels, tree.units, classes)
            partition.labels = with_lost(smooth, partition.labels)


def _by_colour(survey: Survey, most: int, som: OnlineSom | None) -> Partition:
    def grown(groups: ColourGroups, frame: Array, count: int, first: Array | None = None) -> Partition:
        partition = Partition(survey.inside)
        partition.least = max(SMALLEST_SHARE * int(frame.sum()), 1)
        splits = groups.splits()
        if first is not None and splits:
            splits.insert(0, Split(one=first, other=~first, strength=max(splits[0].strength, 0.01)))
        partition.trees.append(Tree(groups.units, splits, "colour"))
        return partition.grow(count)

    groups, frame = ColourGroups(survey, weights.COLOUR, som), survey.inside
    partition = grown(groups, frame, MAX_CLASSES)
    is_object = survey.inside & ~np.isin(
        partition.labels, backdrop := backdrop_classes(partition.labels, survey)
    )
    if is_object.sum() < SMALL_OBJECT * survey.inside.sum():
        # A wide backdrop would take most of the map's units, and make the object's colours seem rare.
        reach = 0.25 * np.sqrt(is_object.sum())
        frame = frame & (cv2.distanceTransform((~is_object).view(np.uint8), cv2.DIST_L2, 3) < reach)
        groups = ColourGroups(survey, weights.COLOUR, frame=frame)
    elif partition.count <= most and len(backdrop) < 2:
        return partition
    if not backdrop:
        return grown(groups, frame, most)
    areas = [
        np.bincount(groups.units[part], minlength=len(groups.areas)) for part in (is_object, survey.inside)
    ]
    # However it is lit, the backdrop is one class; and however few classes are wanted, it is one of them.
    is_backdrop = 2 * areas[0] < areas[1]
    groups.unite(np.flatnonzero(is_backdrop))
    return grown(groups, frame, most, is_backdrop if most < MAX_CLASSES else None)


def discover(
    survey: Survey, wanted: int | None = None, split_at: Sequence[Array] = (), som: OnlineSom | None = None
) -> Discovery:
    """Into `wanted` classes, or as many as are distinct; then each class in `split_at` is split too."""
    most, by = wanted or MAX_CLASSES, survey.describer.recipe.by
    partition = (
        _by_colour(survey, most, som) if survey.has_colour or by == "colour" else Partition(survey.inside)
    )
    if by != "colour" and (partition.count < most or split_at):
        if partition.count > 1:
            partition.labels = sharpened(survey, partition.labels)
        partition.trees += thread_map(partial(_by_finish, survey), finish_hosts(survey, partition.labels))
    _consolidate(partition.grow(most))
    while partition.count < (wanted or 0) and (best := _weak_offer(survey, partition)):
        partition.take(best)
    order = list(
        1
        + np.argsort(-np.bincount(partition.labels.ravel(), minlength=partition.count + 1)[1:], kind="stable")
    )
    for place in split_at:
        if not np.ndim(place) and place > len(order):
            raise RtilabError(f"class {place} cannot be split: there are only {len(order)}")
        label = _label_at(survey, partition.labels, place) if np.ndim(place) else order[int(place) - 1]
        if partition.count < MAX_CLASSES and (best := _weak_offer(survey, partition, label)):
            partition.take(best)
            order.append(partition.count)
    _consolidate(partition)
    numbers = np.zeros(partition.count + 1, np.uint8)
    numbers[order] = np.arange(1, len(order) + 1)
    made = partition.made
    return Discovery(
        numbers[partition.labels],
        tuple(int(label) - 1 for label in order),
        max((offer.strength for offer in made), default=-np.inf),
        tuple(numbers[partition.made_by([o.tree for o in made if o.tree.proof != "colour"])].tolist()),
        tuple(numbers[partition.made_by([o.tree for o in made if o.tree.proof == "region"])].tolist()),
    )


def _label_at(survey: Survey, labels: Array, place: Array) -> int:
    distances = abs(survey.places - place[:, None, None]).sum(axis=0)
    return int(labels[survey.inside][distances[survey.inside].argmin()])
