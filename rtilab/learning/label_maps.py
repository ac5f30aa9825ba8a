"""A map of classes as files: the labels themselves, and their colours painted over a photograph."""

import colorsys
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import tifffile
from pydantic import Field, PositiveFloat

from rtilab.core.arrays import Array
from rtilab.core.documents import Document, FormatOne, validated
from rtilab.core.errors import RtilabError
from rtilab.learning.parsing import parsing

OVERLAY_SIDE = 2048
MOST_PIXELS = 1 << 30
_MM_PER_CM = 10
_STORAGE: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": 1}, "rowsperstrip": 256}
# Okabe and Ito's set comes first: people with colour blindness can tell its members apart.
_FIRST = ["#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#9467e0"]
_REST = [colorsys.hsv_to_rgb(0.382 * i % 1, 0.45 + 0.25 * (i % 3), 0.95 - 0.25 * (i % 2)) for i in range(247)]
PALETTE = [*_FIRST, *("#" + bytes(round(255 * c) for c in rgb).hex() for rgb in _REST)]


def paint_classes(picture: Array, labels: Array, colours: Sequence[str]) -> Array:
    """Tint an 8-bit picture by class, keeping its shading. Pixels outside every class turn dark."""
    # Green carries most of the brightness.
    shade = picture[..., 1] if picture.ndim == 3 else picture
    tints = np.array([[0, 0, 0], *(list(bytes.fromhex(colour[1:])) for colour in colours)])
    level = np.arange(256)[None, :, None] / 255
    table = tints[:, None] * (0.5 + 0.3 * level) + 255 * 0.2 * level**2
    table[0] = 110 * level[0]
    painted: Array = table.astype(np.uint8).reshape(-1, 3).take(labels.astype(np.uint16) * 256 + shade, 0)
    return painted


def write_map(path: Path, layer: Array) -> None:
    tifffile.imwrite(path, layer, **_STORAGE)


class Key(NamedTuple):
    """One line of a legend."""

    label: int
    name: str
    colour: str
    """As #rrggbb."""


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Labels with their legend. One that has no key, as 0 never has, marks nothing to draw."""

    labels: Array
    """H × W, uint8, of the whole frame."""
    keys: Sequence[Key]
    scale_mm: float | None = None
    """Millimetres per pixel."""

    def palette(self) -> Array:
        """256 × 3, in 8 bits. Labels with no key are grey, and 0 is black."""
        colours = np.full((256, 3), 110, np.uint8)
        colours[0] = 0
        for key in self.keys:
            colours[key.label] = list(bytes.fromhex(key.colour[1:]))
        return colours

    def write(self, path: Path) -> None:
        """A palette TIFF, whose values are the labels."""
        per_cm = _MM_PER_CM / self.scale_mm if self.scale_mm else 1
        legend = {"format": "rtilab-labels", "version": 1, "scale_mm": self.scale_mm, "keys": list(self.keys)}
        tifffile.imwrite(
            path, self.labels, photometric="palette", colormap=self.palette().T.astype(np.uint16) * 257,
            resolution=(per_cm, per_cm), resolutionunit="CENTIMETER" if self.scale_mm else "NONE",
            description=json.dumps(legend), metadata=None, **_STORAGE,
        )  # fmt: skip

    @classmethod
    def read(cls, path: Path) -> "LabelMap":
        """A map with no legend, as release 0.1.0 and other programs write it, gets numbered classes."""
        refusal = RtilabError(f"{path} is no map of labels: an 8-bit TIFF, such as labels.tif")
        if path.is_dir() or path.suffix.lower() not in (".tif", ".tiff"):
            raise refusal
        with parsing(path, "a map of labels"), tifffile.TiffFile(path) as file:
            page = file.pages.first
            if page.ndim != 2 or page.dtype != np.uint8 or page.size > MOST_PIXELS:
                raise refusal
            labels = page.asarray()
            if "rtilab-labels" in page.description:
                legend = validated(_Legend, json.loads(page.description), path)
                return cls(labels, [Key(*key) for key in legend.keys], legend.scale_mm)
        present = [int(label) for label in np.unique(labels) if label]
        return cls(labels, [Key(label, f"class {label}", PALETTE[label - 1]) for label in present])


class _Legend(Document):
    format: str
    version: FormatOne
    scale_mm: PositiveFloat | None = None
    keys: list[
        tuple[Annotated[int, Field(ge=1, le=255)], str, Annotated[str, Field(pattern="^#[0-9a-f]{6}$")]]
    ]


def number_places(labels: Array, most: int = 3) -> dict[int, list[tuple[int, int]]]:
    """Where to print each label: x and y deep inside its roomiest areas, the best first."""
    import cv2

    step = -(-max(labels.shape) // 400)
    small, places = np.pad(labels[::step, ::step], 1), {}
    ys, xs = np.indices(small.shape)
    for label in np.unique(small[small > 0]).tolist():
        room = cv2.distanceTransform((small == label).astype(np.uint8), cv2.DIST_L2, 3)
        found: list[tuple[int, int]] = []
        enough = max(room.max() / 2, max(small.shape) / 60)
        while not found or (len(found) < most and room.max() >= enough):
            y, x = np.unravel_index(room.argmax(), room.shape)
            found.append((int(x - 1) * step, int(y - 1) * step))
            room[np.hypot(ys - y, xs - x) < max(small.shape) / 3] = 0
        places[label] = found
    return places
