"""A weighted Poisson equation on a grid, by conjugate gradients with a multigrid preconditioner.

Every array has a border of one cell of zeros. `right[y, x]` weighs the link from a cell to the one on its
right, and `down[y, x]` to the one below. A link of weight 0 is a cut, so masks and holes need no more care.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.jit import kernel
from rtilab.core.progress import report
from rtilab.core.threads import thread_map

MOST_ROUNDS = 1000
TOLERANCE = 1e-4
"""Of the error's energy norm, against that of the solution."""
_ROUNDING = 1e-14
_BAND_CELLS = 1 << 21
# A correction that is constant over each block of 2 × 2 cells is about twice too stiff.
_COARSE_WEIGHT = np.float32(0.53)


def bordered(height: int, width: int) -> Array:
    return np.zeros((height + 2, width + 2), np.float32)


def over_rows(work: Callable[..., Any], grid: Array, *arguments: Any) -> list[Any]:
    """`work(top, bottom, grid, *arguments)` on bands of the rows within the border."""
    end, rows = len(grid) - 1, max(1, _BAND_CELLS // grid.shape[1])
    if end <= rows:
        return [work(1, end, grid, *arguments)]
    return thread_map(lambda top: work(top, min(top + rows, end), grid, *arguments), range(1, end, rows))


@kernel
def _pull(values: Array, right: Array, down: Array, y: Any, x: Any) -> Any:
    """The equation's left side at one cell. Differences come first, as heights are large beside them."""
    one = np.uint64(1)
    here = values[y, x]
    across = right[y, x] * (here - values[y, x + one]) + right[y, x - one] * (here - values[y, x - one])
    return across + down[y, x] * (here - values[y + one, x]) + down[y - one, x] * (here - values[y - one, x])


@kernel
def _relax(top: int, bottom: int, values: Array, right: Array, down: Array, load: Array, colour: int) -> None:
    """Gauss-Seidel on one colour of a chessboard, whose cells do not depend on one another.

    Working out every cell of a row compiles to SIMD, and is quicker than working out every other.
    """
    one, width = np.uint64(1), values.shape[1]
    steps, chessboard = np.zeros(width, np.float32), np.zeros(width + 1, np.float32)
    chessboard[1::2] = 1
    for row in range(top, bottom):
        y, is_due, target = np.uint64(row), chessboard[(row + colour) % 2 :], values[row]
        for x in range(one, np.uint64(width - 1)):
            total = right[y, x] + right[y, x - one] + down[y, x] + down[y - one, x]
            step = (load[y, x] - _pull(values, right, down, y, x)) / total
            steps[x] = step if (total > 0) & (is_due[x] > 0) else np.float32(0)
        for x in range(width):
            target[x] += steps[x]


@kernel
def _restrict(
    top: int, bottom: int, coarse: Array, values: Array, right: Array, down: Array, load: Array
) -> None:
    """Sum the residual over blocks."""
    (height, width), one = values.shape, np.uint64(1)
    sums = np.empty(width, np.float32)
    for row in range(top, bottom):
        sums[:] = 0
        for y in range(np.uint64(2 * row - 1), np.uint64(min(2 * row + 1, height - 1))):
            for x in range(one, np.uint64(width - 1)):
                sums[x] += load[y, x] - _pull(values, right, down, y, x)
        target, pairs = coarse[row, 1:-1], sums[1:]
        for x in range(len(target)):
            target[x] = pairs[2 * x] + pairs[2 * x + 1]


@kernel
def _prolong(top: int, bottom: int, values: Array, coarse: Array) -> None:
    for y in range(top, bottom):
        fine, rough = values[y, 1:-1], coarse[(y + 1) // 2, 1:]
        for x in range(len(fine) // 2):
            fine[2 * x] += rough[x]
            fine[2 * x + 1] += rough[x]
        if len(fine) % 2:
            fine[-1] += rough[len(fine) // 2]


@kernel
def _apply(top: int, bottom: int, out: Array, values: Array, right: Array, down: Array) -> None:
    for row in range(top, bottom):
        for column in range(1, values.shape[1] - 1):
            y, x = np.uint64(row), np.uint64(column)
            out[y, x] = _pull(values, right, down, y, x)


@kernel
def _dot(top: int, bottom: int, first: Array, second: Array) -> float:
    total = 0.0
    for y in range(top, bottom):
        for x in range(first.shape[1]):
            total += float(first[y, x] * second[y, x])
    return total


@kernel
def _mix(top: int, bottom: int, target: Array, kept: Any, source: Array, added: Any) -> None:
    for y in range(top, bottom):
        for x in range(target.shape[1]):
            target[y, x] = kept * target[y, x] + added * source[y, x]


def _coarse_links(links: Array) -> Array:
    """The links to the right that lead out of a block, summed over its two rows."""
    coarse = bordered((len(links) - 1) // 2, (links.shape[1] - 1) // 2)
    leaving = links[:, 2::2]
    coarse[1:-1, 1:-1] = _COARSE_WEIGHT * (leaving[1:-1:2] + leaving[2::2])
    return coarse


class _Level:
    """One grid of the multigrid, with all those coarser than it."""

    def __init__(self, right: Array, down: Array, load: Array) -> None:
        self.right, self.down, self.load, self.values = right, down, load, np.zeros(load.shape, np.float32)
        self.coarser = None
        if max(load.shape) > 4:
            right, down = _coarse_links(right), np.ascontiguousarray(_coarse_links(down.T).T)
            self.coarser = _Level(right, down, np.zeros(right.shape, np.float32))

    def cycle(self) -> None:
        """Set `values` near the solution for `load`, by a symmetric V-cycle."""
        system = self.values, self.right, self.down, self.load
        self.values.fill(0)
        for colour in (0, 1):
            over_rows(_relax, *system, colour)
        if self.coarser:
            over_rows(_restrict, self.coarser.load, *system)
            self.coarser.cycle()
            over_rows(_prolong, self.values, self.coarser.values)
        for colour in (1, 0):
            over_rows(_relax, *system, colour)


def solve_poisson(right: Array, down: Array, load: Array) -> Array:
    """Values whose weighted differences from their neighbours sum to `load`, which is used up.

    Each connected piece is left at an arbitrary level.
    """
    finest, one = _Level(right, down, load), np.float32(1)
    solution, heading, scratch = (
        np.zeros(load.shape, np.float32),
        np.zeros(load.shape, np.float32),
        finest.values,
    )
    previous, gained = np.inf, 0.0
    for round_ in range(MOST_ROUNDS):
        report("Integrating", round_, max(round_ + 1, 12))
        finest.cycle()
        remaining = sum(over_rows(_dot, load, scratch))
        if remaining <= TOLERANCE**2 * gained + _ROUNDING * load.size:
            return solution
        over_rows(_mix, heading, np.float32(remaining / previous), scratch, one)
        over_rows(_apply, scratch, heading, right, down)
        step = remaining / sum(over_rows(_dot, heading, scratch))
        over_rows(_mix, solution, one, heading, np.float32(step))
        over_rows(_mix, load, one, scratch, np.float32(-step))
        previous, gained = remaining, gained + step * remaining
    raise RtilabError("the heights do not settle: the mask is too intricate; fill its small holes")
