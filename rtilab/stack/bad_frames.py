"""Frames that do not show their light: the flash did not fire, or the file is a copy of another."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.lights import Lights

FEWEST_FRAMES = 4
DEAD_SHARE, DIM_SHARE = 0.03, 0.25
"""Of the light in the dimmest frames near it: without a look at the picture, and if that shows no lamp."""


def _nearest(lights: Lights, count: int) -> Array:
    closeness = lights.directions @ lights.directions.T
    np.fill_diagonal(closeness, -2)
    return np.argsort(-closeness, axis=1, kind="stable")[:, : min(count, len(lights) - 1)]


def dead_frames(pictures: Array, lights: Lights) -> list[int]:
    """From N × P calibrated light. Raking light is rightly dim, and the room's light may still show."""
    levels = np.quantile(pictures, 0.99, axis=1)
    if not lights.are_known:
        return np.flatnonzero(levels < DEAD_SHARE / 3 * np.quantile(levels, 0.25)).tolist()
    # As if each lamp stood overhead, by a law steep enough for rough metal.
    levels /= lights.directions[:, 2].clip(0.03) ** 1.5
    near = np.sort(levels[_nearest(lights, 6)], axis=1)
    # Two of the neighbours may be dead themselves, and the brightest may hold a glare.
    usual = np.minimum(near[:, min(2, near.shape[1] - 2)], np.median(levels))
    is_dead = levels < DEAD_SHARE * usual
    for index in np.flatnonzero(~is_dead & (levels < DIM_SHARE * usual)):
        # Light only adds, so a frame of the room's light alone lies under every other, even in its shadows.
        floor = np.sort(np.delete(pictures, index, axis=0), axis=0)[0]
        is_dead[index] = pictures[index].mean() < 1.3 * floor.mean() and (
            pictures[index].mean() < 0.5 * np.quantile(pictures.mean(1), 0.25)
        )
    return np.flatnonzero(is_dead).tolist()


def copied_frames(pictures: Array, lights: Lights) -> dict[int, int]:
    """For each frame that repeats another, from N × P light, which one. The one that fits its light stays."""
    levels = np.log(pictures.clip(0) + 0.02 * pictures.mean() + 1e-9, dtype=float)
    has_detail = levels.std(1) > 0.1
    levels -= levels.mean(0)
    squares = (levels**2).sum(1)
    gaps = np.sqrt((squares[:, None] + squares - 2 * levels @ levels.T).clip(0))
    np.fill_diagonal(gaps, np.inf)
    # A copy may have been saved again, or the same lamp fired twice. A repeated light does no harm.
    is_other_light = lights.directions @ lights.directions.T < np.cos(np.radians(5))
    usual = np.quantile(gaps.min(1), 0.6)
    is_copy = has_detail & (gaps < (0.12 * is_other_light if lights.are_known else 0.001) * usual)
    if is_copy.any(1).mean() > 0.5:
        return {}
    near = _nearest(lights, 4)
    copies: dict[int, int] = {}
    for first, second in np.argwhere(np.triu(is_copy)).tolist():
        if first not in copies and second not in copies:
            one, other = (
                _distance_to_neighbours(gaps[first], near[each], (first, second)) for each in (first, second)
            )
            copies |= {first: second} if is_other_light[first, second] and other < one else {second: first}
    return copies


def _distance_to_neighbours(gaps: Array, neighbours: Array, twins: tuple[int, int]) -> float:
    """How unlike a picture is to the frames round some light."""
    return float(np.mean([gaps[each] for each in neighbours if each not in twins][:3]))
