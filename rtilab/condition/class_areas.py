"""Each class's area on a later visit.

Segmenting each visit apart would move every border a little. So what did not change keeps its class, and only
what did is classed again, by its likeness to the unchanged part of each class on that same visit.
"""

import cv2
import numpy as np

from rtilab.condition.changes import COLOUR, GLOSS, UNCHANGED, Changes
from rtilab.core.arrays import Array

UNLIKE = 5.0
"""Standard deviations from every class, past which a changed pixel is of none."""
_LEAST_SPREAD = 0.025
_FEWEST_EXAMPLES, _SAMPLE = 20, 5000


def classes_after(labels: Array, count: int, changes: Changes) -> Array:
    """The first visit's `labels`, 1 to `count`, as they are on the other; `count + 1` is like none."""
    appearance = changes.appearance
    features = cv2.medianBlur(
        np.dstack([appearance.red, appearance.blue, appearance.far, appearance.near - appearance.far]), 5
    )
    is_new = np.isin(changes.kinds, (COLOUR, GLOSS)) & (labels > 0)
    distances, new = np.full((count + 1, np.count_nonzero(is_new)), UNLIKE**2), features[is_new]
    for label in range(1, count + 1):
        examples = features[(labels == label) & (changes.kinds == UNCHANGED)]
        distances[label - 1] = np.inf
        if len(examples := examples[:: 1 + len(examples) // _SAMPLE]) >= _FEWEST_EXAMPLES:
            spread, offsets = np.cov(examples.T) + _LEAST_SPREAD**2 * np.eye(4), new - examples.mean(axis=0)
            distances[label - 1] = (offsets @ np.linalg.inv(spread) * offsets).sum(axis=1)
    after = labels.copy()
    after[is_new] = distances.argmin(axis=0) + 1
    return after
