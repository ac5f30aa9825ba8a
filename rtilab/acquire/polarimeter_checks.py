"""Judge a polarimeter's frames against the others at their wavelength, while they are being shot."""

from collections.abc import Mapping, Sequence

import numpy as np

from rtilab.acquire.look import Look
from rtilab.core.arrays import Array
from rtilab.polarimetry.agreement import BRIGHT, odd_one_out, patches
from rtilab.polarimetry.instrument import MOUNTS, Polarimeter
from rtilab.stack.frame import CLIPPED_LEVEL
from rtilab.stack.manifest import Shot

# Fully polarised light swings by more than this within any four frames.
DEPOLARISED_SWING, LEAST_LIT_FRAMES = 2, 4


def polarimeter_faults(
    instrument: Polarimeter, shots: Sequence[Shot], looks: Mapping[int, Look], dark: Look | None, light: int
) -> dict[int, str]:
    """What is wrong with which frames of one light. `looks` are by index, in shooting order.

    A mirror or air rightly gives a black frame at a few angles, so one alone proves nothing.
    """
    own = {index: look for index, look in looks.items() if shots[index].light == light}
    black = [index for index, look in own.items() if look.is_blank or (dark and look.matches(dark))]
    if len(own) > 1 and black[-2:] == list(own)[-2:]:
        return dict.fromkeys(black[-2:], "two frames in a row are black: check the LED and the lens cap")
    if len(own) - len(black) < LEAST_LIT_FRAMES:
        return {}
    levels = _unclipped_levels(list(own.values()), dark)
    lit = levels[[index not in black for index in own]]
    if black and (DEPOLARISED_SWING * lit.min(0) > lit.max(0)).any():
        return dict.fromkeys(black, "the frame is black, but the object depolarises light: check the LED")
    if instrument.calibration is None:
        return {}
    angles = np.array([[(shots[index].angles or {})[mount] for mount in MOUNTS] for index in own])
    odd = odd_one_out(levels, angles, instrument.calibrated(instrument.wavelengths_nm[light - 1]))
    problem = "the frame disagrees with the others at its wavelength: check the LED and the mounts"
    return {} if odd is None else {list(own)[odd]: problem}


def _unclipped_levels(looks: list[Look], dark: Look | None) -> Array:
    """Frames × the well-lit patches."""
    is_clipped = patches(np.any([look.thumbnail >= CLIPPED_LEVEL for look in looks], axis=0)) > 0
    levels = np.array([patches(look.thumbnail) for look in looks]) - (patches(dark.thumbnail) if dark else 0)
    mean = levels.mean(0)
    return np.asarray(levels[:, ~is_clipped & (mean > BRIGHT * abs(mean.max()))])
