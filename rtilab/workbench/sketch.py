"""Strokes and polygons, and the frame-sized image that they make."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from rtilab.core.arrays import Array

ERASED = 0


@dataclass(frozen=True)
class Stroke:
    value: int
    points: tuple[tuple[int, int], ...]
    """Columns and rows of the frame."""
    width: int | None
    """Of the brush, in pixels. None fills the polygon."""
    is_seed: bool = False
    """Whether it was taken from the map, and not painted."""

    def draw(self, image: Array) -> None:
        points = np.array(self.points, np.int32)
        if self.width is None:
            cv2.fillPoly(image, [points], self.value)
        else:
            # A line needs two points, and a dab has one.
            cv2.polylines(image, [np.vstack([points, points[-1:]])], False, self.value, self.width)


@dataclass(frozen=True, eq=False)
class Sketch:
    """Keeping the strokes, and not the image, makes each step of undo cost a few bytes."""

    shape: tuple[int, int]
    ground: Array | int = 0
    """What was there before the strokes."""
    strokes: tuple[Stroke, ...] = ()

    def image(self) -> Array:
        image = np.full(self.shape, self.ground, np.uint8)
        for stroke in self.strokes:
            stroke.draw(image)
        return image

    def plus(self, stroke: Stroke) -> Self:
        return replace(self, strokes=(*self.strokes, stroke))

    def renumbered(self, numbers: list[int]) -> Self:
        """Each value v, from 1, becomes numbers[v - 1]."""
        table = np.array([ERASED, *numbers], np.uint8)
        strokes = tuple(replace(stroke, value=int(table[stroke.value])) for stroke in self.strokes)
        return replace(self, ground=table[self.ground], strokes=strokes)


def places_of_values(image: Array, most: int) -> dict[int, tuple[tuple[int, int], ...]]:
    """For each value above 0, rising: x and y of some pixels that have it."""
    # Most rows of a painting are empty.
    rows = np.flatnonzero(image.any(axis=1))
    part = image[rows].ravel()
    painted = np.flatnonzero(part > 0)
    values, places = part[painted], {}
    for value in np.flatnonzero(np.bincount(values)).tolist():
        own = painted[values == value]
        ys, xs = np.divmod(own[((np.arange(most) + 0.5) * len(own) / most).astype(int)], image.shape[1])
        places[value] = tuple(zip(xs.tolist(), rows[ys].tolist(), strict=True))
    return places
