"""A stack decoded as viewers will show it: 8-bit sRGB, with each lamp's gain divided out."""

import math

import numpy as np

from rtilab.core.arrays import Array
from rtilab.relight.kernels import change_primaries, look_up, look_up_light
from rtilab.stack.encoding import SRGB, Encoding, display_table, to_display
from rtilab.stack.frame_store import FrameStore, memory_budget
from rtilab.stack.pictures import as_rgb
from rtilab.stack.pixels import load_kernels, shrink
from rtilab.stack.reading import read_frames
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

_SAMPLE_PIXELS = 300_000
_SAMPLE_BYTES = 100 << 20


class SrgbFrames:
    """A region of each frame, shrunk by `factor`. Frames may be added in any order, from any thread."""

    def __init__(self, stack: Stack, region: Region, factor: int = 1, budget: int | None = None) -> None:
        self.stack, self.region, self.factor = stack, region, factor
        self.height, self.width = math.ceil(region.height / factor), math.ceil(region.width / factor)
        self._store = FrameStore((self.height, self.width, 3), np.dtype(np.uint8), budget)
        wanted = min(_SAMPLE_PIXELS, _SAMPLE_BYTES // (3 * len(stack)))
        self._step = math.ceil(math.sqrt(self.height * self.width / wanted))
        count = math.ceil(self.height / self._step) * math.ceil(self.width / self._step)
        self.sample = np.empty((len(stack), count, 3), np.uint8)
        """N × S × 3: a lattice of pixels, all of them in a small picture."""

    @classmethod
    def read(cls, stack: Stack, region: Region, factor: int = 1) -> "SrgbFrames":
        # Little else is held during an export, so the frames may take more than an analysis gives them.
        frames = cls(stack, region, factor, memory_budget() * 4 // 3)
        read_frames(stack, frames.add, load_kernels)
        return frames

    def add(self, index: int, frame: Array) -> bool:
        """Take a whole frame's stored values. Returns whether this very array is now held."""
        given = frame
        if frame.shape[:2] != (self.region.height, self.region.width):
            frame = frame[self.region.slices]
        gain = float(self.stack.lights.strengths[index])
        picture = as_rgb(_as_srgb(frame, self.stack.info.encoding, gain, self.factor))
        self.sample[index] = picture[:: self._step, :: self._step].reshape(-1, 3)
        return self._store.put(index, picture) and picture is given

    def block(self, rows: slice) -> Array:
        """N × rows × W × 3."""
        return self._store.block(rows)


def _as_srgb(frame: Array, encoding: Encoding, gain: float, factor: int) -> Array:
    has_own_primaries = frame.ndim == 3 and not np.array_equal(encoding.primaries, np.eye(3))
    if frame.dtype == np.uint8 and encoding == SRGB and gain == factor == 1:
        return frame
    table = encoding.table(frame.dtype)
    if factor > 1 or frame.dtype.kind == "f":
        linear = shrink(frame, factor, table) if table.size else shrink(encoding.to_linear(frame), factor)
        linear = linear @ encoding.primaries.astype(np.float32) if has_own_primaries else linear
        out = np.empty(linear.shape, np.uint8)
        look_up_light(linear.ravel(), np.float32(65535 / gain), display_table(), out.ravel())
        return out
    out = np.empty(frame.shape, np.uint8)
    if has_own_primaries:
        to_srgb = to_display(np.linspace(0, 1, 16384))
        primaries = (encoding.primaries * (len(to_srgb) - 1) / gain).astype(np.float32)
        change_primaries(frame.reshape(-1, 3), table, primaries, to_srgb, out.reshape(-1, 3))
    else:
        look_up(frame.ravel(), to_display(table / gain), out.ravel())
    return out
