"""What the lists of cracks and of changes share."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.files import write_csv
from rtilab.learning.label_maps import LabelMap
from rtilab.stack.pixels import as_rgb, pooled
from rtilab.stack.region import Region


@dataclass(frozen=True)
class Units:
    """Turns pixels into millimetres if the scale is known. A column's name ends in its unit."""

    scale_mm: float | None

    @property
    def notes(self) -> list[str]:
        return [] if self.scale_mm else ["sizes are in pixels: `scale` gives millimetres"]

    @property
    def name(self) -> str:
        return "mm" if self.scale_mm else "px"

    def lengths(self, **pixels: float) -> dict[str, float]:
        return self._columns(pixels, 1, self.name)

    def areas(self, **pixels: float) -> dict[str, float]:
        return self._columns(pixels, 2, f"{self.name}2")

    def _columns(self, pixels: Mapping[str, float], power: int, unit: str) -> dict[str, float]:
        return {
            f"{key}_{unit}": rounded(value * (self.scale_mm or 1) ** power) for key, value in pixels.items()
        }


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


def box_columns(box: Region) -> dict[str, int]:
    return dict(zip(("x", "y", "box_width", "box_height"), map(int, box), strict=True))


def write_table(rows: list[dict[str, Any]], blank: Mapping[str, Any], path: Path) -> None:
    """An empty table gets the headings of the `blank` row."""
    if rows:
        write_csv(path, rows)
    else:
        path.write_bytes(",".join(blank).encode() + b"\r\n")


def shrunk(marks: LabelMap, region: Region, factor: int) -> Array:
    """A region's labels, `factor` times smaller, with every mark however thin."""
    return pooled(marks.labels[region.slices], factor, np.maximum)


def marked(picture: Array, marks: LabelMap, region: Region, factor: int) -> Array:
    """The picture of a region, `factor` times smaller than the map, with the marks on it."""
    labels = shrunk(marks, region, factor)
    is_marked = np.isin(labels, [key.label for key in marks.keys])
    shown = as_rgb(picture).copy()
    shown[is_marked] = shown[is_marked] // 4 + marks.palette()[labels[is_marked]] // 4 * 3
    return shown
