"""A finished segmentation and its files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rtilab.core.analysis import Result, input_files
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, write_csv, write_json
from rtilab.core.outputs import check_file, filling
from rtilab.core.threads import together
from rtilab.learning.label_maps import Key, LabelMap, write_map
from rtilab.segment.classes import ClassInfo, painted
from rtilab.segment.methods import Labelling
from rtilab.segment.naming import Naming
from rtilab.segment.options import Options
from rtilab.segment.spots import MOST_SPOTS, Spot
from rtilab.stack.images import write_png
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack, stack_figures

KIND = "segment"


def file_names(options: Options, *, plots: bool = False) -> list[str]:
    """All that a result may write."""
    spots = [f"spot-{rank:02d}.png" for rank in range(1, MOST_SPOTS + 1)]
    grades = ["confidence.tif", "anomaly.tif", "spots.csv", *spots] * (options.method == "materials")
    return ["labels.tif", "overlay.png", "classes.csv", "summary.json", *grades, *["signals.png"] * plots]


@dataclass(frozen=True, eq=False)
class Segmentation(Result):
    stack: Stack
    options: Options
    region: Region
    naming: Naming
    classes: list[ClassInfo]
    spots: list[Spot]
    found: Labelling
    """The classes before they were named."""
    photograph: Array
    """The region's mean photograph in 8 bits, `photograph_factor` times smaller."""
    photograph_factor: int

    @property
    def labelling(self) -> Labelling:
        return self.naming.labelling

    @property
    def found_names(self) -> list[str]:
        """The name of each class as found, before any were merged."""
        return [self.classes[label - 1].name for label in self.naming.labels]

    def label_map(self) -> LabelMap:
        keys = [Key(each.label, each.name, each.display_colour) for each in self.classes]
        return LabelMap(self.labels, keys, self.stack.scale_mm)

    def in_frame(self, layer: Array) -> Array:
        return self.region.placed(layer, (self.stack.info.height, self.stack.info.width))

    @property
    def labels(self) -> Array:
        """uint8 at the full frame size: 0 outside, else the class."""
        return self.in_frame(self.labelling.labels)

    @property
    def notes(self) -> list[str]:
        return [*self.stack.notes, *self.labelling.notes]

    def picture(self) -> Array:
        """The classes painted over the region's mean photograph."""
        labels = self.labelling.labels[:: self.photograph_factor, :: self.photograph_factor]
        return painted(self.photograph, labels, self.classes)

    def summary(self) -> dict[str, object]:
        return {
            "format": 1,
            **self.stack.provenance(),
            # The paper's methods work on the values as stored, without the flat field.
            **(
                {}
                if self.options.method == "materials"
                else {"corrections": [s.name for s in self.stack.steps]}
            ),
            "notes": self.notes,
            "options": self.options.model_dump(mode="json", exclude={"format", "anchors"}),
            "method": self.labelling.details,
            "classes": [each.row() for each in self.classes],
            "spots": [spot.row() for spot in self.spots],
            "anchors": [anchor.model_dump(mode="json") for anchor in self.naming.anchors],
        }

    def figures(self) -> dict[str, object]:
        return stack_figures(self.summary()) | {"classes": len(self.classes), "anomalies": len(self.spots)}

    def rows(self) -> list[dict[str, object]]:
        return [each.shown() for each in self.classes]

    def class_rows(self) -> list[dict[str, object]]:
        return [each.row() for each in self.classes]

    @property
    def _inputs(self) -> list[Path]:
        return [*self.stack.files, *input_files(self.options)]

    def save_model(self, path: PathLike) -> None:
        """Keep these classes and their names, to label other objects with."""
        if self.labelling.model is None:
            raise RtilabError("only the materials method has a model to save")
        check_file(path, "model", self._inputs)
        model = self.labelling.model
        if self.options.model and self.options.teach:
            from rtilab.segment.materials.model import load_model
            from rtilab.segment.materials.transfer import with_lesson

            model = with_lesson(load_model(self.options.model), model)
        model.save(path)

    def save(self, folder: PathLike, *, plots: bool = False) -> None:
        """Write the result. If that fails, an earlier result in the folder stays whole."""
        with filling(folder, KIND, self._inputs) as scratch:
            labelling = self.labelling
            maps = {
                "confidence": labelling.confidence,
                "anomaly": labelling.anomaly,
            }
            jobs: list[Callable[[], None]] = [lambda: write_png(scratch / "overlay.png", self.picture())]
            jobs.append(partial(self.label_map().write, scratch / "labels.tif"))
            jobs += [
                partial(write_map, scratch / f"{name}.tif", self.in_frame(layer))
                for name, layer in maps.items()
                if layer is not None
            ]
            together(*jobs, task="Writing")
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
