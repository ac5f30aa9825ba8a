"""A finished comparison and its files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rtilab.condition.changes import COLOUR, GLOSS, RELIEF, UNCHANGED, Changes
from rtilab.condition.findings import Units, box_columns, marked, write_table
from rtilab.condition.registration import Pose
from rtilab.condition.visit import Visit
from rtilab.core.analysis import Result, input_files
from rtilab.core.arrays import Array
from rtilab.core.files import PathLike, write_csv, write_json
from rtilab.core.outputs import filling
from rtilab.core.threads import thread_map
from rtilab.learning.label_maps import Key, LabelMap
from rtilab.segment.classes import ClassInfo
from rtilab.segment.options import Options
from rtilab.stack.images import write_png
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack, stack_figures

KIND = "compare"
KEYS = Key(COLOUR, "colour", "#ff8a00"), Key(GLOSS, "gloss", "#00c2ff"), Key(RELIEF, "relief", "#ff2fb4")
FILES = ("change.tif", "change.png", "changes.csv", "class-areas.csv", "visits.csv", "compare.json")
FILE_PATTERNS = (*FILES, "change-[0-9][0-9].png", "areas.png", "compare.html")
MOST_THUMBNAILS = 24
THUMBNAIL_SIDE = 160
_DRIFTS, _NOTABLE_DRIFT = {"hue": "another white balance", "gloss": "other lights"}, 0.08
_MOST_PRINTED = 10


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """The first visit against the last. Places are in the first one's frame."""

    stacks: list[Stack]
    first: Visit
    last: Visit
    pose: Pose
    found: Changes
    changes: list[dict[str, Any]]
    """The greatest first, by area and strength."""
    visits: list[dict[str, Any]]
    """For each visit: its time, its pose, and the area changed since the first."""
    class_areas: list[dict[str, Any]]
    """For each visit and class, within what all visits show."""
    pictures: dict[str, tuple[Array, Array]]
    """For each kind of change: both visits under a light that shows it, in the pixels of `first`."""
    options: Options
    classes: dict[str, ClassInfo]
    """Those of the first visit, by name."""
    differs_aside: bool
    """Whether differences were left out for lying on the backdrop or another class that is set aside."""

    @property
    def units(self) -> Units:
        return Units(self.stacks[0].scale_mm)

    @property
    def region(self) -> Region:
        return self.first.planes.region

    @property
    def notes(self) -> list[str]:
        own = [f"{each.path.name}: {note}" for each in self.stacks for note in each.notes]
        drifts = [
            f"the {name} differs by about {np.expm1(size):.0%} all over, which is not mapped: "
            f"{_DRIFTS[name]} would do that, and so would a treatment of the whole object"
            for name, size in self.found.drifts.items()
            if size > _NOTABLE_DRIFT
        ]
        aside = "what is set aside, such as the backdrop, differs too; it is mapped only if `keep` names it"
        return [*own, *drifts, *[aside] * self.differs_aside, *self.units.notes]

    def label_map(self) -> LabelMap:
        """0 not compared, 1 unchanged, 2 colour, 3 gloss and 4 relief."""
        factor, info = self.first.factor, self.stacks[0].info
        labels = cv2.resize(self.found.kinds, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)
        labels = labels[: self.region.height, : self.region.width]
        return LabelMap(self.region.placed(labels, (info.height, info.width)), KEYS, self.units.scale_mm)

    def thumbnails(self) -> list[Array]:
        """Before and after, side by side, for the first changes."""
        return [self._thumbnail(row) for row in self.changes[:MOST_THUMBNAILS]]

    def _thumbnail(self, row: dict[str, Any]) -> Array:
        size = np.array([row["box_width"], row["box_height"]]) / self.first.factor
        middle = (np.array([row["x"], row["y"]]) - self.region[:2]) / self.first.factor + size / 2
        side = int(max(1.5 * size.max(), 32))
        cuts = (cv2.getRectSubPix(each, (side, side), middle.tolist()) for each in self.pictures[row["kind"]])
        before, after = (cv2.resize(cut, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA) for cut in cuts)
        return np.hstack([before, np.full((THUMBNAIL_SIDE, 4, 3), 255, np.uint8), after])

    def totals(self) -> dict[str, Any]:
        last = {key: value for key, value in self.visits[-1].items() if key not in ("visit", "stack", "time")}
        share = float((self.found.kinds > UNCHANGED).sum() / (self.found.kinds > 0).sum())
        return {
            "visits": len(self.visits),
            "changes": len(self.changes),
            "changed_share": round(share, 6),
            **last,
        }

    def summary(self) -> dict[str, Any]:
        return {
            "format": 1,
            **self.stacks[0].provenance(),
            "notes": self.notes,
            "options": self.options.model_dump(mode="json", exclude={"format"}),
            "later_stacks": [each.provenance() for each in self.stacks[1:]],
            "pixels_compared_as_one": self.first.factor,
            "noise": self.found.noise,
            "drifts": self.found.drifts,
            **self.totals(),
            "visit_rows": self.visits,
            "class_areas": self.class_areas,
        }

    def figures(self) -> dict[str, object]:
        return stack_figures(self.summary(), *self.totals())

    def heading(self) -> str:
        totals = self.totals()
        return (
            f"changes: {totals['changes']}, over {totals['changed_share']:.1%} of the area compared; "
            f"turned by {totals['turn_deg']:.1f}°, size × {totals['zoom']:.3f}, "
            f"exposure × {totals['exposure']:.2f}"
        )

    def rows(self) -> list[dict[str, Any]]:
        return self.changes[:_MOST_PRINTED]

    def picture(self) -> Array:
        whole = Region(0, 0, *self.found.kinds.shape[::-1])
        shown = marked(self.pictures["colour"][0], LabelMap(self.found.kinds, KEYS), whole, 1)
        shown[self.found.kinds == 0] //= 3
        return shown

    def curves(self) -> dict[str, dict[str, list[float]]]:
        """Areas on each visit: of each kind of change, and of each class."""
        area = f"_{self.units.name}2"
        classes: dict[str, list[float]] = {}
        for row in self.class_areas:
            classes.setdefault(row["class"], []).append(row[f"area{area}"])
        kinds = {key.name: [row[key.name + area] for row in self.visits] for key in KEYS}
        return {"Changed since the first visit": kinds, "Classes": classes}

    def writers(self) -> dict[str, Callable[[Path], object]]:
        writers: dict[str, Callable[[Path], object]] = {
            "change.tif": self.label_map().write,
            "change.png": lambda path: write_png(path, self.picture()),
            "changes.csv": partial(
                write_table, self.changes, change_row(self.units, 0, COLOUR, 0, 0, self.region)
            ),
            "class-areas.csv": lambda path: write_csv(path, self.class_areas),
            "visits.csv": lambda path: write_csv(path, self.visits),
            "compare.json": lambda path: write_json(path, self.summary()),
        }
        for rank, thumbnail in enumerate(self.thumbnails(), 1):
            writers[f"change-{rank:02d}.png"] = partial(write_png, image=thumbnail)
        return writers

    def save(self, folder: PathLike) -> None:
        """Write the result. If that fails, an earlier result in the folder stays whole."""
        inputs = [*(path for stack in self.stacks for path in stack.files), *input_files(self.options)]
        with filling(folder, KIND, inputs) as scratch:
            thread_map(lambda job: job[1](scratch / job[0]), self.writers().items(), "Writing")


def change_row(
    units: Units, rank: int, kind: int, pixels: float, strength: float, box: Region
) -> dict[str, Any]:
    name = KEYS[kind - COLOUR].name
    return {
        "rank": rank,
        "kind": name,
        **units.areas(area=pixels),
        "strength": round(strength, 1),
        **box_columns(box),
    }
