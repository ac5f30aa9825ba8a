"""Which of HEVC's 35 intra modes best predicts each 4 × 4 block of a picture (ITU-T H.265, 8.4.4.2).

Coding is taken to be lossless, so the references are the picture's own pixels, in tree blocks of 16 × 16.
A block's 17 references run from the lowest on its left (0), up to the corner (8), and along the top (16).
Blocks are handled in batches with one block in each SIMD lane.
"""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel

MODES = 35
NO_MODE = MODES
"""Marks a block whose pixels or references touch a hole."""
_PLANAR, _DC, _HORIZONTAL, _VERTICAL = 0, 1, 10, 26
_CORNER = 8
_BATCH = 512
_ANGLES = (32, 26, 21, 17, 13, 9, 5, 2, 0, -2, -5, -9, -13, -17, -21, -26, -32)
_CODING_ORDER = np.array([[0, 1, 4, 5], [2, 3, 6, 7], [8, 9, 12, 13], [10, 11, 14, 15]])


def _angular_taps() -> Array:
    """For each mode and pixel: two references, and the second one's weight in 32nds."""
    taps = np.zeros((MODES, 16, 3), np.int16)
    for mode in range(2, MODES):
        angle, side = (_ANGLES[mode - 2], -1) if mode < 18 else (_ANGLES[34 - mode], 1)
        for y, x in np.ndindex(4, 4):
            along, away = (y, x) if mode < 18 else (x, y)
            whole, fraction = divmod((away + 1) * angle, 32)
            places = (along + whole + 1, along + whole + 1 + (fraction > 0))
            # Past the corner, the line of references is projected onto the other side.
            places_on_walk = (k if k >= 0 else -((k * round(8192 / angle) + 128) >> 8) for k in places)
            taps[mode, 4 * y + x] = *(_CORNER + side * k for k in places_on_walk), fraction
    return taps


_TAPS = _angular_taps()


@kernel
def _is_coded_before(row: int, column: int, other_row: int, other_column: int) -> bool:
    tree, other_tree = (row >> 2, column >> 2), (other_row >> 2, other_column >> 2)
    if tree != other_tree:
        return other_tree < tree
    return bool(_CODING_ORDER[other_row & 3, other_column & 3] < _CODING_ORDER[row & 3, column & 3])


@kernel
def gather_references(picture: Array, row: int, column: int, bits: int, references: Array, lane: int) -> None:
    """Put one block's references in a lane; one that is not yet coded copies its neighbour."""
    y, x = 4 * row, 4 * column
    rows, columns = picture.shape[0] >> 2, picture.shape[1] >> 2
    left = above = 0
    if column:
        left = 8 if row + 1 < rows and _is_coded_before(row, column, row + 1, column - 1) else 4
    if row:
        above = 8 if column + 1 < columns and _is_coded_before(row, column, row - 1, column + 1) else 4
    # Indices are unsigned to spare Numba's check for negative ones.
    at, unsigned = np.uintp(lane), np.uintp
    corner = picture[max(y - 1, 0), max(x - 1, 0)] if row or column else 1 << (bits - 1)
    references[_CORNER, at] = beside = over = corner
    for k in range(8):
        if k < left:
            beside = picture[unsigned(y + k), unsigned(x - 1)]
        if k < above:
            over = picture[unsigned(y - 1), unsigned(x + k)]
        references[_CORNER - 1 - k, at] = beside
        references[_CORNER + 1 + k, at] = over


@kernel
def predict(references: Array, mode: int, bits: int, out: Array) -> None:
    """Fill `out` (16 pixels × lanes). Casting each step back keeps the lanes narrow."""
    narrow, lanes, r = references.dtype.type, references.shape[1], references
    for pixel in range(16):
        y, x = pixel >> 2, pixel & 3
        left, top = _CORNER - 1 - y, _CORNER + 1 + x
        if mode == _PLANAR:
            for i in range(lanes):
                across = (3 - x) * r[left, i] + (x + 1) * r[13, i]
                out[pixel, i] = narrow(across + (3 - y) * r[top, i] + (y + 1) * r[3, i] + 4) >> 3
        elif mode == _DC:
            for i in range(lanes):
                total = r[4, i] + r[5, i] + r[6, i] + r[7, i] + r[9, i] + r[10, i] + r[11, i] + r[12, i]
                mean = narrow(narrow(total + 4) >> 3)
                edges = (x == 0) * (r[left, i] - mean) + (y == 0) * (r[top, i] - mean)
                out[pixel, i] = narrow(4 * mean + edges + 2) >> 2
        elif (mode == _VERTICAL and x == 0) or (mode == _HORIZONTAL and y == 0):
            copied, beside = (top, left) if mode == _VERTICAL else (left, top)
            for i in range(lanes):
                value = narrow(r[copied, i] + (narrow(r[beside, i] - r[_CORNER, i]) >> 1))
                out[pixel, i] = min(max(value, narrow(0)), narrow((1 << bits) - 1))
        else:
            near, far = np.uintp(_TAPS[mode, pixel, 0]), np.uintp(_TAPS[mode, pixel, 1])
            weight = _TAPS[mode, pixel, 2]
            for i in range(lanes):
                out[pixel, i] = narrow((32 - weight) * r[near, i] + weight * r[far, i] + 16) >> 5


