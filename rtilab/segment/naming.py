"""Give classes their names and colours, merge them, and set some aside.

What the operator says of a class is anchored to places on the object, so it holds when the map is made anew.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, unknown
from rtilab.learning.label_maps import PALETTE
from rtilab.segment.anchors import anchor_places, matched_anchors
from rtilab.segment.methods import Labelling
from rtilab.segment.options import TARGETS, Anchor, Options
from rtilab.stack.region import Region

T = TypeVar("T")
UNKNOWN, UNKNOWN_COLOUR, BACKDROP = "unknown", "#8c8c8c", "backdrop"


@dataclass(frozen=True, eq=False)
class Naming:
    labelling: Labelling
    """With its classes merged, and a name, a colour and a state for each."""
    labels: tuple[int, ...]
    """For each class as found, its label now."""
    anchors: tuple[Anchor, ...]
    """For each class as found. Those that are one class now have one colour."""


def name_classes(
    found: Labelling, options: Options, region: Region, factor: int = 1, *, strict: bool = True
) -> Naming:
    """`found` covers the region, `factor` times smaller. If `strict`, naming a class that it lacks fails."""
    count, notes = found.count - found.has_unknown, found.notes
    held = matched_anchors(options.anchors, found.labels, count, region, factor)
    # Names by number were given for another map, if the anchors carry them all.
    are_carried = {name.strip() for name in options.names} <= {"", *(each.name for each in options.anchors)}
    given = () if are_carried and not options.teach else options.names
    if len(given) > count and strict:
        raise RtilabError(f"{len(given)} names were given for {count} classes")
    names, taken = [], {anchor.colour for anchor in options.anchors}
    for index, anchor in enumerate(held):
        own = anchor.name if anchor and not (options.teach and given) else ""
        names.append(_at(given, index, "").strip() or own or _at(found.names, index, ""))
    colours: list[str] = []
    for index, anchor in enumerate(held):
        # Painted classes are merged by painting, so there two of one colour are a coincidence.
        if anchor and not (options.teach and anchor.colour in colours):
            colours.append(anchor.colour)
        else:
            usual = _at(found.colours, index, PALETTE[index])
            colours.append(next(each for each in (usual, *PALETTE) if each not in taken))
            taken.add(colours[-1])

    def indices(references: Sequence[str]) -> list[int]:
        found_at = [_indices(reference, names, found.backdrop, strict) for reference in references]
        return [index for each in found_at for index in each]

    aside = [_at(found.aside, index, False) or index + 1 in found.backdrop for index in range(count)]
    aside = [
        own if not each or each.aside is None else each.aside for own, each in zip(aside, held, strict=True)
    ]
    chosen = dict.fromkeys(indices([each for each in options.keep if each not in TARGETS]), False)
    chosen |= dict.fromkeys(indices(options.aside), True)
    aside = [chosen.get(index, own) for index, own in enumerate(aside)]
    firsts = _firsts(names, colours, [indices(group) for group in options.merge])
    kept = sorted(set(firsts))
    labels = tuple(kept.index(first) + 1 for first in firsts)
    spelt = {
        first: next((n for n, f in zip(names, firsts, strict=True) if f == first and n), "") for first in kept
    }
    anchors = tuple(
        Anchor(
            name=spelt[first],
            colour=colours[first],
            aside=chosen.get(first, old and old.aside),
            share=share,
            at=at,
        )
        for first, old, (share, at) in zip(
            firsts, held, anchor_places(found.labels, count, region, factor), strict=True
        )
    )
    final = [spelt[first] or f"class {label}" for label, first in enumerate(kept, 1)]
    for index, first in enumerate(kept):
        if aside[first] and first + 1 in found.backdrop and first not in chosen:
            final[index] = spelt[first] or (BACKDROP if BACKDROP not in final else f"{BACKDROP} {index + 1}")
            notes += (
                f"class {index + 1} is taken for the backdrop and has no share (`keep` {BACKDROP} counts it)",
            )
    described = tuple(final), tuple(colours[first] for first in kept), tuple(aside[first] for first in kept)
    model = found.model and replace(
        found.model.renumbered(np.array(labels) - 1),
        names=described[0],
        colours=described[1],
        aside=described[2],
    )
    numbers = np.array([0, *labels, len(kept) + 1], np.uint8)
    extra = [(each,) * found.has_unknown for each in (UNKNOWN, UNKNOWN_COLOUR)]
    named = replace(
        found, labels=numbers[found.labels] if len(kept) < count else found.labels, notes=notes, model=model,
        count=len(kept) + found.has_unknown, names=described[0] + extra[0], colours=described[1] + extra[1],
        aside=described[2] + (False,) * found.has_unknown,
    )  # fmt: skip
    return Naming(named, labels, anchors)


def _at(values: Sequence[T], index: int, otherwise: T) -> T:
    return values[index] if index < len(values) else otherwise


def _indices(reference: str, names: Sequence[str], backdrop: Sequence[int], strict: bool) -> list[int]:
    """The classes that a number or a name stands for."""
    word = reference.strip().casefold()
    numbered = [(name.casefold(), str(label), f"class {label}") for label, name in enumerate(names, 1)]
    matches = [index for index, words in enumerate(numbered) if word and word in words]
    if word == BACKDROP:
        return matches + [label - 1 for label in backdrop]
    if not matches and strict:
        raise RtilabError(
            unknown("class", reference, {each for words in numbered for each in words[:2] if each})
        )
    return matches


def _firsts(names: Sequence[str], colours: Sequence[str], groups: Sequence[Sequence[int]]) -> list[int]:
    """For each class, the first of those that it is one with: by name, by colour or by request."""
    keys: list[Array] = [
        np.array([name.casefold() or f"\n{i}" for i, name in enumerate(names)]),
        np.array(colours),
    ]
    is_one = np.logical_or(*(each[:, None] == each for each in keys))
    for group in groups:
        is_one[np.ix_(group, group)] = True
    return [int(first) for first in (np.linalg.matrix_power(is_one * 1.0, len(names)) > 0).argmax(axis=1)]
