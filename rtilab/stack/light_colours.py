"""Each light's colour, at a size that depends on the frame alone, so that every region sees the same."""

import math

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.stack.flat_field import linear_light
from rtilab.stack.frame_store import FrameStore, memory_budget
from rtilab.stack.images import ImageInfo
from rtilab.stack.region import Region

MOST_PIXELS = 1_000_000


@kernel
def _box_means(rows: Array, factor: int, rounding: float, means: Array) -> None:
    """Of stored values, from every other row of each box."""
    sums = np.empty(rows.shape[1], np.float32)
    share = np.float32(1 / (factor * ((factor + 1) // 2)))
    for y in range(len(means)):
        sums[:] = 0
        for row in rows[y * factor : (y + 1) * factor : 2]:
            for i in range(len(sums)):
                sums[i] += row[i]
        for x in range(means.shape[1]):
            red = green = blue = np.float32(0)
            for i in range(3 * factor * x, 3 * factor * (x + 1), 3):
                at = np.uint64(i)
                red, green, blue = (
                    red + sums[at],
                    green + sums[at + np.uint64(1)],
                    blue + sums[at + np.uint64(2)],
                )
            means[y, x, 0] = red * share + np.float32(rounding)
            means[y, x, 1] = green * share + np.float32(rounding)
            means[y, x, 2] = blue * share + np.float32(rounding)


class LightColours:
    """A layer of `Planes`. Only ratios of the channels are read from it, which no flat field changes."""

    def __init__(self, info: ImageInfo) -> None:
        self._encoding = info.encoding
        self.factor = min(
            math.ceil(math.sqrt(info.width * info.height / MOST_PIXELS)), info.width, info.height
        )
        shape = info.height // self.factor, info.width // self.factor, 3
        self._store = FrameStore(shape, info.dtype, memory_budget() // 4)

    def add(self, index: int, frame: Array) -> None:
        """Take a whole frame's stored values."""
        if self.factor == 1:
            self._store.put(index, frame.copy())
            return
        means = np.empty(self._store.shape, frame.dtype)
        _box_means(frame.reshape(len(frame), -1), self.factor, 0.5 * (frame.dtype.kind == "u"), means)
        self._store.put(index, means)

    def light(self, index: int, region: Region, factor: int) -> Array:
        """H × W × 3 linear light, on the grid of the region's boxes of `factor` pixels a side."""
        step, window, picks = max(factor // self.factor, 1), [], []
        for part, size in zip(region.slices, self._store.shape, strict=False):
            first = min(part.start // self.factor, size - 1)
            window.append(slice(first, last := max(min(-(-part.stop // self.factor), size), first + 1)))
            middles = (np.arange(part.start, part.stop, factor) + factor // 2) // self.factor
            picks.append((middles.clip(first, last - 1) - first) // step)
        light = linear_light(self._store.view(index, *window), self._encoding, step)
        return light if self.factor == 1 else light[picks[0]][:, picks[1]]
