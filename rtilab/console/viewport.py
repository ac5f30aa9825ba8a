"""Which part of the frame the console's pictures show."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rtilab.console.graphics import CELL_PIXELS
from rtilab.stack.region import Region
from rtilab.workbench.class_map import ClassMap
from rtilab.workbench.window import Window

FEWEST_PIXELS = 8
MARGIN = 1.15


@dataclass(frozen=True)
class Viewport:
    """At least this much round (x, y) shows, and more where a picture's shape has room."""

    x: float
    y: float
    across: float
    down: float

    @classmethod
    def of(cls, box: Region, margin: float = 1) -> "Viewport":
        return cls(box.x + box.width / 2, box.y + box.height / 2, box.width * margin, box.height * margin)

    @classmethod
    def on_object(cls, shown: ClassMap) -> "Viewport":
        """Round the classes that are not set aside, less a few stray pixels."""
        step = 1 + max(shown.labels.shape) // 300
        kept = [each.label for each in shown.classes if not each.is_aside]
        places = np.argwhere(np.isin(shown.labels[::step, ::step], kept))[:, ::-1] * step * shown.factor
        if not len(places):
            return cls.of(shown.region)
        first, last = np.percentile(places, [0.5, 99.5], axis=0).astype(int) + shown.region[:2]
        return cls.of(Region(*first.tolist(), *np.maximum(last - first, FEWEST_PIXELS).tolist()), MARGIN)

    def zoomed(self, ratio: float, frame: Region, about: tuple[float, float] | None = None) -> "Viewport":
        """The point `about` stays where it is."""
        widest = min(self.across / frame.width, self.down / frame.height)
        ratio = min(max(ratio, widest), max(self.across, self.down) / FEWEST_PIXELS)
        x, y = about or (self.x, self.y)
        return Viewport(
            x + (self.x - x) / ratio, y + (self.y - y) / ratio, self.across / ratio, self.down / ratio
        )

    def moved(self, right: float, down: float) -> "Viewport":
        return replace(self, x=self.x + right, y=self.y + down)

    def within(self, frame: Region, cells: tuple[int, int]) -> tuple["Viewport", Window]:
        """Brought back inside the frame, and as a picture of so many columns and rows shows it."""
        screen = np.multiply(cells, CELL_PIXELS)
        step = min(max(np.divide((self.across, self.down), screen)), max(np.divide(frame[2:], screen)))
        size = np.clip(np.round(screen * step), 1, frame[2:])
        middle = np.clip((self.x, self.y), size / 2, frame[2:] - size / 2)
        box = Region(*(math.floor(part) for part in (*(middle - size / 2), *size)))
        filled = np.clip(np.round(size / step / CELL_PIXELS), 1, cells).astype(int) * CELL_PIXELS
        inside = Viewport(*middle.tolist(), *np.minimum((self.across, self.down), screen * step).tolist())
        return inside, Window(box, *filled.tolist())
