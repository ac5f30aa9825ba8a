"""Tie a class to places on the object, and find it there again in another map."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import read_json
from rtilab.core.outputs import RESULTS
from rtilab.learning.label_maps import LabelMap
from rtilab.segment.materials.neighbours import classes_meet, thinned
from rtilab.segment.options import Anchor, Options
from rtilab.stack.region import Region

PLACES = 24
# A class takes an anchor only if it holds this many of the anchor's places that are in the map.
LEAST_VOTES = 0.3
Places = tuple[tuple[int, int], ...]


def anchor_places(labels: Array, count: int, region: Region, factor: int = 1) -> list[tuple[float, Places]]:
    """For each class: its share of the map, and x and y in the frame of places spread over its inside."""
    step = -(-max(labels.shape) // 400)
    small = np.ascontiguousarray(labels[::step, ::step])
    inland, places = small * ~classes_meet(small), []
    for label in range(1, count + 1):
        own, inner = (np.flatnonzero(each == label) for each in (small, inland))
        ys, xs = np.divmod(thinned(inner if 4 * len(inner) > len(own) else own, PLACES), small.shape[1])
        at = zip(
            (xs * step * factor + region.x).tolist(), (ys * step * factor + region.y).tolist(), strict=True
        )
        places.append((round(len(own) / small.size, 4), tuple(at)))
    return places


def matched_anchors(
    anchors: Sequence[Anchor], labels: Array, count: int, region: Region, factor: int = 1
) -> list[Anchor | None]:
    """For each class, the anchor whose area it holds most of. Each anchor goes to one class at most."""
    votes = np.zeros((len(anchors), count + 2))
    for row, anchor in zip(votes, anchors, strict=True):
        xs, ys = (np.array(anchor.at, int).reshape(-1, 2) - region[:2]).T // factor
        is_in = (xs >= 0) & (ys >= 0) & (xs < labels.shape[1]) & (ys < labels.shape[0])
        row += np.bincount(labels[ys[is_in], xs[is_in]], minlength=len(row))
        row /= max(row[1:].sum(), 1)
    overlaps = (votes * (votes >= LEAST_VOTES))[:, 1:-1] * np.array(
        [a.share + 1e-6 for a in anchors]
    ).reshape(-1, 1)
    held: list[Anchor | None] = [None] * count
    while overlaps.any():
        row_index, index = divmod(int(overlaps.argmax()), count)
        held[index], overlaps[row_index], overlaps[:, index] = anchors[row_index], 0, 0
    return held


def with_earlier_classes(options: Options, capture: Path) -> Options:
    """The options, with the colours of the capture's results: the operator saw those while it was shot.

    Names that were stored by number are tied to the map that they were given on, which may be an older
    release's.
    """
    if options.anchors or options.model:
        return options
    with suppress(RtilabError, OSError, LookupError, TypeError):
        summary = read_json(capture / RESULTS / "summary.json")
        are_same = bool(options.names) and summary["options"]["names"] == list(options.names)
        if "anchors" in summary:
            anchors = [validated(Anchor, each) for each in summary["anchors"]]
        else:
            labels, rows = LabelMap.read(capture / RESULTS / "labels.tif").labels, summary["classes"]
            places = anchor_places(labels, len(rows), Region(0, 0, 0, 0))
            anchors = [
                validated(
                    Anchor, {"name": row["name"], "colour": row["display_colour"], "share": share, "at": at}
                )
                for row, (share, at) in zip(rows, places, strict=True)
            ]
        # Anchors of one colour would merge their classes, which only the options may ask for.
        own = {each.colour: each for each in reversed(anchors)}.values() if not are_same else anchors
        plain = {"aside": None} | ({} if are_same else {"name": ""})
        return options.changed(anchors=[each.model_copy(update=plain) for each in own])
    return options
