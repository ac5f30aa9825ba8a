"""Grooves in a field of slopes, whose first two channels are the normal's parts to the right and down.

A groove has two walls that lean towards each other, each steeper than the ground beyond it. A drawn line has
none, and the foot of a step has one. Brush and tool marks have two, so a groove must also stand out from the
texture that runs its way.
"""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from rtilab.condition.spread import BLOCK, local_spread
from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map

HIGH_THRESHOLD, LOW_THRESHOLD = 3.8, 2.0
"""Hysteresis: how many times the texture's spread a groove must reach somewhere, and all along."""
LEAST_SPREAD = 0.03
"""In sines, summed over the walls. The border of a paint alone tilts the normals a little."""
SHORTEST, SHALLOWEST = 9, 0.04
"""In pixels."""
REACH = 4
"""How far to each side a groove is looked at, in pixels."""
_ACROSS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.radians([0, 45, 90, 135])], np.float32)
_SHOULDER = (2, 0.7), (3, 0.6)
_TILE = 20 * BLOCK


@dataclass(frozen=True, eq=False)
class Grooves:
    """The points of the centre lines, in pixels."""

    places: Array
    """P × 2: x and y."""
    links: Array
    """L × 2: the indices of points that are neighbours."""
    widths: Array
    """At half the depth."""
    depths: Array

    def lengths(self) -> Array:
        """The stretch of line that each point stands for."""
        steps = np.linalg.norm(np.diff(self.places[self.links], axis=1)[:, 0], axis=1)
        # A chain of pixels is this much longer than its line, on average over all directions.
        return np.bincount(self.links.ravel(), steps.repeat(2), len(self.places)) / (2 * 1.055)

    def only(self, is_kept: Array) -> "Grooves":
        links = (np.cumsum(is_kept) - 1)[self.links[is_kept[self.links].all(axis=1)]]
        return Grooves(self.places[is_kept], links, self.widths[is_kept], self.depths[is_kept])


def find_grooves(slopes: Array, inside: Array, full_size: Array, factor: int) -> Grooves:
    """Those up to about four pixels wide in `slopes`, measured in `full_size`, `factor` times larger."""
    evidence, ways = _evidence(slopes)
    evidence *= cv2.erode(inside.view(np.uint8), np.ones((2 * REACH + 1,) * 2, np.uint8))
    count, owners, boxes, _ = cv2.connectedComponentsWithStats(evidence)
    is_groove = np.bincount(owners[evidence > 1], minlength=count) >= 3
    is_groove &= np.hypot(boxes[:, 2], boxes[:, 3]) >= SHORTEST
    lines = [_centre_line(owners, owner, boxes[owner]) for owner in np.flatnonzero(is_groove[1:]) + 1]
    lines = [line for line in lines if len(line) >= SHORTEST]
    places = np.concatenate([np.zeros((0, 2), int), *lines])
    across, middles = _ACROSS[ways[places[:, 1], places[:, 0]]], places * factor + factor // 2
    widths, depths = _cross_sections(full_size, middles, across, REACH * factor)
    line_of = np.repeat(np.arange(len(lines)), [len(line) for line in lines]).astype(int)
    is_deep = np.bincount(line_of, depths - SHALLOWEST * factor) >= 0
    # A narrower one was traced better before the last halving.
    is_wide = np.bincount(line_of, widths - 1.8 * factor * (factor > 1)) >= 0
    return Grooves(middles, _links(places), widths, depths).only((is_deep & is_wide)[line_of])


def _taps(*points: tuple[Array, float]) -> Array:
    """A kernel that sums weighted values at offsets, which may lie between pixels."""
    grid = np.arange(-3, 4)
    tents = (w * np.outer(1 - abs(grid - y).clip(0, 1), 1 - abs(grid - x).clip(0, 1)) for (x, y), w in points)
    return np.array(list(tents), np.float32).sum(axis=0).round(5)  # type: ignore[no-any-return]


