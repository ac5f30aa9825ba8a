"""Classes and strokes, drawn over a picture."""

from typing import Literal

import numpy as np

from rtilab.core.arrays import Array
from rtilab.learning.label_maps import PALETTE, paint_classes
from rtilab.segment.classes import ClassInfo
from rtilab.stack.encoding import SRGB
from rtilab.stack.pictures import brightened

Style = Literal["tints", "outlines", "bare"]
ASIDE = "#3a3f49"


def overlaid(
    photo: Array, labels: Array, painted: Array | None, classes: list[ClassInfo], style: Style
) -> Array:
    photo = brightened(SRGB.to_linear(photo))
    if style == "bare":
        return photo
    # Paint shows at once, so it may be of a class that the map does not have yet.
    colours = [each.display_colour for each in classes]
    colours += [colour for colour in PALETTE if colour not in colours]
    inks = np.array([[0, 0, 0], *(list(bytes.fromhex(colour[1:])) for colour in colours)], np.uint8)
    if style == "tints":
        photo = paint_classes(
            photo, labels, [ASIDE if each.is_aside else each.display_colour for each in classes]
        )
    else:
        # Each border is drawn once, in the colour of the higher class: a cell is too wide for two lines.
        padded = np.pad(labels, 1, "edge")
        lowest = np.min([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]], axis=0)
        photo[labels == 0] //= 2
        photo[labels > lowest] = inks[labels[labels > lowest]]
    if painted is not None:
        photo[painted > 0] = inks[painted[painted > 0]] // 2 + 128
    return photo
