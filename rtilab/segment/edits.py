"""Corrections to a finished map. Each gives the options of the corrected one; the earlier ones undo it."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from rtilab.core.errors import RtilabError
from rtilab.segment.options import MAX_ANCHORS, TARGETS, Anchor, Options
from rtilab.segment.result import Segmentation


def _anchored(result: Segmentation, anchors: Sequence[Anchor] | None = None, **changes: Any) -> Options:
    """What was said by number is said by place from here on. Classes that are gone may yet come back."""
    options, present = result.options, result.naming.anchors
    taken = {each.colour for each in present}
    gone = [each for each in options.anchors if each.colour not in taken]
    said = {"merge": (), "aside": (), "keep": tuple(each for each in options.keep if each in TARGETS)}
    said |= {} if options.teach else {"names": ()}
    kept = [*(present if anchors is None else anchors), *gone][:MAX_ANCHORS]
    return options.changed(anchors=kept, **said | changes)


def _anchors_with(result: Segmentation, labels: Collection[int], **changes: Any) -> list[Anchor]:
    for label in set(labels) - set(result.naming.labels):
        raise RtilabError(f"class {label} is not one that can be changed")
    pairs = zip(result.naming.anchors, result.naming.labels, strict=True)
    return [anchor.model_copy(update=changes) if label in labels else anchor for anchor, label in pairs]


def with_count(result: Segmentation, count: int | None) -> Options:
    """That many classes, counting those that were split off and merged; None lets the method choose."""
    options = result.options
    found = count and count + len(result.naming.labels) - len(set(result.naming.labels))
    split = options.split if found and found >= len(result.naming.labels) else ()
    return _anchored(
        result, classes=found and max(found - len(split), 1), split=split, model=None, teach=None, names=()
    )


def with_split(result: Segmentation, label: int) -> Options:
    """Divide one class where it is most distinct. One that was merged comes apart again."""
    anchors = _anchors_with(result, [label])
    own = [anchor for anchor, each in zip(anchors, result.naming.labels, strict=True) if each == label]
    if len(own) > 1:
        least = min(own, key=lambda anchor: anchor.share)
        return _anchored(result, [anchor for anchor in anchors if anchor is not least])
    if result.options.teach or result.options.model or result.options.method != "materials" or not own[0].at:
        raise RtilabError(
            "only classes that the materials method found can be split; paint a new one instead"
        )
    return _anchored(result, split=(*result.options.split, own[0].at[len(own[0].at) // 2]))


def with_merged(result: Segmentation, labels: Collection[int]) -> Options:
    """One class of several, with the colour of the first and the first name that there is."""
    own = [a for a, label in zip(result.naming.anchors, result.naming.labels, strict=True) if label in labels]
    _anchors_with(result, labels)
    name = next((anchor.name for anchor in own if anchor.name), "")
    merged = _anchors_with(result, labels, colour=own[0].colour, name=name, aside=own[0].aside)
    if result.options.teach:
        name = name or result.classes[min(labels) - 1].name
        pairs = zip(merged, result.naming.labels, strict=True)
        return _anchored(result, merged, names=[name if label in labels else a.name for a, label in pairs])
    return _anchored(result, merged)


def with_aside(result: Segmentation, label: int, is_aside: bool) -> Options:
    """Keep a class out of the shares, or count it again."""
    return _anchored(result, _anchors_with(result, [label], aside=is_aside))


def with_names(result: Segmentation, names: Sequence[str]) -> Options:
    """A name for each class in order. Equal names merge classes, and an empty one changes nothing."""
    anchors = []
    for anchor, label in zip(result.naming.anchors, result.naming.labels, strict=True):
        name = names[label - 1].strip() if label <= len(names) else ""
        is_default = re.fullmatch(r"class \d+", name) and list(names).count(name) == 1
        anchors.append(anchor.model_copy(update={"name": name}) if name and not is_default else anchor)
    return _anchored(result, anchors, names=[each.name for each in anchors] if result.options.teach else ())
