"""A stack decoded for analysis: a grey plane per light, and the mean colour."""

import copy
import threading
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands, thread_map
from rtilab.stack.encoding import LINEAR, full_scale
from rtilab.stack.frame_store import FrameStore
from rtilab.stack.images import ImageInfo
from rtilab.stack.lights import Lights
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

ALL = slice(None)
EARLY_BYTES = 600 << 20


@dataclass(frozen=True, eq=False)
class Raster:
    """Part of a stack in linear light, small enough to hold as floats."""

    signals: Array
    """N × H × W, with each light's gain divided out."""
    colour: Array | None
    """H × W × 3: the mean photograph; None for grey stacks."""
    lights: Lights

    def points(self, ys: Array, xs: Array) -> "Raster":
        """Single pixels, as one row."""
        colour = None if self.colour is None else self.colour[None, ys, xs]
        return Raster(self.signals[:, None, ys, xs], colour, self.lights)


class Planes:
    """Grey planes of a region, in stored values. Frames may be added in any order, from any thread.

    Rows and columns are counted from the region's corner.
    """

    def __init__(self, info: ImageInfo, lights: Lights, region: Region, *, colour: bool) -> None:
        self.info, self.region = info, region
        self._all_lights, self._stored_region = lights, region
        is_float = info.dtype.kind == "f"
        self.encoding = LINEAR if is_float else info.encoding
        """Of the planes; float frames are made linear as they are added."""
        self.table = self.encoding.table(info.dtype)
        self._store = FrameStore(self.shape, info.dtype)
        # Whole-number sums do not depend on the order in which frames arrive.
        total = np.float64 if is_float else np.min_scalar_type(len(lights) * int(full_scale(info.dtype)))
        self._colour_sum = np.zeros((*self.shape, 3), total) if colour and info.is_colour else None
        self._bands = [(band, threading.Lock()) for band in row_bands(*self.shape, pixels=1 << 18)]

    @classmethod
    def read(cls, stack: Stack, region: Region, *, colour: bool) -> "Planes":
        """Decode a stack. Leaving out `colour` is about a third quicker."""
        planes = cls(stack.info, stack.lights, region, colour=colour)
        # Adding a colour frame needs Numba, which takes a while to load. A few are decoded meanwhile.
        frame_bytes = 3 * stack.info.width * stack.info.height * stack.info.dtype.itemsize
        early = range(min(len(stack), EARLY_BYTES // frame_bytes) if planes.has_colour else 0)
        decoded = dict(zip(early, thread_map(stack.read, early, "Reading frames"), strict=True))

        def add(index: int) -> None:
            planes.add(index, decoded.pop(index) if index in early else stack.read(index, grey=not colour))

        thread_map(add, range(len(stack)), "Reading frames")
        return planes

    @property
    def shape(self) -> tuple[int, int]:
        return self.region.height, self.region.width

    @property
    def indices(self) -> list[int]:
        """The frames held so far; every per-frame result is in this order."""
        return self._store.indices

    @property
    def lights(self) -> Lights:
        return self._all_lights.pick(self.indices)

    @property
    def has_colour(self) -> bool:
        return self._colour_sum is not None

    def add(self, index: int, frame: Array) -> None:
        """Take a whole frame, once for each index."""
        if frame.shape[:2] != self._store.shape:
            frame = frame[self._stored_region.slices]
        if frame.dtype.kind == "f":
            frame = self.info.encoding.to_linear(frame)
        if frame.ndim == 2:
            self._store.put(index, frame)
            return
        from rtilab.stack.pixels import to_grey

        # Band by band, the frame is still in the cache when it is read the second time.
        grey = np.empty(frame.shape[:2], frame.dtype)
        for band, lock in self._bands:
            to_grey(frame[band], grey[band])
            if self._colour_sum is not None:
                with lock:
                    self._colour_sum[band] += frame[band]
        self._store.put(index, grey)

    def within(self, region: Region) -> "Planes":
        """A view of a smaller region of the frame."""
        view = copy.copy(self)
        view.region = region
        return view

    def _window(self, rows: slice, columns: slice) -> tuple[slice, slice]:
        outer_rows, outer_columns = self.region.relative_to(self._stored_region).slices
        ys = range(outer_rows.start, outer_rows.stop)[rows]
        xs = range(outer_columns.start, outer_columns.stop)[columns]
        return slice(ys.start, ys.stop, ys.step), slice(xs.start, xs.stop, xs.step)

    def plane(self, index: int, rows: slice = ALL, columns: slice = ALL) -> Array:
        return self._store.frame(index, *self._window(rows, columns))

    def block(self, rows: slice = ALL, columns: slice = ALL) -> Array:
        """N × rows × columns stored values."""
        return self._store.block(*self._window(rows, columns))

    def at(self, ys: Array, xs: Array) -> Array:
        """N × P stored values of single pixels."""
        window = self._window(ALL, ALL)
        return np.stack([self._store.view(index)[window][ys, xs] for index in self.indices])

    def points(self, ys: Array, xs: Array) -> Raster:
        """Single pixels, as one row."""
        sums = None if self._colour_sum is None else self._colour_sum[self._window(ALL, ALL)][None, ys, xs]
        colour = None if sums is None else self._mean_colour(sums)
        return Raster(self.linear(self.at(ys, xs))[:, None], colour, self.lights)

    def linear(self, stored: Array) -> Array:
        """Linear light of stored values whose first axis is the frames, with gains divided out."""
        strengths = self.lights.strengths.astype(np.float32).reshape(-1, *[1] * (stored.ndim - 1))
        light: Array = self.encoding.to_linear(stored) / strengths
        return light

    def shrunk(self, index: int, factor: int, rows: slice = ALL, columns: slice = ALL) -> Array:
        """One frame in linear light, averaged over boxes of `factor` pixels a side."""
        from rtilab.stack.pixels import shrink

        means = shrink(self.plane(index, rows, columns), factor, self.table)
        means /= np.float32(self._all_lights.strengths[index])
        return means

    def colour(self, factor: int = 1, rows: slice = ALL, columns: slice = ALL) -> Array | None:
        """The mean photograph in linear light. It averages stored values, which plays down highlights."""
        if self._colour_sum is None:
            return None
        from rtilab.stack.pixels import shrink

        sums = self._colour_sum[self._window(rows, columns)]
        return self._mean_colour(sums if factor == 1 else shrink(sums, factor))

    def _mean_colour(self, sums: Array) -> Array:
        white = len(self.indices) * full_scale(self.info.dtype)
        if sums.dtype.kind == "u" and white < sums.size and white < 1 << 16:
            from rtilab.stack.pixels import look_up

            return look_up(
                self._linear_of_mean(np.arange(white + 1, dtype=np.float32) / np.float32(white)), sums
            )
        return self._linear_of_mean(sums.astype(np.float32) / np.float32(white))

    def _linear_of_mean(self, mean: Array) -> Array:
        is_linear = self.encoding.curve is None
        return mean if is_linear else self.encoding.to_linear((mean * 65535 + 0.5).astype(np.uint16))

    def raster(self, factor: int = 1, rows: slice = ALL, columns: slice = ALL) -> Raster:
        if factor == 1:
            signals = self.linear(self.block(rows, columns))
        else:
            signals = np.stack(thread_map(lambda i: self.shrunk(i, factor, rows, columns), self.indices))
        return Raster(signals, self.colour(factor, rows, columns), self.lights)
