"""Heights from normals, by weighted least squares."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.jit import kernel
from rtilab.shape.poisson import bordered, over_rows, solve_poisson

LEAST_FACING = np.float32(0.05)
"""Steeper surfaces are taken to have this z, about 87°."""


def integrate(normals: Array, mask: Array | None = None, trust: Array | None = None) -> Array:
    """Heights in pixels, towards the camera, of H × W × 3 normals.

    NaN outside `mask`, and where a normal is zero or NaN. Normals cannot tell how separate pieces lie, so
    each has a mean of 0. `trust`, H × W and above 0, weighs the pixels.
    """
    shape = normals.shape[:2]
    if normals.shape[2:] != (3,) or any(each is not None and each.shape != shape for each in (mask, trust)):
        raise RtilabError(f"normals must be H × W × 3, and a mask or trust H × W; not {normals.shape}")
    weights = np.ones(shape, np.float32) if trust is None else trust.astype(np.float32)
    if mask is not None:
        weights *= mask != 0
    normals = np.require(normals, np.float32, ["C", "W"])
    _drop_unusable(normals, weights)
    inside = weights > 0
    right, down, load = (bordered(*shape) for _ in range(3))
    over_rows(_build_equations, load, right, down, normals, weights)
    del weights
    heights = np.ascontiguousarray(solve_poisson(right, down, load)[1:-1, 1:-1])
    del right, down, load
    _level_pieces(heights, inside)
    return heights


@kernel
def _drop_unusable(normals: Array, weights: Array) -> None:
    for y in range(len(weights)):
        for x in range(weights.shape[1]):
            size = abs(normals[y, x, 0]) + abs(normals[y, x, 1]) + abs(normals[y, x, 2])
            if not (0 < size < np.inf and weights[y, x] > 0):
                weights[y, x] = 0


@kernel
def _link(normals: Array, weights: Array, y: int, x: int, dy: int, dx: int) -> tuple[float, float]:
    """The weight and the weighted rise from a pixel to the next.

    The chord between them is taken as square to their mean normal. That is exact on a circle, and a steep
    link, whose rise is least sure, weighs least.
    """
    height, width = weights.shape
    if y < 0 or x < 0 or y + dy >= height or x + dx >= width:
        return 0.0, 0.0
    trust = min(weights[y, x], weights[y + dy, x + dx])
    if not trust > 0:
        return 0.0, 0.0
    nx = normals[y, x, 0] + normals[y + dy, x + dx, 0]
    ny = normals[y, x, 1] + normals[y + dy, x + dx, 1]
    nz = normals[y, x, 2] + normals[y + dy, x + dx, 2]
    scale = np.float32(1) / np.sqrt(nx * nx + ny * ny + nz * nz + np.float32(1e-12))
    facing = max(nz * scale, LEAST_FACING)
    return trust * facing * facing, trust * facing * scale * (ny if dy else -nx)


@kernel
def _build_equations(
    top: int, bottom: int, load: Array, right: Array, down: Array, normals: Array, weights: Array
) -> None:
    for y in range(top - 1, bottom - 1):
        from_left = 0.0
        for x in range(weights.shape[1]):
            right[y + 1, x + 1], to_right = _link(normals, weights, y, x, 0, 1)
            down[y + 1, x + 1], to_below = _link(normals, weights, y, x, 1, 0)
            load[y + 1, x + 1] = from_left + _link(normals, weights, y - 1, x, 1, 0)[1] - to_right - to_below
            from_left = to_right


def _level_pieces(heights: Array, inside: Array) -> None:
    if inside.all():
        heights -= heights.mean(dtype=float) if heights.size else 0
        return
    from scipy import ndimage

    _subtract_means(heights.reshape(-1), (pieces := ndimage.label(inside))[0].reshape(-1), pieces[1])


@kernel
def _subtract_means(heights: Array, pieces: Array, count: int) -> None:
    sums, sizes = np.zeros(count + 1), np.zeros(count + 1)
    for i, piece in enumerate(pieces):
        sums[piece] += heights[i]
        sizes[piece] += 1
    for i, piece in enumerate(pieces):
        heights[i] = heights[i] - sums[piece] / sizes[piece] if piece else np.nan
