"""Label a large picture piece by piece."""

from collections.abc import Callable
from itertools import product

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map
from rtilab.segment.materials.classifier import Maps

TILE_ROWS, TILE_COLUMNS = 256, 768


def label_in_tiles(inside: Array, margin: int, label: Callable[[slice, slice], Maps], task: str) -> Maps:
    """`label` sees each tile with a margin, which is dropped, so that no seams show."""
    shape = inside.shape
    whole = Maps(*(np.zeros(shape, np.uint8) for _ in range(3)))

    def label_tile(corner: tuple[int, int]) -> None:
        top, left = corner
        if not inside[top : top + TILE_ROWS, left : left + TILE_COLUMNS].any():
            return
        first_row, first_column = max(top - margin, 0), max(left - margin, 0)
        rows = slice(first_row, min(top + TILE_ROWS + margin, shape[0]))
        columns = slice(first_column, min(left + TILE_COLUMNS + margin, shape[1]))
        for target, source in zip(whole, label(rows, columns), strict=True):
            kept = source[top - first_row :, left - first_column :][:TILE_ROWS, :TILE_COLUMNS]
            target[top : top + TILE_ROWS, left : left + TILE_COLUMNS] = kept

    thread_map(label_tile, product(range(0, shape[0], TILE_ROWS), range(0, shape[1], TILE_COLUMNS)), task)
    return whole