def _evidence(slopes: Array) -> tuple[Array, Array]:
    """At each pixel: 0, 1 if a groove is likely or 2 if sure; and which of `_ACROSS` crosses it."""
    evidence, ways = np.zeros((2, *slopes.shape[:2]), np.uint8)
    kernels = []
    for across in _ACROSS:
        along = np.array([-across[1], across[0]])
        hollow = [(side * across + step * along, -side / 3) for side in (-1, 1) for step in (-1, 0, 1)]
        shoulders = [[(side * out * across, -weight) for out, weight in _SHOULDER] for side in (-1, 1)]
        kernels.append([_taps(*points) for points in (hollow, *shoulders)])

    def fill(corner: tuple[int, ...]) -> None:
        own = tuple(slice(start, start + _TILE) for start in corner)
        wider = tuple(slice(max(start - BLOCK, 0), start + _TILE + BLOCK) for start in corner)
        within = tuple(slice(min(start, BLOCK), min(start, BLOCK) + _TILE) for start in corner)
        right, down, *_ = cv2.split(slopes[wider])
        best, way = np.zeros_like(right), np.zeros(right.shape, np.uint8)
        for index, (to_hollow, *to_shoulders) in enumerate(kernels):
            x, y = _ACROSS[index].tolist()
            hollow = cv2.filter2D(cv2.addWeighted(right, x, down, y, 0), -1, to_hollow)
            near, far = (cv2.filter2D(hollow, -1, kernel) for kernel in to_shoulders)
            spread = local_spread(hollow + (near + far) * np.float32(0.5)).clip(LEAST_SPREAD)
            shoulder = np.minimum(near, far)
            # Neither a hollow without shoulders will do, nor a crest that is all shoulder.
            score = np.minimum(hollow + shoulder, np.minimum(5 * shoulder, 2.5 * hollow)) / spread
            np.maximum(way, (score > best) * np.uint8(index), out=way)
            np.maximum(best, score, out=best)
        evidence[own], ways[own] = (
            ((best > LOW_THRESHOLD).view(np.uint8) + (best > HIGH_THRESHOLD))[within],
            way[within],
        )

    thread_map(fill, product(*(range(0, side, _TILE) for side in evidence.shape)), "Finding grooves")
    return evidence, ways


def _centre_line(owners: Array, owner: np.integer, box: Array) -> Array:
    from skimage.morphology import skeletonize

    x, y, width, height = box[:4]
    return np.argwhere(skeletonize(owners[y : y + height, x : x + width] == owner))[:, ::-1] + box[:2]


def _links(places: Array) -> Array:
    stride = places[:, 0].max(initial=0) + 2
    codes = places @ [1, stride]
    order = np.argsort(codes)

    def neighbour(step: int) -> Array:
        found = order[np.searchsorted(codes, codes + step, sorter=order) % max(len(codes), 1)]
        return np.where(codes[found] == codes + step, found, -1)

    left, right, below = neighbour(-1), neighbour(1), neighbour(stride)
    # A diagonal that only cuts a corner of the line is no part of it.
    diagonals = [
        np.where((below < 0) & (beside < 0), neighbour(stride + step), -1)
        for beside, step in ((left, -1), (right, 1))
    ]
    ends = np.stack([right, below, *diagonals], axis=1)
    return np.column_stack([np.nonzero(ends >= 0)[0], ends[ends >= 0]])


def _cross_sections(slopes: Array, places: Array, across: Array, reach: int) -> tuple[Array, Array]:
    """Width and depth, from the heights that the slopes add up to."""
    from scipy.ndimage import map_coordinates

    steps, step = np.linspace(-reach, reach, 4 * reach + 1, retstep=True)
    xs, ys = places.T[..., None] + across.T[..., None] * steps
    right, down = (map_coordinates(slopes[..., axis], [ys, xs], order=1, mode="nearest") for axis in (0, 1))
    falls = (right * across[:, :1] + down * across[:, 1:]) / np.sqrt(np.maximum(1 - right**2 - down**2, 0.1))
    below = (np.cumsum(falls, axis=1) - falls / 2) * step
    below -= np.linspace(below[:, 0], below[:, -1], len(steps), axis=1)
    depths = np.maximum(below[:, abs(steps) <= reach / 4].max(axis=1), 1e-3)
    is_below_half = np.clip(0.5 + 3 * (below / depths[:, None] - 0.5), 0, 1)
    return np.maximum(is_below_half.sum(axis=1) * step, 1), depths
