"""Ways to hold data out, so that a score is not flattered by neighbours of the training samples."""

import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtilab.core.errors import RtilabError

Indices = NDArray[np.intp]


def stratified_folds(
    labels: ArrayLike, folds: int, seed: int = 0, groups: ArrayLike | None = None
) -> list[tuple[Indices, Indices]]:
    """(training, test) indices. Every sample is tested once, and each class is spread evenly over the folds.

    Samples of one group (a specimen) stay together; a group counts for its first sample's class.
    There are fewer folds than asked if no class has that many groups.
    """
    from sklearn.model_selection import KFold, StratifiedKFold

    labels = np.asarray(labels)
    keys = np.arange(len(labels)) if groups is None else np.asarray(groups)
    _, first, group_of = np.unique(keys, return_index=True, return_inverse=True)
    if min(folds, len(first)) < 2:
        raise RtilabError("cross-validation needs at least 2 folds and 2 specimens")
    largest = int(np.unique(labels[first], return_counts=True)[1].max())
    splitter, most = (StratifiedKFold, largest) if largest > 1 else (KFold, len(first))
    # A small class is simply absent from some test folds.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        splits = list(splitter(min(folds, most), shuffle=True, random_state=seed).split(first, labels[first]))
    tested = (np.isin(group_of, test) for _, test in splits)
    return [(np.flatnonzero(~is_tested), np.flatnonzero(is_tested)) for is_tested in tested]


def checkerboard(shape: tuple[int, ...], block: int) -> NDArray[np.bool_]:
    """Height × width, true on every other square of `block` pixels. The top left square is false."""
    rows, columns = np.indices(shape[:2], sparse=True)
    return np.asarray((rows // block + columns // block) % 2 == 1)
