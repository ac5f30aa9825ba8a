"""Find how the frames of a stack moved against each other, while the light moved too.

Frames under neighbouring lights are matched tile by tile, and one least-squares fit joins the pairs.
A pose is a shift right, a shift down and a clockwise turn, all in pixels: the turn as the distance that it
moves a point at `reach_of` from the frame's centre.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map
from rtilab.stack.glimpse import Glimpses, Tiles
from rtilab.stack.lights import spread_order
from rtilab.stack.shifts import TILE, spectra_of, tile_shifts

NEIGHBOURS = 4
LEAST_CLARITY = 0.05
AGREEING_PX = 1.5
STILL_PX = 0.15
"""Over the clarity of the matches: what shadows and highlights can feign, besides following the light."""

Pair = tuple[int, int]


class Link(NamedTuple):
    """The pose of one frame from another."""

    pose: Array
    precision: Array
    clarity: float
    factor: int
    """Of the tiles that it was measured on."""


class Motion(NamedTuple):
    poses: Array
    """N × 3, from the first frame. Exactly 0 for those that did not move."""
    strays: list[int]
    """Frames that match nothing of the rest, in a stack whose others all match clearly."""
    is_rough: bool
    """Whether the frames moved so far that it pays to measure again once that is undone."""


def reach_of(shape: tuple[int, int]) -> float:
    return float(np.hypot(*shape) / 3)


def neighbour_pairs(places: Array) -> list[Pair]:
    """Each frame with those lit most like it, and as many more pairs as join them all."""
    squares = (places**2).sum(1)
    gaps = (squares[:, None] + squares - 2 * places @ places.T).round(6)
    np.fill_diagonal(gaps, np.inf)
    nearest = np.argsort(gaps, axis=1, kind="stable")[:, : min(NEIGHBOURS, len(places) - 1)]
    pairs = [(one, int(other)) for one, row in enumerate(nearest) for other in row]
    joined, gap, partner = np.arange(len(places)) == 0, gaps[0].copy(), np.zeros(len(places), int)
    while not joined.all():
        new = int(np.where(joined, np.inf, gap).argmin())
        pairs.append((int(partner[new]), new))
        joined[new] = True
        partner[gaps[new] < gap], gap = new, np.minimum(gap, gaps[new])
    return sorted({(min(pair), max(pair)) for pair in pairs})


def _link(shifts: Array, clarity: Array, places: Array, factor: int, tile_side: float) -> Link | None:
    """The one shift and turn that most of the tiles agree on, if there is one."""
    if (is_clear := clarity > LEAST_CLARITY).sum() < 4:
        return None
    shifts, places, clarity = shifts[is_clear], places[is_clear], clarity[is_clear]
    trust, far = np.minimum(clarity - LEAST_CLARITY, 0.4), np.roll(np.arange(len(shifts)), len(shifts) // 2)
    # Start from the best of the poses that each tile suggests, alone or with a tile far from it.
    turns = np.r_[0 * trust, ((shifts - shifts[far]) / (places - places[far])).imag][:, None]
    misses = abs(shifts - np.tile(shifts, 2)[:, None] - 1j * turns * (places - np.tile(places, 2)[:, None]))
    misses, spread = misses[(trust / (1 + misses**2)).sum(1).argmax()], 0.5
    terms = np.column_stack([1 + 0 * places, 1j + 0 * places, 1j * places])
    for _ in range(4):
        weights = trust / (1 + (misses / spread) ** 2) ** 2
        weighted = terms.conj().T * weights
        precision = (weighted @ terms).real + 1e-9 * np.eye(3)
        pose = np.linalg.solve(precision, (weighted @ shifts).real)
        agrees = (misses := abs(shifts - terms @ pose)) < AGREEING_PX
        if agrees.sum() < 4:
            return None
        spread = max(3 * float(np.median(misses[agrees])), 0.1)
    if trust[agrees].sum() < max(0.6 * trust.sum(), 0.3):
        return None
    # One highlight or shadow that moves is seen by several tiles, but only by those that overlap.
    if places[agrees].std() < tile_side / 2:
        return None
    variance = (np.average(misses**2, weights=weights) + 0.03**2) * factor**2
    usual = float(np.average(clarity, weights=weights))
    return Link(pose * factor, precision / weights.max() / variance, usual, factor)


def _links(tiles: Tiles, pairs: list[Pair], reach: float) -> dict[Pair, Link]:
    spectra = cache(lambda index: spectra_of(tiles.of(index)))

    def link(pair: Pair) -> Link | None:
        shifts, clarity = tile_shifts(*map(spectra, pair))
        # What two tiles share lay half the shift back from their middle.
        places = (tiles.places - tiles.factor * shifts / 2) / reach
        return _link(shifts, clarity, places, tiles.factor, TILE * tiles.factor / reach)

    # In a soft picture the finest tiles hold only noise, which a few pairs show.
    if len(pairs) > 16 and not any(map(link, pairs[:: len(pairs) // 4])):
        return {}
    return {pair: found for pair, found in zip(pairs, thread_map(link, pairs), strict=True) if found}


def _confirmed(links: dict[Pair, Link]) -> dict[Pair, Link]:
    """Those between frames that are in a triangle of links which closes, as true motion does."""
    later = defaultdict(list)
    for one, other in links:
        later[one].append(other)
    sure: set[int] = set()
    for (first, second), link in links.items():
        for third in set(later[first]) & set(later[second]):
            direct, onward = links[first, third], links[second, third]
            slack = 0.7 * max(link.factor, direct.factor, onward.factor) + 0.05 * np.linalg.norm(direct.pose)
            if np.linalg.norm(link.pose + onward.pose - direct.pose) < slack:
                sure |= {first, second, third}
    return {pair: link for pair, link in links.items() if sure.issuperset(pair)}


def _joined(links: dict[Pair, Link], order: Array) -> Array:
    """The poses that fit the links best. A frame with none stays with those shot before and after it."""
    count = len(order)
    (first, second), steps = np.array(list(links)).T, np.diff(np.eye(count)[order], axis=0)
    measured = np.array([link.pose for link in links.values()])
    precisions = np.array([np.diag(link.precision) for link in links.values()])
    scales = np.array([link.factor for link in links.values()])
    differences = np.eye(count, dtype=np.float32)[second] - np.eye(count, dtype=np.float32)[first]
    prior, poses, trust = 1e-4 * (steps.T @ steps + 1), np.zeros((count, 3)), np.ones(len(links))
    for _ in range(4):
        for axis in range(3):
            weighted = differences.T * (precisions[:, axis] * trust)
            poses[:, axis] = np.linalg.solve(weighted @ differences + prior, weighted @ measured[:, axis])
        trust = 1 / (1 + ((poses[second] - poses[first] - measured) ** 2).sum(1) / (0.5 * scales) ** 2)
    return poses


def _as_jolts(poses: Array, sideways: Array, order: Array) -> Iterator[tuple[Array, Array]]:
    """Poses that hold still between no jolts, then one, two and so on, if shot in `order`; with their misses.

    Relief seems to shift in step with the light's `sideways` direction, so that much is not motion.
    """
    starts, moments = [0], np.argsort(order)
    while len(starts) <= min(1 + len(poses) // 5, 12):
        runs = np.eye(len(starts))[np.searchsorted(sorted(starts), moments, "right") - 1]
        terms = np.column_stack([runs, sideways])
        fit = np.linalg.solve(terms.T @ terms + np.diag([0] * len(starts) + [0.02] * 2), terms.T @ poses)
        misses = poses - terms @ fit
        yield (runs - runs[0]) @ fit[:-2], np.linalg.norm(misses, axis=1)
        jumps = np.r_[-1, np.linalg.norm(np.diff(misses[order], axis=0), axis=1)]
        jumps[starts] = -1
        starts.append(int(jumps.argmax()))


def connected_groups(pairs: Iterable[Pair], count: int) -> Array:
    """A label for each of `count` frames, shared by those that a chain of pairs joins."""
    groups = np.arange(count)
    for one, other in pairs:
        groups[groups == groups[other]] = groups[one]
    return groups


def _strays(links: dict[Pair, Link], related: set[Pair], pairs: list[Pair], count: int) -> list[int]:
    groups = connected_groups(related, count)
    within = [links.get(pair) for pair in pairs if groups[pair[0]] == groups[pair[1]]]
    is_clear = np.quantile([link.clarity if link else 0 for link in within], 0.05) > 0.25
    return np.flatnonzero((groups != np.bincount(groups).argmax()) & is_clear).tolist()


def _doubts(links: dict[Pair, Link], poses: Array) -> Array:
    """In pixels: how far off each frame may seem if still, by how clear and consistent its links are."""
    vague = [STILL_PX * link.factor / link.clarity for link in links.values()]
    scatter = [3 * np.trace(np.linalg.inv(link.precision)) ** 0.5 for link in links.values()]
    misses = [
        3 * np.linalg.norm(poses[other] - poses[one] - link.pose) for (one, other), link in links.items()
    ]
    ends, each = np.array(list(links)), np.maximum(vague, scatter)
    own = [each[(ends == frame).any(1)] for frame in range(len(poses))]
    floor = max(np.median(vague), np.hypot(np.median(scatter), np.quantile(misses, 0.75)))
    return np.array([max(np.median(doubts), floor) if len(doubts) else np.inf for doubts in own])


def poses_between(glimpses: Glimpses, one: int, other: int) -> Iterator[Array]:
    """The pose of frame `other` from frame `one`, by each size of tile that finds one, the finest first."""
    for tiles in glimpses.from_fine_to_coarse():
        yield from (link.pose for link in _links(tiles, [(one, other)], reach_of(glimpses.shape)).values())


def find_motion(glimpses: Glimpses, lights: Array) -> Motion:
    """`lights` are N × 3 directions, or stand in for them, in the order of the list."""
    pairs, links = neighbour_pairs(lights), dict[Pair, Link]()
    seen_px, related = 0.0, set[Pair]()
    for tiles in glimpses.from_fine_to_coarse():
        # Coarser tiles are asked about the pairs still open, and believed only past finer ones' range.
        found = _links(tiles, [pair for pair in pairs if pair not in links], reach_of(glimpses.shape))
        links |= {pair: link for pair, link in found.items() if abs(link.pose).max() >= seen_px}
        related |= found.keys()
        seen_px = seen_px or 6 * tiles.factor * (len(links) > len(pairs) / 2)
    links = _confirmed(links)
    if len(links) < len(pairs) / 2:
        return Motion(np.zeros((len(lights), 3)), [], False)
    # Frames are shot as listed, or in the order that a capture takes by default. The fewest jolts win.
    orders = np.arange(len(lights)), np.array(spread_order(lights))
    joined = [_joined(links, order) for order in orders]
    poses, strays = joined[0], _strays(links, related, pairs, len(lights))
    doubts = _doubts(links, poses)
    fits = chain.from_iterable(zip(*map(_as_jolts, joined, [lights[:, :2]] * 2, orders), strict=True))
    held = next((each for each, misses in fits if (misses < doubts).all()), None)
    poses, least = (poses - poses[0], 0.1 * glimpses.tile_factor) if held is None else (held, doubts.min())
    poses[np.linalg.norm(poses, axis=1) < least] = 0
    return Motion(poses, strays, bool(abs(poses).max() > 15 * glimpses.tile_factor))
