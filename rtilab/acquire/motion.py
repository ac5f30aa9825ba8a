"""Tell whether the object has moved since the earlier frames, although the light differs in each."""

import math
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy import fft

from rtilab.acquire.look import Look
from rtilab.core.arrays import Array

# What is left to the stack's alignment: a share of the frame's width, and degrees.
MOST_SHIFT, MOST_TURN = 0.04, 2.0
# In pixels of the reduced picture. Good hand-held stacks wobble by half of this.
SMALLEST_SHIFT = 4
PEAK_RADIUS = 3
# A frame vouches for the pose if it fits the earlier ones this much better than it does upside down,
# and by this share of the usual margin.
CLEAR_FIT, SHARE_OF_USUAL_FIT = 1.8, 0.35
# One poor fit is usual under a light unlike the earlier ones. After more, only a test shot can vouch.
UNSURE_TO_TEST = 2


class Motion(NamedTuple):
    shift: float
    """As a share of the frame's width."""
    turn: float = 0

    @property
    def can_be_undone(self) -> bool:
        return self.shift <= MOST_SHIFT and self.turn <= MOST_TURN

    def __str__(self) -> str:
        turned = f" and {self.turn:.1f}°" if self.turn > 0.2 else ""
        return f"the object or the camera moved, by {self.shift:.1%} of the frame's width{turned}"


def edge_spectrum(picture: Array) -> Array:
    """Of the edges' orientations. Doubling the angle ignores which side of an edge is the lit one."""
    level = np.log(np.maximum(picture, 0) + np.float32(0.05 * abs(picture.mean()) + 1e-5))
    slope = (level[1:-1, 2:] - level[1:-1, :-2]) + np.complex64(1j) * (level[2:, 1:-1] - level[:-2, 1:-1])
    strength = slope.real**2 + slope.imag**2
    edges = slope * slope / (strength + strength.mean() + np.float32(1e-9))
    spectrum = fft.fft2(edges - edges.mean(), [fft.next_fast_len(side) for side in edges.shape])
    # Whitening keeps broad shadows from outweighing the fine detail that stays put.
    return np.asarray(spectrum / np.sqrt(abs(spectrum) + np.float32(1e-9)))


class Pose(NamedTuple):
    """How one frame lies against the earlier ones."""

    edges: Array
    """Its spectrum, with any shift undone."""
    motion: Motion | None = None
    """None unless a shift is beyond doubt."""
    fit: float = math.inf


class Stillness:
    """Where the edges were in the frames so far."""

    def __init__(self) -> None:
        self._total: Array | None = None
        self._fits: list[float] = []
        self._found: tuple[int, int] | None = None
        self.unsure: dict[int, Pose] = {}
        """The latest frames, from one that fitted the earlier ones poorly: the object may have turned."""

    def add(self, index: int, pose: Pose) -> None:
        is_open_question = len(self.unsure.keys() - {index}) >= UNSURE_TO_TEST
        self.unsure[index] = pose
        if not is_open_question and pose.fit > max(
            CLEAR_FIT, SHARE_OF_USUAL_FIT * median(self._fits[1:] or [0])
        ):
            self.vouch()

    def vouch(self) -> None:
        """The unsure frames lie as the earlier ones do."""
        for pose in self.unsure.values():
            self._total = pose.edges if self._total is None else self._total + pose.edges
            self._fits.append(pose.fit)
        self.unsure = {}

    def pose(self, edges: Array) -> Pose:
        if self._total is None or self._total.shape != edges.shape:
            return Pose(edges)
        upside_down = np.roll(edges[::-1, ::-1], 1, (0, 1))
        match, chance = (fft.ifft2(each * self._total.conj()).real for each in (edges, upside_down))
        fit = float(match.max() / (chance.max() + 1e-12))
        if not (shift := self._shift(match)):
            return Pose(edges, None, fit)
        (height, width), (right, down) = edges.shape, shift
        ramp = np.exp(2j * np.pi * (fft.fftfreq(height)[:, None] * down + fft.fftfreq(width) * right))
        return Pose(edges * ramp.astype(edges.dtype), Motion(math.hypot(*shift) / width), fit)

    def _shift(self, match: Array) -> tuple[int, int] | None:
        (height, width), (y, x) = match.shape, np.unravel_index(match.argmax(), match.shape)
        shift = int((x + width // 2) % width - width // 2), int((y + height // 2) % height - height // 2)
        if max(map(abs, shift)) < SMALLEST_SHIFT:
            return None
        best, around = match[y, x], np.arange(-PEAK_RADIUS, PEAK_RADIUS + 1)
        match[np.ix_((y + around) % height, (x + around) % width)] = 0
        # Shadows and weaves give rival matches, the more so the fewer lights have been averaged.
        if best > (1.5 + 1.5 / len(self._fits) ** 2) * match.max() > 0:
            self._found = shift
        return shift if self._found and np.allclose(shift, self._found, atol=1) else None


def motion_between(before: Look, after: Look) -> Motion | None:
    """What makes two shots under one light agree. None if no small shift and turn does."""
    if after.matches(before):
        return Motion(0)
    if after.thumbnail.shape != before.thumbnail.shape:
        return None
    import cv2

    (height, width), warp = before.thumbnail.shape, np.eye(2, 3, dtype=np.float32)
    pictures = [np.sqrt(look.thumbnail.clip(0)) for look in (before, after)]
    try:
        for blur in (15, 3):
            stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-5
            cv2.findTransformECC(*pictures, warp, cv2.MOTION_EUCLIDEAN, stop, None, blur)  # type: ignore[call-overload]
    except cv2.error:
        return None
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    # The border that the shift uncovers keeps the earlier picture.
    undone = cv2.warpAffine(
        after.thumbnail, warp, (width, height), before.thumbnail.copy(), flags, cv2.BORDER_TRANSPARENT
    )
    # Resampling changes the finest detail.
    earlier, later = (cv2.GaussianBlur(each, (0, 0), 1.5) for each in (before.thumbnail, undone))
    if not replace(after, thumbnail=later, level=float(later.mean())).matches(
        replace(before, thumbnail=earlier)
    ):
        return None
    centre = np.array([width / 2, height / 2])
    shift = np.linalg.norm(warp @ [*centre, 1] - centre) / width
    return Motion(float(shift), abs(math.degrees(math.asin(warp[1, 0]))))
