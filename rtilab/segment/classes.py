"""What is known about each class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands, thread_map


@dataclass(frozen=True, eq=False)
class ClassInfo:
    label: int
    name: str
    display_colour: str
    pixels: int
    share: float
    area_mm2: float | None
    signal: Array
    """Mean linear light under each lamp."""
    spread: Array
    """Its standard deviation over the class's pixels."""

    def row(self) -> dict[str, object]:
        """For classes.csv and the summary."""
        return {
            "label": self.label,
            "name": self.name,
            "pixels": self.pixels,
            "share": round(self.share, 6),
            "area_mm2": None if self.area_mm2 is None else float(f"{self.area_mm2:.6g}"),
            "display_colour": self.display_colour,
        }


def count_pixels(labels: Array, count: int) -> Array:
    """Pixels of each label from 1 to `count`."""

    def count_band(rows: slice) -> list[int]:
        return [int(np.count_nonzero(labels[rows] == label)) for label in range(1, count + 1)]

    pixels: Array = np.sum(thread_map(count_band, row_bands(len(labels), labels.shape[1], 1 << 20)), axis=0)
    return pixels


def describe_classes(
    pixels: Array,
    sample_labels: Array,
    sample_signals: Array,
    names: Sequence[str],
    colours: Sequence[str],
    scale_mm: float | None,
) -> list[ClassInfo]:
    """`pixels` counts each class; the N × P signals are of a sample of pixels with those labels."""
    classes = []
    for index, size in enumerate(pixels.tolist()):
        members = sample_signals[:, sample_labels == index + 1]
        members = members if members.size else np.zeros((len(sample_signals), 1))
        name = names[index] if index < len(names) and names[index] else f"class {index + 1}"
        area = size * scale_mm**2 if scale_mm else None
        share = size / max(int(pixels.sum()), 1)
        classes.append(
            ClassInfo(index + 1, name, colours[index], size, share, area, members.mean(1), members.std(1))
        )
    return classes
