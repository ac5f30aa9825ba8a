"""A quick look at one frame."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.encoding import full_scale, to_display
from rtilab.stack.frame import CLIPPED_LEVEL
from rtilab.stack.images import ImageInfo
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.pixels import as_rgb

PREVIEW_SIDE = 800


@dataclass(frozen=True, eq=False)
class FramePreview:
    index: int
    info: ImageInfo
    picture: Array
    """8-bit sRGB, at most PREVIEW_SIDE pixels a side."""
    histogram: Array
    """Share of the picture at each of 256 levels, by each pixel's brightest channel."""
    clipped: float
    """Share of pixels with a channel at full scale."""


def preview_frame(index: int, frame: Array, info: ImageInfo) -> FramePreview:
    # Picking pixels, not averaging them, keeps small clipped highlights in the count.
    step = factor_for_side(frame.shape, PREVIEW_SIDE)
    picked = as_rgb(frame[::step, ::step])
    brightest = np.maximum(np.maximum(picked[..., 0], picked[..., 1]), picked[..., 2])
    levels = np.bincount(to_display(info.encoding.to_linear(brightest)).ravel(), minlength=256)
    clipped = float((brightest >= CLIPPED_LEVEL * full_scale(info.dtype)).mean())
    picture = to_display(info.encoding.to_linear(picked))
    return FramePreview(index, info, picture, levels / brightest.size, clipped)
