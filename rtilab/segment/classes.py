"""What is known about each class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands, thread_map
from rtilab.segment.appearance import Appearance, appearance_of
from rtilab.segment.methods import Labelling
from rtilab.segment.sampling import sample_pixels
from rtilab.stack.planes import Raster

SAMPLED_PIXELS = 2000
NO_APPEARANCE = Appearance("#000000", None, None, "empty")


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
    colour: str
    """The surface's own, as #rrggbb."""
    gloss: float | None
    roughness: float | None
    description: str

    def row(self) -> dict[str, object]:
        """For classes.csv and the summary."""
        return {
            "label": self.label,
            "name": self.name,
            "pixels": self.pixels,
            "share": round(self.share, 6),
            "area_mm2": None if self.area_mm2 is None else float(f"{self.area_mm2:.6g}"),
            "colour": self.colour,
            "gloss": self.gloss,
            "roughness": self.roughness,
            "description": self.description,
            "display_colour": self.display_colour,
        }


def count_pixels(labels: Array, count: int) -> Array:
    """Pixels of each label from 1 to `count`."""

    def count_band(rows: slice) -> list[int]:
        return [int(np.count_nonzero(labels[rows] == label)) for label in range(1, count + 1)]

    pixels: Array = np.sum(thread_map(count_band, row_bands(len(labels), labels.shape[1], 1 << 20)), axis=0)
    return pixels


def describe_classes(
    labelling: Labelling,
    read: Callable[[Array, Array], Raster],
    colours: Sequence[str],
    scale_mm: float | None,
    primaries: Array,
    *,
    measure_gloss: bool = False,
) -> list[ClassInfo]:
    """`read(rows, columns)` gives those pixels of the labelled picture, whose pixels are `scale_mm` wide."""
    labels, sizes = labelling.labels, count_pixels(labelling.labels, labelling.count).tolist()
    classes = []
    for label, size in enumerate(sizes, 1):
        # Common classes are well sampled from a sparse grid.
        step = max(int((size / (8 * SAMPLED_PIXELS)) ** 0.5), 1)
        own = labels[::step, ::step] == label
        if not own.any():
            step, own = 1, labels == label
        rows, columns = sample_pixels(own if size else labels > 0, SAMPLED_PIXELS)
        pixels = read(rows * step, columns * step)
        signals = pixels.signals.reshape(len(pixels.signals), -1) * bool(size)
        look = appearance_of(pixels, primaries, measure_gloss=measure_gloss) if size else NO_APPEARANCE
        name = labelling.names[label - 1] if labelling.names else f"class {label}"
        extent = size, size / max(sum(sizes), 1), size * scale_mm**2 if scale_mm else None
        curves = signals.mean(axis=1), signals.std(axis=1)
        classes.append(ClassInfo(label, name, colours[label - 1], *extent, *curves, **vars(look)))
    return classes
