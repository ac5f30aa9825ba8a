"""What is known about each class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands, thread_map
from rtilab.learning.label_maps import paint_classes
from rtilab.segment.appearance import Appearance, appearance_of, described
from rtilab.segment.methods import Labelling
from rtilab.segment.sampling import sample_pixels
from rtilab.stack.planes import Raster

SAMPLED_PIXELS = 2000
NO_APPEARANCE = Appearance("#000000", None, None)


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
    is_aside: bool = False
    """Whether it is kept out of the shares, as a backdrop is. Its own is then 0."""
    uncertain_pixels: float | None = None
    """How many of its pixels are expected to belong to another class."""

    def _uncertainty(self, whole: float | None) -> float | None:
        if whole is None or self.uncertain_pixels is None:
            return None
        return float(f"{whole * self.uncertain_pixels / max(self.pixels, 1):.2g}")

    @property
    def share_uncertainty(self) -> float | None:
        return self._uncertainty(self.share)

    @property
    def area_uncertainty_mm2(self) -> float | None:
        return self._uncertainty(self.area_mm2)

    def shown(self) -> dict[str, object]:
        """For a terminal."""
        doubt = "" if self.share_uncertainty is None else f" ± {100 * self.share_uncertainty:.1f}"
        share = "set aside" if self.is_aside else f"{100 * self.share:.1f}{doubt}%"
        hidden = "share_uncertainty", "area_uncertainty_mm2", "aside"
        return {key: value for key, value in self.row().items() if key not in hidden} | {"share": share}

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
            "share_uncertainty": self.share_uncertainty,
            "area_uncertainty_mm2": self.area_uncertainty_mm2,
            "aside": self.is_aside,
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
    scale_mm: float | None,
    primaries: Array,
    *,
    measure_gloss: bool = False,
) -> list[ClassInfo]:
    """`read(rows, columns)` gives those pixels of the labelled picture, whose pixels are `scale_mm` wide."""
    labels, sizes = labelling.labels, count_pixels(labelling.labels, labelling.count).tolist()
    counted = sum(size for size, is_aside in zip(sizes, labelling.aside, strict=True) if not is_aside)

    def measure(label: int) -> tuple[ClassInfo, Appearance]:
        size = sizes[label - 1]
        # Common classes are well sampled from a sparse grid.
        step = max(int((size / (8 * SAMPLED_PIXELS)) ** 0.5), 1)
        own = labels[::step, ::step] == label
        if not own.any():
            step, own = 1, labels == label
        rows, columns = sample_pixels(own if size else labels > 0, SAMPLED_PIXELS)
        pixels = read(rows * step, columns * step)
        signals = pixels.signals.reshape(len(pixels.signals), -1) * bool(size)
        # On a flat backdrop, uneven lamps cannot be told from gloss.
        has_gloss = measure_gloss and not labelling.aside[label - 1]
        look = appearance_of(pixels, primaries, measure_gloss=has_gloss) if size else NO_APPEARANCE
        name, colour, is_aside = (
            each[label - 1] for each in (labelling.names, labelling.colours, labelling.aside)
        )
        share, area = 0 if is_aside else size / max(counted, 1), size * scale_mm**2 if scale_mm else None
        doubt = None
        if labelling.confidence is not None:
            doubt = size * (1 - float(labelling.confidence[rows * step, columns * step].mean()) / 255)
        curves = signals.mean(axis=1), signals.std(axis=1)
        facts = label, str(name), str(colour), size, share, area, *curves
        return ClassInfo(*facts, look.colour, look.gloss, look.roughness, "", bool(is_aside), doubt), look

    classes, looks = zip(*thread_map(measure, range(1, len(sizes) + 1)), strict=True)
    return [
        replace(each, description=words if each.pixels else "empty")
        for each, words in zip(classes, described(looks), strict=True)
    ]


def painted(picture: Array, labels: Array, classes: Sequence[ClassInfo]) -> Array:
    """The classes over an 8-bit picture. Those set aside are dimmed."""
    colours = [np.frombuffer(bytes.fromhex(each.display_colour[1:]), np.uint8) for each in classes]
    dimmed = [rgb // 4 + 24 if each.is_aside else rgb for rgb, each in zip(colours, classes, strict=True)]
    return paint_classes(picture, labels, [f"#{rgb.tobytes().hex()}" for rgb in dimmed])
