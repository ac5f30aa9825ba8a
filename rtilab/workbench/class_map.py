"""The latest map, be it a preview or at full resolution."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rtilab.core.arrays import Array
from rtilab.segment.options import Anchor
from rtilab.stack.region import Region
from rtilab.workbench.window import Window

if TYPE_CHECKING:
    from rtilab.segment.classes import ClassInfo


def own_name(name: str, label: int) -> str:
    """Empty for the name that a class has by its number alone."""
    return "" if name.strip() == f"class {label}" else name.strip()


@dataclass(frozen=True, eq=False)
class ClassMap:
    region: Region
    labels: Array
    classes: "list[ClassInfo]"
    confidence: Array | None = None

    @property
    def factor(self) -> int:
        """How many times smaller than the region the labels are."""
        return math.ceil(max(self.region[2:]) / int(max(self.labels.shape)))

    def anchors(self) -> list[Anchor]:
        """Each class's name, colour and state, not yet tied to a place."""
        return [
            Anchor(name=own_name(each.name, each.label), colour=each.display_colour, aside=each.is_aside)
            for each in self.classes
        ]

    def seen(self, layer: Array, window: Window) -> Array:
        return window.picked(layer, self.region[:2], self.factor)
