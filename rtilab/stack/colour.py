"""White balance and colour correction. Either is a matrix that joins the encoding's own primaries."""

from dataclasses import replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.documents import Number
from rtilab.core.errors import RtilabError
from rtilab.stack.colour_chart import find_chart, fit_chart
from rtilab.stack.lights import spread_order
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

_Row = tuple[Number, Number, Number]
ColourMatrix = tuple[_Row, _Row, _Row]
"""Takes a row of linear sRGB as the camera saw it to the true colour."""
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
CHART_SIDE, MOST_FRAMES, DARK = 1600, 8, 0.002


def with_colour(stack: Stack, matrix: Array) -> Stack:
    """In place of any earlier colour correction."""
    encoding = stack.info.encoding
    return replace(stack, info=replace(stack.info, encoding=encoding.corrected(matrix)))


def _photograph(stack: Stack, region: Region | None, side: int) -> tuple[Array, Array]:
    """The camera's linear sRGB as under a light overhead, and where it is clipped in every frame.

    Lamps near 45° are used, which a level patch does not mirror into the camera.
    """
    if not stack.info.is_colour:
        raise RtilabError(f"the frames of {stack.path} are grey, so they have no colour to correct")
    stack = stack.checked()
    heights = stack.lights.directions[:, 2]
    middling = np.argsort(abs(heights - 0.7), kind="stable")[: max(len(stack) // 2, 1)]
    frames = middling[spread_order(stack.lights.directions[middling])[:MOST_FRAMES]].tolist()
    shrink = -(-max(region[2:] if region else (stack.info.width, stack.info.height)) // side)
    light = stack.light(region, shrink=shrink, frames=frames, colour=True)
    is_sound = ~(light.is_clipped | light.is_missing)[..., None]
    lit = (is_sound * heights[frames].clip(0.1).astype(np.float32)[:, None, None, None]).sum(0)
    seen = np.where(lit > 0, (light.values * is_sound).sum(0) / lit.clip(0.1), light.values.mean(0))
    return seen @ stack.info.encoding.own_primaries.astype(np.float32), lit[..., 0] == 0


def white_balance(stack: Stack, patch: Region | None) -> Array:
    """The matrix that makes a patch, or else most of the frame, neutral and no brighter."""
    picture, is_clipped = _photograph(stack, patch, 200)
    if is_clipped.mean() > 0.5:
        raise RtilabError("the white patch is overexposed: pick a grey one, or shorten the exposure")
    colour = np.median(picture[~is_clipped], axis=0)
    if colour.min() < DARK:
        raise RtilabError(
            "the white patch is too dark or too coloured to balance by: pick a white or grey one"
        )
    return np.diag(colour @ LUMINANCE / colour)


def chart_correction(stack: Stack) -> tuple[Array, float]:
    """The matrix that restores a ColorChecker in the frame, and the mean ΔE2000 that is left."""
    picture, is_clipped = _photograph(stack, None, CHART_SIDE)
    if (chart := find_chart(picture)) is None:
        raise RtilabError(
            f"no 24-patch ColorChecker was found in {stack.path}; `white` balances by any grey patch"
        )
    return fit_chart(chart.colours(picture), chart.colours(is_clipped[..., None])[:, 0] < 0.5)
