"""Colour and gloss in terms that depend little on which lights were used."""

from typing import NamedTuple

import numpy as np

from rtilab.condition.visit import TO_LINEAR, Visit
from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands, thread_map
from rtilab.stack.lights import halfway
from rtilab.stack.pixels import LUMA


class Appearance(NamedTuple):
    """Maps, in logarithms but for the last."""

    red: Array
    blue: Array
    """Each over green."""
    far: Array
    near: Array
    """The brightness, without its shading, under the lights far from and nearest to making a highlight."""
    scatter: Array
    """Of the brightness, from light to light."""
    miss: Array
    """How far the normal is from mirroring those nearest lights, in radians."""


def appearance_of(visit: Visit, exposure: float, ceiling: float, dark: float) -> Appearance:
    """Light is divided by `exposure` and cut off at `ceiling`, so that two visits clip alike.

    `dark` is added before each logarithm, which keeps the noise of black areas small.
    """
    directions = visit.planes.lights.directions.astype(np.float32)
    table, halves = np.minimum(TO_LINEAR / np.float32(exposure), ceiling), halfway(directions).astype("f4")
    appearance = np.empty((len(Appearance._fields), *visit.shape), np.float32)

    def fill(rows: slice) -> None:
        colours = table.take(visit.planes.display.block(rows).reshape(len(directions), -1, 3))
        normals, grey = visit.normals[rows].reshape(-1, 3).T, colours @ LUMA + np.float32(dark)
        facing, off_mirror = directions @ normals, 1 - halves @ normals
        beyond_nearest = off_mirror - off_mirror.min(axis=0)
        lit, levels = np.maximum(facing - 0.15, 1e-4), np.log(grey / np.maximum(facing, 0.1))
        near, far = lit * np.exp(-60 * beyond_nearest), lit * (1.001 - np.exp(-20 * beyond_nearest)) ** 2
        # Cast shadows are far darker than the pixel's usual level, and highlights wash its colour out.
        excess = levels - _mean(levels, far)
        far *= np.exp(3 * np.minimum(excess, 0))
        body = lit * np.exp(-2 * abs(excess))
        red, green, blue = np.log([_mean(colours[..., channel], body) + dark for channel in range(3)])
        found = Appearance(
            red - green, blue - green, _mean(levels, far), _mean(levels, near),
            _mean(abs(excess), lit), np.sqrt(2 * abs(_mean(off_mirror, near))),
        )  # fmt: skip
        appearance[:, rows] = np.reshape(found, (len(found), -1, visit.shape[1]))

    thread_map(fill, row_bands(*visit.shape, (1 << 17) // len(directions)), "Measuring colour and gloss")
    return Appearance(*appearance)


def _mean(values: Array, weights: Array) -> Array:
    return np.asarray(np.einsum("np,np->p", values, weights) / (weights.sum(axis=0) + 1e-30))
