"""Find the exposure brackets in a folder that another program shot."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.threads import thread_map
from rtilab.stack.encoding import Encoding
from rtilab.stack.images import inspect_image, read_reduced
from rtilab.stack.merging import FADE_TO, merged
from rtilab.stack.stack import Stack

MOST_EXPOSURES = 9
SAMPLE_SIDE = 400
DARKEST = 0.005
# In stops. Cameras bracket by a third or more; under one light, the ratio is the same all over the picture.
LEAST_STEP, MOST_SCATTER = 0.25, 0.35


def _sample(path: Path, encoding: Encoding) -> Array:
    stored = read_reduced(path, SAMPLE_SIDE)
    step = max(1, max(stored.shape) // SAMPLE_SIDE)
    return encoding.to_linear(np.atleast_3d(stored[::step, ::step]).max(axis=2))


def _stops_between(darker: Array, brighter: Array) -> float | None:
    """None unless the two are one picture at different exposures."""
    if darker.shape != brighter.shape:
        return None
    is_sound = (darker > DARKEST) & (brighter > DARKEST) & (np.maximum(darker, brighter) < FADE_TO)
    if is_sound.mean() < 0.005:
        return None
    # The bright end is where the merge joins them, and has the least noise.
    is_sound &= brighter >= np.median(brighter[is_sound])
    low, middle, high = np.quantile(np.log2(brighter[is_sound] / darker[is_sound]), [0.1, 0.5, 0.9])
    return float(middle) if middle > LEAST_STEP and high - low < MOST_SCATTER * middle else None


def exposures_of(run: Sequence[Path], encoding: Encoding) -> dict[Path, float] | None:
    """How much light each file took in, rising from 1. None if they are not a bracket of one light."""
    try:
        samples = sorted(((path, _sample(path, encoding)) for path in run), key=lambda each: each[1].mean())
    except RtilabError:
        return None
    exposures = {samples[0][0]: 1.0}
    for (shorter, darker), (longer, brighter) in pairwise(samples):
        if (stops := _stops_between(darker, brighter)) is None:
            return None
        exposures[longer] = exposures[shorter] * 2**stops
    return exposures


def _middle(exposures: dict[Path, float]) -> Path:
    return list(exposures)[len(exposures) // 2]


def _runs(images: Sequence[Path], lights: int) -> list[Sequence[Path]]:
    size, rest = divmod(len(images), lights)
    fits = not rest and 2 <= size <= MOST_EXPOSURES
    return [images[start : start + size] for start in range(0, len(images), size)] if fits else []


def bracket_runs(images: Sequence[Path], lights: int) -> list[Path] | None:
    """The middle exposure of each light, if `images`, in shooting order, are that many brackets."""
    if not (runs := _runs(images, lights)):
        return None
    encoding = inspect_image(images[0]).encoding
    found = thread_map(lambda run: exposures_of(run, encoding), runs)
    return [_middle(exposures) for exposures in found if exposures] if all(found) else None


def _unlisted_runs(stack: Stack) -> list[Sequence[Path]]:
    """Where the list names one file of each bracket, and the others lie beside it."""
    from rtilab.stack.matching import images_in
    from rtilab.stack.ordering import natural_order

    first, listed = stack.frames[0], set(stack.frames)
    images = [path for path in images_in(first.parent) if path.suffix == first.suffix]
    runs = _runs(natural_order(images), len(stack)) if len(images) >= 2 * len(stack) else []
    return runs if all(len(listed.intersection(run)) == 1 for run in runs) else []


def merge_brackets(stack: Stack) -> Stack:
    """One merged frame for each light that was shot at several exposures. Other stacks are unchanged."""
    if stack.arrays or stack.info.dtype.kind == "f":
        return stack
    by_light: dict[tuple[float, ...], list[Path]] = defaultdict(list)
    for path, direction in zip(stack.frames, stack.lights.directions.round(3), strict=True):
        by_light[tuple(direction)].append(path)
    repeated: list[Sequence[Path]] = [run for run in by_light.values() if 2 <= len(run) <= MOST_EXPOSURES]
    runs, brackets = repeated or _unlisted_runs(stack), {}
    for exposures in filter(None, thread_map(lambda run: exposures_of(run, stack.info.encoding), runs)):
        base = _middle(exposures) if repeated else next(path for path in exposures if path in stack.frames)
        brackets[base] = {path: light / exposures[base] for path, light in exposures.items() if path != base}
    if not brackets:
        return stack
    others = {path for each in brackets.values() for path in each}
    return merged(stack.pick([i for i, path in enumerate(stack.frames) if path not in others]), brackets)
