"""Check a stack against its own pixels. What can be repaired is, with a note; the rest is refused."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rtilab.core.errors import RtilabError, some
from rtilab.core.threads import serial_blas
from rtilab.stack.alignment import Alignment, as_matrix
from rtilab.stack.bad_frames import FEWEST_FRAMES, copied_frames, dead_frames
from rtilab.stack.frame import Frame
from rtilab.stack.glimpse import Glimpses
from rtilab.stack.light_fit import Relief
from rtilab.stack.motion import find_motion
from rtilab.stack.pixels import load_kernels
from rtilab.stack.reading import read_frames
from rtilab.stack.stack import Stack
from rtilab.stack.values import with_true_values

Read = Callable[[Stack], Glimpses]


def glimpses_of(stack: Stack) -> Glimpses:
    """Decode the frames for the checks alone."""
    glimpses = Glimpses(stack.info, len(stack))

    def take(index: int, frame: Frame) -> bool:
        glimpses.take(index, frame)
        return False

    read_frames(stack, take, load_kernels, grey=True)
    return glimpses


def checked(stack: Stack, read: Read = glimpses_of, *, needs_directions: bool = True) -> Stack:
    """The stack with its repairs. The last call of `read` is for exactly the pixels that it gives.

    A sound stack is read once. Lights that do not fit are refused, or else become unknown.
    """
    if needs_directions:
        stack.check_directions()
    glimpses = read(given := stack)
    # Under one lamp, as in a polarimeter, frames may rightly be dark or alike.
    if stack.is_checked or stack.lights.are_one:
        return stack
    with serial_blas:
        if (fixed := with_true_values(stack, glimpses)) is not stack:
            glimpses = read(stack := fixed)
        if len(stack) < FEWEST_FRAMES:
            return replace(stack, is_checked=True)
        as_read = stack
        if not stack.choices.keep_frames:
            stack, glimpses = _without_bad_frames(stack, glimpses)
        relief = Relief(glimpses)
        for _ in range(0 if stack.choices.no_align else 3):
            moved, is_rough = _aligned(stack, glimpses, relief)
            if moved is not stack:
                relief = Relief(glimpses := read(as_read := (stack := moved)))
            if not is_rough:
                break
        stack = _with_fitting_lights(stack, relief, needs_directions)
    for step in stack.steps:
        if isinstance(step, Alignment) and step not in given.steps:
            stack = stack.noting(
                f"{len(step.matrices)} frames had moved, by up to {step.farthest(glimpses.shape):.1f} "
                "pixels, and were aligned (`no_align` leaves them)"
            )
    if stack.frames != as_read.frames:
        read(stack)
    return replace(stack, is_checked=True)


def _without_bad_frames(stack: Stack, glimpses: Glimpses) -> tuple[Stack, Glimpses]:
    pictures = glimpses.stacked("thumbnail").reshape(len(stack), -1)
    pictures = pictures[:, :: 1 + pictures.size // 1_000_000]
    dead = dead_frames(pictures / stack.flat_field.gains[:, None].astype(np.float32), stack.lights)
    lit = [index for index in range(len(stack)) if index not in dead]
    causes = dict.fromkeys(dead, "dark: its lamp did not fire")
    if len(lit) >= FEWEST_FRAMES:
        for copy, original in copied_frames(pictures[lit], stack.lights.pick(lit)).items():
            causes[lit[copy]] = f"the same picture as {stack.frames[lit[original]].name}"
    return stack.without(causes), glimpses.keep([index for index in lit if index not in causes])


def _aligned(stack: Stack, glimpses: Glimpses, relief: Relief) -> tuple[Stack, bool]:
    """And whether to measure again."""
    if len(stack) < FEWEST_FRAMES or not relief.is_seen:
        return stack, False
    # Under a shuffled list, the frames of neighbouring lights would have nothing in common.
    is_paired = stack.lights.are_known and not relief.is_shuffled(stack.lights.directions)
    motion = find_motion(glimpses, stack.lights.directions if is_paired else relief.own_lights)
    levels = glimpses.stacked("thumbnail").mean((1, 2))
    # Glare or darkness can hide all that a frame shares with the others.
    strays = [stack.frames[i].name for i in motion.strays if 0.5 < levels[i] / np.median(levels) < 2]
    if strays and not stack.choices.keep_frames:
        raise RtilabError(
            f"{stack.path}: {some(strays)} cannot be aligned with the other frames: the camera or the object "
            "moved too far, or it is another object (`skip` leaves frames out; `no_align` takes them)"
        )
    if np.linalg.norm(motion.poses, axis=1).max() <= stack.choices.tolerated_px:
        return stack, False
    steps = [step for step in stack.steps if not isinstance(step, Alignment)]
    matrices = {
        path: each
        for step in stack.steps
        if isinstance(step, Alignment)
        for path, each in step.matrices.items()
    }
    for path, pose in zip(stack.frames, motion.poses, strict=True):
        if pose.any():
            matrices[path] = matrices.get(path, np.eye(3)) @ as_matrix(pose, glimpses.shape)
    return replace(stack, steps=(*steps, Alignment(matrices))), motion.is_rough


def _with_fitting_lights(stack: Stack, relief: Relief, needs_directions: bool) -> Stack:
    if stack.choices.trust_lights or not stack.lights.are_known or len(stack) < FEWEST_FRAMES:
        return stack
    cause, misplaced = relief.misfit(stack.lights.directions)
    if not cause:
        return stack.without(dict.fromkeys(misplaced, "lit from elsewhere than the list says"))
    problem = f"the lights ({stack.lights.source}) do not fit the pictures: {cause}"
    if needs_directions:
        raise RtilabError(f"{stack.path}: {problem}. Correct them, or `trust_lights` uses them as they are")
    lights = stack.lights.without_directions()
    return replace(stack, lights=lights).noting(f"{problem}; their directions were not used")
