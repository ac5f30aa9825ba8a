"""Let a pixel's neighbours have a say in its class."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel

# The most that one pixel's own signal may count, and what a unanimous 5 × 5 window counts.
EVIDENCE_CAP = NEIGHBOUR_WEIGHT = 6.0
# What each of a border pixel's eight neighbours counts when the pixel is unmixed.
NEIGHBOUR_PULL = 0.3
REACH = 3


@kernel
def _compete(scores: Array, label: np.uint8, before: Array, after: Array, winner: Array) -> None:
    """`before` and `after` hold the best and the second score. Labels come in rising order."""
    for x in range(len(scores)):
        winner[x] = max(winner[x], label if scores[x] > before[0, x] else np.uint8(0))
    for x in range(len(scores)):
        after[0, x] = max(before[0, x], scores[x])
    for x in range(len(scores)):
        after[1, x] = max(before[1, x], min(before[0, x], scores[x]))


@kernel
def _vote(evidence: Array, labels: Array, radius: int, weight: float, chosen: Array, margins: Array) -> None:
    count, height, width = evidence.shape
    columns, votes = np.zeros((count, width + 2 * radius), np.int16), np.empty(width, np.int16)
    scores, share = np.empty(width, np.float32), np.float32(weight / (2 * radius + 1) ** 2)
    leaders, spare = np.empty((2, width), np.float32), np.empty((2, width), np.float32)
    for y in range(-radius, height):
        for k in range(count if weight else 0):
            column, label = columns[k, radius : radius + width], np.uint8(k + 1)
            for row, sign in ((y + radius, np.int16(1)), (y - radius - 1, np.int16(-1))):
                if 0 <= row < height:
                    source = labels[row]
                    for x in range(width):
                        column[x] += sign if source[x] == label else np.int16(0)
        if y < 0:
            continue
        leaders[:] = -1e30
        winner, margin, before = chosen[y], margins[y], labels[y]
        for k in range(count):
            votes[:] = 0
            for shift in range(2 * radius + 1):
                column = columns[k, shift : shift + width]
                for x in range(width):
                    votes[x] += column[x]
            own = evidence[k, y]
            for x in range(width):
                scores[x] = own[x] + share * np.float32(votes[x])
            _compete(scores, np.uint8(k + 1), leaders, spare, winner)
            leaders, spare = spare, leaders
        for x in range(width):
            margin[x] = leaders[0, x] - leaders[1, x]
        for x in range(width):
            winner[x] *= np.uint8(before[x] > 0)


def vote(evidence: Array, labels: Array, radius: int, weight: float) -> tuple[Array, Array]:
    """Add to K × H × W evidence `weight` times each class's share of the window, and choose again.

    Labels run from 1, and 0 stays 0. Also returns by how much each winner won.
    """
    chosen, margins = np.zeros(labels.shape, np.uint8), np.empty(labels.shape, np.float32)
    _vote(evidence, np.ascontiguousarray(labels, np.uint8), radius, float(weight), chosen, margins)
    return chosen, margins


def decide(evidence: Array, inside: Array, rounds: int = 3) -> tuple[Array, Array]:
    """Labels and margins. Evidence is capped, in place, so that a clear majority can outvote one pixel."""
    evidence -= evidence.max(axis=0)
    np.maximum(evidence, np.float32(-EVIDENCE_CAP), out=evidence)
    labels, margins = vote(evidence, inside, 0, 0)
    for _ in range(rounds):
        labels, margins = vote(evidence, labels, 2, NEIGHBOUR_WEIGHT)
    return labels, margins


def without_streaks(labels: Array, is_solid: Array, radius: int) -> Array:
    """Pixels of the solid classes go to the majority around them. Thin classes stay as they are."""
    takes_part = np.append(False, is_solid)[labels]
    no_evidence = np.zeros((len(is_solid), *labels.shape), np.float32)
    return np.where(takes_part, vote(no_evidence, labels * takes_part, radius, 1)[0], labels)


@kernel
def _unmix(points: Array, labels: Array, count: int, chosen: Array) -> None:
    height, width, depth = points.shape
    # 1 on a border, 2 inside a class. Inner pixels are the better sample of a pure material.
    depth_in = np.full((height, width), 2, np.uint8)
    for y in range(height):
        for x in range(width):
            for v, u in ((min(y + 1, height - 1), x), (y, min(x + 1, width - 1))):
                if labels[v, u] != labels[y, x] and labels[v, u] and labels[y, x]:
                    depth_in[y, x] = depth_in[v, u] = 1
    sums, weights, votes = np.empty((count + 1, depth)), np.empty(count + 1), np.empty(count + 1)
    for y in range(height):
        for x in range(width):
            if depth_in[y, x] == 2:
                continue
            sums[:], weights[:], votes[:] = 0, 0, 0
            for v in range(max(y - REACH, 0), min(y + REACH + 1, height)):
                for u in range(max(x - REACH, 0), min(x + REACH + 1, width)):
                    weight = 1.0 if depth_in[v, u] == 2 else 0.05
                    weights[labels[v, u]] += weight
                    votes[labels[v, u]] += abs(v - y) <= 1 and abs(u - x) <= 1
                    for d in range(depth):
                        sums[labels[v, u], d] += weight * points[v, u, d]
            least = np.inf
            for label in range(1, count + 1):
                if votes[label]:
                    cost = -NEIGHBOUR_PULL * votes[label]
                    for d in range(depth):
                        cost += (points[y, x, d] - sums[label, d] / weights[label]) ** 2
                    if cost < least:
                        least, chosen[y, x] = cost, label


def unmix_borders(points: Array, labels: Array) -> Array:
    """Give each border pixel to the material that covers more of it.

    `points` are H × W × D and linear in light, so a mixed pixel lies between the materials beside it.
    """
    chosen = labels.copy()
    _unmix(np.ascontiguousarray(points, np.float32), labels, int(labels.max()), chosen)
    return chosen
