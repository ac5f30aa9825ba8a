"""Ways to hold data out, so that a score is not flattered by neighbours of the training samples."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtilab.core.errors import RtilabError

Indices = NDArray[np.intp]


def stratified_folds(
    labels: ArrayLike, folds: int, seed: int = 0, groups: ArrayLike | None = None
) -> list[tuple[Indices, Indices]]:
    """(training, test) indices. Every sample is tested once, and each class is spread evenly over the folds.

    Samples of one group (a specimen) stay together; a group counts for its first sample's class.
    There are fewer folds than asked if there are fewer groups.
    """
    labels = np.asarray(labels)
    keys = np.arange(len(labels)) if groups is None else np.asarray(groups)
    _, first, group_of = np.unique(keys, return_index=True, return_inverse=True)
    folds = min(folds, len(first))
    if folds < 2:
        raise RtilabError("cross-validation needs at least 2 folds and 2 specimens")
    shuffled = np.random.default_rng(seed).permutation(len(first))
    by_class = shuffled[np.argsort(labels[first][shuffled], kind="stable")]
    fold_of = (np.argsort(by_class) % folds)[group_of]
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(folds)]


def checkerboard(shape: tuple[int, ...], block: int) -> NDArray[np.bool_]:
    """Height × width, true on every other square of `block` pixels. The top left square is false."""
    rows, columns = np.indices(shape[:2], sparse=True)
    return np.asarray((rows // block + columns // block) % 2 == 1)
