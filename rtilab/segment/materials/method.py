"""Group the units of a batch SOM by which of them occur near each other in the picture."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands, thread_map
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.methods import Labelling
from rtilab.segment.nearest import nearest
from rtilab.segment.options import Options
from rtilab.segment.paper import load_kernel
from rtilab.segment.sampling import sample_pixels
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.planes import Planes, Raster

GRID = (12, 12)

prepare = load_kernel


def _features(raster: Raster, floor: float) -> Array:
    """Moments of the signal, which do not depend on the order of the lights, and chroma."""
    light = raster.signals + floor
    features = [np.log(light).mean(0), np.log(light.mean(0)), np.log((light**2).mean(0)) / 2]
    if raster.colour is not None:
        red, green, blue = np.moveaxis(np.log(raster.colour + floor), -1, 0)
        features += [3 * (red - green), 3 * (blue - green)]
    return np.stack(features)


def _group_units(units: Array, inside: Array, classes: int | None) -> Array:
    count = GRID[0] * GRID[1]
    together = np.full((count, count), 1e-6)
    for offset in (5, 9):
        for unit, keep in ((units, inside), (units.T, inside.T)):
            both = keep[offset:] & keep[:-offset]
            np.add.at(together, (unit[offset:][both], unit[:-offset][both]), 1)
    together += together.T
    weight = np.sqrt(together.sum(1))
    values, vectors = np.linalg.eigh(together / np.outer(weight, weight))
    classes = classes or min(int((values > 0.5).sum()), 8)
    embedding = (vectors / weight[:, None])[:, -classes:].T.astype(np.float32)
    grouping = OnlineSom((1, classes), 0.1)
    grouping.update(embedding[:, units[inside]], epochs=10)
    return nearest(embedding, grouping.prototypes)


class _Map:
    def __init__(self, options: Options) -> None:
        self.options, self.som = options, OnlineSom(GRID, 0.7)

    def update(self, raster: Raster, inside: Array, frames: list[int], epochs: int = 2) -> Labelling:
        self.floor = 0.02 * float(raster.signals.mean()) + 1e-9
        features = _features(raster, self.floor)
        self.som.update(features[:, *sample_pixels(inside, 10_000, self.options.seed)], epochs)
        self.groups = _group_units(nearest(features, self.som.prototypes), inside, self.options.classes)
        return Labelling(self.classify(raster) * inside, int(self.groups.max()) + 1)

    def classify(self, raster: Raster) -> Array:
        return (self.groups + 1).astype(np.uint8)[nearest(_features(raster, self.floor), self.som.prototypes)]


def label(planes: Planes, inside: Array, options: Options) -> Labelling:
    factor, fitted = factor_for_side(planes.shape, 384), _Map(options)
    coarse = fitted.update(planes.raster(factor), inside[::factor, ::factor], planes.indices, epochs=10)
    bands = thread_map(
        lambda rows: fitted.classify(planes.raster(1, rows)), row_bands(*planes.shape), "Labelling"
    )
    return Labelling(np.concatenate(bands) * inside, coarse.count)


def preview(planes: Planes, options: Options) -> _Map:
    return _Map(options)