@kernel
def _choose(references: Array, pixels: Array, bits: int) -> Array:
    """Each lane's mode of least absolute error; a tie goes to the lowest mode."""
    narrow, lanes = pixels.dtype.type, pixels.shape[1]
    predicted, errors = np.empty_like(pixels), np.empty_like(pixels[0])
    best: Array = np.zeros_like(errors)
    least = np.full_like(errors, 16 << bits)
    for mode in range(MODES):
        predict(references, mode, bits, predicted)
        errors[:] = 0
        for first in range(0, 16, 4):
            for i in range(lanes):
                error = errors[i]
                for k in range(4):
                    a, b = pixels[first + k, i], predicted[first + k, i]
                    error = narrow(error + narrow(max(a, b) - min(a, b)))
                errors[i] = error
        for i in range(lanes):
            best[i] = narrow(mode) if errors[i] < least[i] else best[i]
            least[i] = min(least[i], errors[i])
    return best


@kernel
def _best_modes(picture: Array, bits: int) -> Array:
    rows, columns = picture.shape[0] >> 2, picture.shape[1] >> 2
    modes = np.full(rows * columns, NO_MODE, np.uint8)
    # The spare lanes keep the rows from falling into the same cache sets.
    references, pixels = (
        np.zeros((17, _BATCH + 32), picture.dtype),
        np.zeros((16, _BATCH + 32), picture.dtype),
    )
    places, filled = np.empty(_BATCH + 32, np.intp), 0
    for row in range(rows):
        for column in range(columns):
            if picture[4 * row, 4 * column] >= 0:
                gather_references(picture, row, column, bits, references, filled)
                lane, signs = np.uintp(filled), 0
                for k in range(16):
                    pixels[k, lane] = picture[np.uintp(4 * row + (k >> 2)), np.uintp(4 * column + (k & 3))]
                    signs |= pixels[k, lane] | references[k, lane]
                places[filled] = row * columns + column
                filled += (signs | references[16, lane]) >= 0
            if filled == len(places) or (row == rows - 1 and column == columns - 1):
                best = _choose(references, pixels, bits)
                for i in range(filled):
                    modes[places[i]] = best[i]
                filled = 0
    return modes.reshape(rows, columns)


@kernel
def _quantise(heights: Array, lowest: float, gain: float, out: Array) -> None:
    for y in range(heights.shape[0]):
        for x in range(heights.shape[1]):
            level = (heights[y, x] - lowest) * gain + np.float32(0.5)
            out[y, x] = np.int32(level if level >= 0 else np.float32(-1))


def _lane_type(bits: int) -> type[np.signedinteger]:
    return np.int16 if bits <= 10 else np.int32


def grey_levels(heights: Array, bits: int = 8) -> Array:
    """The height range spread over all levels, which discards the amplitude. Holes are −1."""
    lowest, highest = np.fmin.reduce(heights, None), np.fmax.reduce(heights, None)
    picture = np.empty(heights.shape, _lane_type(bits))
    _quantise(
        heights, lowest, (2**bits - 1) / (highest - lowest) if highest > lowest else lowest * 0, picture
    )
    return picture


def best_modes(picture: Array, bits: int = 8) -> Array:
    """The mode of each whole block of a picture of grey levels."""
    return _best_modes(np.ascontiguousarray(picture, _lane_type(bits)), bits)


def mode_histogram(picture: Array, bits: int = 8) -> Array:
    """Each mode's share of the blocks that touch no hole."""
    counts = np.bincount(best_modes(picture, bits).ravel(), minlength=MODES + 1)[:MODES]
    return counts / max(int(counts.sum()), 1)
