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
    return HeightEquations(normals, mask, trust).solve()


class HeightEquations:
    """`integrate` in two steps. Between them the caller can let go of the normals, which the solver's
    working arrays then replace in memory.
    """

    def __init__(self, normals: Array, mask: Array | None = None, trust: Array | None = None) -> None:
        self._shape = shape = normals.shape[:2]
        if normals.shape[2:] != (3,) or any(
            each is not None and each.shape != shape for each in (mask, trust)
        ):
            raise RtilabError(f"normals must be H × W × 3, and a mask or trust H × W; not {normals.shape}")
        weights = np.ones(shape, np.float32) if trust is None else np.require(trust, np.float32, ["C", "W"])
        inside = np.ones(shape, bool) if mask is None else np.ascontiguousarray(mask != 0)
        right, down, load = self._system = [bordered(*shape) for _ in range(3)]
        over_rows(
            _build_equations, load, right, down, np.require(normals, np.float32, ["C", "W"]), weights, inside
        )
        self._inside = np.packbits(inside)

    def solve(self) -> Array:
        """Once only: it uses the equations up."""
        solution = solve_poisson(*self._system)
        del self._system
        heights = np.ascontiguousarray(solution[1:-1, 1:-1])
        _level_pieces(
            heights, np.unpackbits(self._inside, count=heights.size).view(bool).reshape(self._shape)
        )
        return heights


@kernel
def _unpack(normals: Array, weights: Array, inside: Array, row: Array) -> None:
    """One row of pixels as rows of x, y, z and weight. Those with no usable normal get zeros,
    and leave `inside`.
    """
    for i in range(len(weights)):
        x, y, z, weight = normals[i, 0], normals[i, 1], normals[i, 2], weights[i]
        if not (0 < abs(x) + abs(y) + abs(z) < np.inf and weight > 0 and inside[i]):
            x = y = z = weight = np.float32(0)
            inside[i] = False
        row[0, i], row[1, i], row[2, i], row[3, i] = x, y, z, weight


@kernel
def _link(here: Array, there: Array, axis: np.intp, weights: Array, rises: Array) -> None:
    """The weight and the weighted rise from each pixel to the next, along x (axis 0) or down y (axis 1).

    The chord between them is taken as square to their mean normal. That is exact on a circle, and a steep
    link, whose rise is least sure, weighs least.
    """
    shift, sign = 1 - axis, np.float32(2 * axis - 1)
    xs, ys, zs, trusts = there[0, shift:], there[1, shift:], there[2, shift:], there[3, shift:]
    for i in range(len(weights)):
        x, y, z = here[0, i] + xs[i], here[1, i] + ys[i], here[2, i] + zs[i]
        scale = np.float32(1) / np.sqrt(x * x + y * y + z * z + np.float32(1e-12))
        facing = max(z * scale, LEAST_FACING)
        trust = min(here[3, i], trusts[i]) * facing
        weights[i], rises[i] = trust * facing, trust * scale * sign * (y if axis else x)


@kernel
def _build_equations(
    top: int,
    bottom: int,
    load: Array,
    right: Array,
    down: Array,
    normals: Array,
    weights: Array,
    inside: Array,
) -> None:
    height, width = weights.shape
    here, below = np.zeros((4, width + 1), np.float32), np.zeros((4, width + 1), np.float32)
    across, from_above, to_below = np.zeros(width + 1, np.float32), here[0].copy(), here[0].copy()
    for y in range(max(top - 3, -1), bottom - 1):
        here, below, from_above, to_below = below, here, to_below, from_above
        below[:] = 0
        if y + 1 < height:
            _unpack(normals[y + 1], weights[y + 1], inside[y + 1], below)
        # The rows before the band are only needed for what flows down from them.
        _link(here, below, np.intp(1), down[y + 1, 1:-1] if y >= top - 1 else across[1:], to_below)
        if y >= top - 1:
            _link(here, here, np.intp(0), right[y + 1, 1:-1], across[1:])
            target = load[y + 1, 1:-1]
            for x in range(width):
                target[x] = across[x] + from_above[x] - across[x + 1] - to_below[x]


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
