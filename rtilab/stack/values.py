"""Stored values that do not mean what their type says: 12 bits in 16, floats to 255, sRGB with no tag."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.encoding import SRGB, full_scale
from rtilab.stack.frame import Frame
from rtilab.stack.glimpse import Glimpses
from rtilab.stack.stack import Stack

SRGB_POWER = 2.1
"""The power that best stands for sRGB's curve in the middle tones."""


@dataclass(frozen=True)
class Rescaling:
    """The correction that takes `white` to full scale."""

    white: float
    name = "range of values"
    needs_colour = False

    def apply(self, frame: Frame, path: Path) -> Frame:
        values = frame.values * np.float32(full_scale(frame.values.dtype) / self.white)
        if frame.values.dtype.kind == "u":
            values = np.minimum(values + np.float32(0.5), 65535).astype(frame.values.dtype)
        return replace(frame, values=values)


def _white(points: Array, peak: float) -> float | None:
    if points.dtype.kind == "f":
        # Highlights may pass 1 by far, but not the bulk of a picture.
        is_wider = peak > 16 and np.quantile(points.max(0), 0.9) > 8
        return next((top for top in (255, 4095, 65535) if peak <= 1.02 * top), peak) if is_wider else None
    # Other depths are told from an underexposed picture only by where they clip.
    return peak if peak in (255, 1023, 16383) else 4095 if 1023 < peak <= 4095 else None


def _matte_misfit(values: Array, terms: Array, power: float) -> Array:
    """For each of N × P pixels, the usual miss of a matte surface's law, if light is `values ** power`."""
    light, weights = values**power, np.ones(values.shape)
    for _ in range(4):
        sums = (weights.T @ (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)).reshape(
            -1, *[terms.shape[1]] * 2
        )
        fit = np.linalg.solve(sums + 1e-6 * np.eye(terms.shape[1]), ((weights * light).T @ terms)[..., None])
        misses = ((terms @ fit[..., 0].T).clip(1e-9) ** (1 / power) - values) / values.mean(0)
        usual = np.median(abs(misses), axis=0) + 0.003
        weights = 1 / (1 + (misses / (2 * usual)) ** 2) ** 2
    return np.asarray(usual)


def _is_gamma_encoded(stack: Stack, glimpses: Glimpses) -> bool:
    """Whether much of the picture is plainly matte once decoded, and is not as stored."""
    if len(stack) < 8 or not stack.lights.are_known:
        return False
    pictures = glimpses.stacked("thumbnail").reshape(len(stack), -1)
    values = pictures[:, pictures.mean(0) > 0.3 * pictures.mean()].astype(float).clip(1e-6)
    if not (values := values[:, :: 1 + values.size // 30_000]).size:
        return False
    lights = stack.lights.directions * stack.flat_field.gains[:, None]
    decoded, as_stored = (_matte_misfit(values, lights, power) for power in (SRGB_POWER, 1))
    if (is_better := decoded < 0.5 * as_stored).mean() < 0.25:
        return False
    # The room's light flattens the shading much as a gamma does.
    in_room = _matte_misfit(values[:, is_better], np.c_[lights, np.ones(len(lights))], 1)
    return bool(np.median(decoded[is_better] / in_room) < 1.05)


def with_true_values(stack: Stack, glimpses: Glimpses) -> Stack:
    """The same stack, if its values mean what they were taken to."""
    # Another step has already taken the values at their word.
    if stack.info.dtype == np.uint8 or stack.steps:
        return stack
    points, steps, notes = glimpses.stacked("points"), stack.steps, stack.notes
    if white := _white(points, max(glimpse.peak for glimpse in glimpses.values())):
        steps, notes = (
            (Rescaling(white),),
            (*notes, f"the values seem to run from 0 to {white:g}, taken as white"),
        )
    info = stack.info
    if info.encoding.is_assumed:
        step = 1 if white == 255 else 257
        is_from_8_bits = len(np.unique(points[0])) > 32 and not (points % step).any()
        if is_from_8_bits or _is_gamma_encoded(stack, glimpses):
            sign = "were widened from 8 bits" if is_from_8_bits else "follow the light only once decoded"
            notes += (
                f"the frames have no profile, but {sign}, so they were read as sRGB (`encoding` overrides)",
            )
            info = replace(
                info, encoding=replace(info.encoding, name=SRGB.name, curve=SRGB.curve, is_assumed=False)
            )
    return stack if notes == stack.notes else replace(stack, info=info, steps=steps, notes=notes)
