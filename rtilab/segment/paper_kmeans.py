"""The paper's Algorithm 1: k-means on the standard deviation of each pixel's signal."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.methods import Labelling, Preview
from rtilab.segment.nearest import label_tiles, load_kernel, nearest
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.segment.paper import UnitsAsClasses, class_count
from rtilab.segment.sampling import sample_pixels
from rtilab.stack.planes import Planes

prepare = load_kernel


@kernel
def _deviations(signals: Array) -> Array:
    frames, count = signals.shape
    total, squares = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for frame in range(frames):
        # Measured from the first frame, the sums stay small enough for float32.
        values, first = signals[frame], signals[0]
        for i in range(count):
            step = np.float32(values[i]) - np.float32(first[i])
            total[i] += step
            squares[i] += step * step
    share = np.float32(1 / frames)
    for i in range(count):
        squares[i] = np.sqrt(max(squares[i] * share - (total[i] * share) ** 2, np.float32(0)))
    return squares


def deviation(signals: Array) -> Array:
    """The one feature, as 1 × the pixels' shape."""
    return _deviations(np.ascontiguousarray(signals).reshape(len(signals), -1)).reshape(1, *signals.shape[1:])


def label(overview: Overview, inside: Array, options: Options) -> Labelling:
    planes = overview.planes
    sample = deviation(planes.at(*sample_pixels(inside, 30_000, options.seed))).T
    count = min(class_count(options), len(sample))
    # One thread keeps the sums in one order. A flat image has fewer values than classes, which is no fault.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centres = np.sort(KMeans(count, n_init=3, random_state=options.seed).fit(sample).cluster_centers_, 0)
    labels = label_tiles(planes, inside, lambda block: nearest(deviation(block), centres))
    return Labelling(labels, count, details={"centres": centres.ravel().tolist()})


def preview(planes: Planes, options: Options) -> Preview:
    # A batch SOM whose units do not pull on each other is k-means.
    return UnitsAsClasses(OnlineSom((1, class_count(options)), 0.1), planes.encoding, deviation)
