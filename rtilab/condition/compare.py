"""Compare visits to one object."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rtilab.condition.changes import UNCHANGED, Changes, find_changes
from rtilab.condition.class_areas import classes_after
from rtilab.condition.comparison import KEYS, Comparison, change_row
from rtilab.condition.findings import Units
from rtilab.condition.registration import Pose, register
from rtilab.condition.series import earliest_first, time_columns, visits_in
from rtilab.condition.visit import Visit
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.progress import track
from rtilab.segment.api import read_and_segment
from rtilab.segment.options import AnalysisFile, Options
from rtilab.segment.result import Segmentation
from rtilab.shape.api import check_lights
from rtilab.stack.lights import direction
from rtilab.stack.opening import open_stack
from rtilab.stack.options import StackOptions
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

Visits = Sequence[PathLike | Stack] | PathLike
COMPARED_SIDE = 1200
NO_CLASS = "like no class of the first visit"
_SMALLEST_SIDE = 32
_THUMBNAIL_LIGHTS = {"colour": direction(135, 45), "gloss": direction(135, 90), "relief": direction(135, 25)}


class CompareOptions(StackOptions, Options):
    """The classes, the region and the scale are those of the first visit."""

    analysis: AnalysisFile = None

    def opened(self, visits: Visits) -> tuple[list[Stack], Options]:
        """The stacks, and the choices for the first one's classes."""
        given: list[PathLike | Stack]
        given = [visits] if isinstance(visits, str | os.PathLike | Stack) else list(visits)
        if len(given) == 1 and not isinstance(given[0], Stack):
            given = [*earliest_first(visits_in(Path(given[0])))]
        if len(given) < 2:
            raise RtilabError("a comparison takes two stacks or more, or a folder that holds them")
        check_lights(first := open_stack(given[0], **self.reading()))
        stacks = [first, *(open_other_visit(each, self) for each in given[1:])]
        return stacks, self.for_stack(first, self.analysis)


def open_other_visit(source: PathLike | Stack, options: StackOptions) -> Stack:
    """Without the options that name frames or pixels of the first."""
    check_lights(stack := open_stack(source, **options.reading() | {"skip": (), "white": None}))
    return stack


def compared(stacks: list[Stack], choices: Options, classes: Segmentation | None = None) -> Comparison:
    """`classes` are those of the first stack, if they are known already."""
    if min(choices.region(stacks[0].info)[2:]) < _SMALLEST_SIDE * _factor(stacks[0]):
        raise RtilabError(
            f"a comparison needs a region of {_SMALLEST_SIDE * _factor(stacks[0])} pixels a side"
        )
    if classes:
        first = _read(stacks[0], classes.region)
    else:
        classes, planes = read_and_segment(stacks[0], choices, _factor(stacks[0]))
        planes.release_full_size()
        first = Visit.of(planes)
    every, units = slice(None, None, first.factor), Units(first.planes.stack.scale_mm)
    labels, infos = classes.labelling.labels[every, every].copy(), classes.classes
    names = [each.name for each in infos]
    inside = choices.inside(stacks[0].info)[every, every].copy()
    is_aside = ~np.isin(labels, [each.label for each in infos if not each.is_aside])
    del classes
    read, maps, is_shared, suspect = [first.planes.stack], [labels], inside, np.zeros_like(inside)
    rows = [_areas(inside.astype(np.uint8), units, first.factor)]
    for stack in track(stacks[1:], "Comparing visits", len(stacks) - 1):
        last = _read(stack, Region(0, 0, stack.info.width, stack.info.height))
        pose = register(first, last)
        found = find_changes(first, last, pose, inside, suspect)
        suspect = found.kinds > UNCHANGED
        # The backdrop, spheres and chart do not move with the object, so a difference there is no change.
        found.kinds[is_aside & suspect] = 0
        is_shared = is_shared & (found.kinds > 0)
        read.append(last.planes.stack)
        maps.append(classes_after(labels, len(names), found))
        rows.append(
            _areas(found.kinds, units, first.factor) | _pose_columns(pose, found, last.factor / first.factor)
        )
    visits = [
        {"visit": number, "stack": stack.path.name, **times, **row}
        for number, (stack, times, row) in enumerate(zip(read, time_columns(read), rows, strict=True), 1)
    ]
    counts = np.array([np.bincount(each[is_shared], minlength=len(names) + 2)[1:] for each in maps])
    areas = _class_areas(visits, [*names, NO_CLASS], counts * first.factor**2, units)
    gain = 0.9 / max(float(np.percentile(first.albedo[inside], 98)), 1e-3)
    pictures = {
        kind: (
            first.picture(light, gain),
            pose.warped(last.picture(pose.turned(light), gain / found.exposure)),
        )
        for kind, light in _THUMBNAIL_LIGHTS.items()
    }
    changes, differs_aside = _listed(found, first, units), bool(np.any(is_aside & suspect))
    by_name = dict(zip(names, infos, strict=True))
    return Comparison(
        read, first, last, pose, found, changes, visits, areas, pictures, choices, by_name, differs_aside
    )


def _factor(stack: Stack) -> int:
    return factor_for_side((stack.info.height, stack.info.width), COMPARED_SIDE)


def _read(stack: Stack, region: Region) -> Visit:
    return Visit.of(Planes.read(stack, region, Layers(grey=False, display=_factor(stack))))


def _areas(kinds: Array, units: Units, factor: int) -> dict[str, Any]:
    pixels = np.bincount(kinds.ravel(), minlength=KEYS[-1].label + 1) * factor**2
    own = {key.name: pixels[key.label] for key in KEYS}
    return units.areas(compared=pixels[UNCHANGED:].sum(), changed=sum(own.values()), **own)


def _pose_columns(pose: Pose, found: Changes, shrinking: float) -> dict[str, float]:
    figures = {"turn_deg": np.degrees(pose.turn), "zoom": pose.zoom * shrinking, "exposure": found.exposure}
    return {
        key: round(float(value), 4) for key, value in (figures | {"detail_matched": pose.agreement}).items()
    }


def _class_areas(
    visits: list[dict[str, Any]], names: list[str], pixels: Array, units: Units
) -> list[dict[str, Any]]:
    return [
        {"visit": visit["visit"], "hours": visit["hours"], "class": name, **units.areas(area=own[index])}
        for visit, own in zip(visits, pixels, strict=True)
        for index, name in enumerate(names)
        if pixels[:, index].any()
    ]


def _listed(found: Changes, first: Visit, units: Units) -> list[dict[str, Any]]:
    region, factor, patches = first.planes.region, first.factor, []
    for key in KEYS:
        _, owners, boxes, _ = cv2.connectedComponentsWithStats((found.kinds == key.label).view(np.uint8))
        sums = np.bincount(owners.ravel(), found.strengths.ravel())
        for (x, y, width, height, pixels), total in zip(boxes[1:].tolist(), sums[1:].tolist(), strict=True):
            box = Region(region.x + x * factor, region.y + y * factor, width * factor, height * factor)
            patches.append((total, key.label, pixels * factor**2, total / pixels, box))
    return [change_row(units, rank, *each[1:]) for rank, each in enumerate(sorted(patches, reverse=True), 1)]
