"""Connected areas. Importing scipy.ndimage for this would add a sixth to the time of a small stack."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel


@kernel
def _flood(unvisited: Array, owners: Array, pending: Array) -> None:
    width, count = unvisited.shape[1], 0
    for start in range(unvisited.size):
        count += unvisited[start // width, start % width]
        pending[0], waiting = start, 1
        while waiting:
            waiting -= 1
            y, x = divmod(pending[waiting], width)
            if unvisited[y, x]:
                unvisited[y, x], owners[y, x] = False, count
                for v in range(max(y - 1, 0), min(y + 2, len(unvisited))):
                    for u in range(max(x - 1, 0), min(x + 2, width)):
                        pending[waiting] = v * width + u
                        waiting += unvisited[v, u]


def connected(mask: Array) -> Array:
    """Number from 1 the areas whose pixels touch at a side or a corner."""
    owners = np.zeros(mask.shape, np.int32)
    _flood(mask.copy(), owners, np.empty(8 * np.count_nonzero(mask) + 2, np.int64))
    return owners
