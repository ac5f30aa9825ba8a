"""A finished segmentation and its files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from rtilab.core.arrays import Array
from rtilab.core.files import PathLike, filling, write_csv, write_json
from rtilab.core.threads import thread_map
from rtilab.segment.classes import ClassInfo
from rtilab.segment.methods import Labelling
from rtilab.segment.options import Options
from rtilab.segment.overlay import paint_classes
from rtilab.stack.images import write_png
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

_OPTIONAL_FILES = ["signals.png"]


@dataclass(frozen=True, eq=False)
class Segmentation:
    stack: Stack
    options: Options
    region: Region
    labelling: Labelling
    classes: list[ClassInfo]
    picture: Array
    """The region's mean photograph in 8 bits, `picture_factor` times smaller."""
    picture_factor: int

    def in_frame(self, layer: Array) -> Array:
        """A map of the region placed in a whole frame of zeros."""
        shape = self.stack.info.height, self.stack.info.width
        if layer.shape == shape:
            return layer
        frame = np.zeros(shape, layer.dtype)
        frame[self.region.slices] = layer
        return frame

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
        }

    def save(self, folder: PathLike, *, plots: bool = False) -> None:
        """Write the result. If that fails, an earlier result in the folder stays whole."""
        with filling(Path(folder), stale=_OPTIONAL_FILES) as scratch:
            jobs: list[Callable[[], None]] = [
                lambda: write_png(scratch / "overlay.png", self.overlay()),
                lambda: _write_map(scratch / "labels.tif", self.labels),
            ]
            thread_map(lambda job: job(), jobs, "Writing")
            write_csv(scratch / "classes.csv", [each.row() for each in self.classes])
            write_json(scratch / "summary.json", self.summary())
            if plots:
                from rtilab.segment.plots import plot_signals

                plot_signals(scratch / "signals.png", self.classes, self.stack.lights)


def _write_map(path: Path, layer: Array) -> None:
    tifffile.imwrite(path, layer, compression="zlib", compressionargs={"level": 1}, rowsperstrip=256)
