"""What the two methods of Khawaja et al. (CVCS 2024) share. Both work on grey values as stored."""

from collections.abc import Callable

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.methods import Labelling
from rtilab.segment.nearest import nearest
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.segment.sampling import sample_pixels
from rtilab.stack.encoding import Encoding

DEFAULT_CLASSES = 4


def class_count(options: Options) -> int:
    return options.classes or DEFAULT_CLASSES


class UnitsAsClasses:
    """The live map of both methods: an online SOM with one unit per class."""

    def __init__(self, som: OnlineSom, encoding: Encoding, describe: Callable[[Array], Array]) -> None:
        self._som, self._encoding, self._describe = som, encoding, describe

    def update(self, overview: Overview, inside: Array) -> Labelling:
        features = self._describe(self._encoding.from_linear(overview.signals()))
        self._som.update(features[:, *sample_pixels(inside, 8000)], epochs=4)
        labels = (nearest(features, self._som.prototypes) + 1) * inside
        return Labelling(labels.astype(np.uint8), len(self._som.prototypes))

    def look_ahead(self, overview: Overview, inside: Array) -> None:
        """An update is quick as it is."""
