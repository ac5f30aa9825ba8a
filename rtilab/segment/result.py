"""A finished segmentation and its files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, filling, write_csv, write_json
from rtilab.core.threads import thread_map
from rtilab.learning.label_maps import paint_classes, write_map
from rtilab.segment.classes import ClassInfo
from rtilab.segment.methods import Labelling
from rtilab.segment.options import Options
from rtilab.segment.spots import Spot
from rtilab.stack.images import write_png
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

_OPTIONAL_FILES = ["signals.png", "confidence.tif", "anomaly.tif", "spots.csv", "spot-[0-9][0-9].png"]


@dataclass(frozen=True, eq=False)
class Segmentation:
    stack: Stack
    options: Options
    region: Region
    labelling: Labelling
    classes: list[ClassInfo]
    spots: list[Spot]
    found: Labelling
    """The classes before they were named."""
    found_names: list[str]
    """The name of each class as found, before those with the same name were merged."""
    picture: Array
    """The region's mean photograph in 8 bits, `picture_factor` times smaller."""
    picture_factor: int

    def in_frame(self, layer: Array) -> Array:
        return self.region.placed(layer, (self.stack.info.height, self.stack.info.width))

    @property
    def labels(self) -> Array:
        """uint8 at the full frame size: 0 outside, else the class."""
        return self.in_frame(self.labelling.labels)

    @property
    def notes(self) -> list[str]:
        return [*self.stack.notes, *self.labelling.notes]

    def overlay(self) -> Array:
        """The classes painted over the region's mean photograph."""
        labels = self.labelling.labels[:: self.picture_factor, :: self.picture_factor]
        return paint_classes(self.picture, labels, [each.display_colour for each in self.classes])

    def summary(self) -> dict[str, object]:
        return {
            "format": 1,
            **self.stack.provenance(),
            "notes": self.notes,
            "options": self.options.model_dump(mode="json", exclude={"format"}),
            "method": self.labelling.details,
            "classes": [each.row() for each in self.classes],
            "spots": [spot.row() for spot in self.spots],
        }

    def save_model(self, path: PathLike) -> None:
        """Keep these classes and their names, to label other objects with."""
        if self.labelling.model is None:
            raise RtilabError("only the materials method has a model to save")
        self.labelling.model.save(path)

    def save(self, folder: PathLike, *, plots: bool = False) -> None:
        """Write the result. If that fails, an earlier result in the folder stays whole."""
        with filling(Path(folder), stale=_OPTIONAL_FILES) as scratch:
            labelling = self.labelling
            maps = {
                "labels": labelling.labels,
                "confidence": labelling.confidence,
                "anomaly": labelling.anomaly,
            }
            jobs: list[Callable[[], None]] = [lambda: write_png(scratch / "overlay.png", self.overlay())]
            jobs += [
                partial(write_map, scratch / f"{name}.tif", self.in_frame(layer))
                for name, layer in maps.items()
                if layer is not None
            ]
            thread_map(lambda job: job(), jobs, "Writing")
            self._save_spots(scratch)
            write_csv(scratch / "classes.csv", [each.row() for each in self.classes])
            write_json(scratch / "summary.json", self.summary())
            if plots:
                from rtilab.segment.plots import plot_signals

                plot_signals(scratch / "signals.png", self.classes, self.stack.lights)

    def _save_spots(self, folder: Path) -> None:
        rows = []
        for rank, spot in enumerate(self.spots, 1):
            write_png(folder / (name := f"spot-{rank:02d}.png"), spot.thumbnail)
            rows.append({"rank": rank, **spot.row(), "thumbnail": name})
        if rows:
            write_csv(folder / "spots.csv", rows)
