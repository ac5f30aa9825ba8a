"""The paper's Algorithm 2: a sequential SOM on each pixel's signal, one unit per class."""

import numpy as np
from minisom import MiniSom

from rtilab.core.arrays import Array
from rtilab.segment.batch_som import OnlineSom, grid_for
from rtilab.segment.methods import Labelling, Preview
from rtilab.segment.nearest import label_tiles, load_kernel, nearest
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.segment.paper import UnitsAsClasses, class_count
from rtilab.segment.sampling import sample_pixels
from rtilab.stack.planes import Planes

STEPS_PER_UNIT = 400
SIGMA = 0.7

prepare = load_kernel


def label(overview: Overview, inside: Array, options: Options) -> Labelling:
    planes = overview.planes
    count = class_count(options)
    steps = STEPS_PER_UNIT * max(count, 4)
    signals = planes.at(*sample_pixels(inside, steps, options.seed)).T.astype(float)
    som = MiniSom(
        *grid_for(count), signals.shape[1], sigma=SIGMA, learning_rate=0.5,
        decay_function="inverse_decay_to_zero", random_seed=options.seed,
    )  # fmt: skip
    som.random_weights_init(signals)
    som.train(signals, steps, random_order=True)
    prototypes = som.get_weights().reshape(count, -1)
    prototypes = prototypes[np.argsort(prototypes.sum(axis=1), kind="stable")]
    labels = label_tiles(planes, inside, lambda block: nearest(block, prototypes))
    return Labelling(labels, count, details={"grid": grid_for(count), "steps": steps})


def preview(planes: Planes, options: Options) -> Preview:
    # MiniSom's neighbourhood ends at a third of its first width.
    return UnitsAsClasses(OnlineSom(grid_for(class_count(options)), SIGMA / 3), planes.encoding, np.asarray)
