"""From the votes of cells to a label for every pixel."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel


@kernel
def _interpolate(votes: Array, winners: Array, cell: int, labels: Array) -> None:
    rows, columns = winners.shape
    height, width = labels.shape
    for y in range(height):
        # Each square between four cell centres goes to one of their four winners.
        down = (y + 0.5) / cell - 0.5
        row = int(np.floor(down))
        top, bottom, v = max(row, 0), min(row + 1, rows - 1), down - row
        line = labels[y]
        for column in range(-1, columns):
            left, right = max(column, 0), min(column + 1, columns - 1)
            start = column * cell + cell // 2
            corners = winners[top, left], winners[top, right], winners[bottom, left], winners[bottom, right]
            agreed = corners[0] == corners[1] == corners[2] == corners[3]
            for x in range(max(start, 0), min(start + cell, width)):
                line[x] = corners[0]
                if agreed:
                    continue
                u, most = (x - start + 0.5) / cell, -1.0
                for label in corners:
                    above = (1 - u) * votes[label, top, left] + u * votes[label, top, right]
                    below = (1 - u) * votes[label, bottom, left] + u * votes[label, bottom, right]
                    vote = (1 - v) * above + v * below
                    if vote > most:
                        most, line[x] = vote, label


def pixel_labels(votes: Array, cell: int, shape: tuple[int, int]) -> Array:
    """The layer of `votes` that is highest at each pixel, between cells `cell` pixels apart."""
    labels = np.empty(shape, np.uint8)
    _interpolate(votes, votes.argmax(axis=0).astype(np.uint8), cell, labels)
    return labels
