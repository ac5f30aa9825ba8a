"""A stack decoded for analysis: a grey plane per light, and the mean colour."""

import copy
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands, thread_map
from rtilab.stack.encoding import LINEAR, full_scale
from rtilab.stack.frame_store import ALL, FrameStore
from rtilab.stack.images import ImageInfo
from rtilab.stack.lights import Lights
from rtilab.stack.pixels import load_kernels, look_up, scaled_light, shrink, to_grey, to_grey_and_add
from rtilab.stack.reading import read_frames
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack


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
        self._bands = [(band, threading.Lock()) for band in row_bands(*self.shape, pixels=1 << 20)]

    @classmethod
    def read(
        cls, stack: Stack, region: Region, *, colour: bool, prepare: Callable[[], object] = load_kernels
    ) -> "Planes":
        """Decode a stack, while `prepare` runs. Leaving out `colour` is about a third quicker."""
        planes = cls(stack.info, stack.lights, region, colour=colour)
        read_frames(stack, planes.add, prepare, grey=not colour)
        return planes

    @property
    def shape(self) -> tuple[int, int]:
        return self.region.height, self.region.width

    @property
    def indices(self) -> list[int]:
        """The frames held so far; every per-frame result is in this order."""
        return self._store.indices

    @property
    def planned(self) -> int:
        """How many frames there will be."""
        return len(self._all_lights)

    @property
    def lights(self) -> Lights:
        return self._all_lights.pick(self.indices)

    @property
    def has_colour(self) -> bool:
        return self._colour_sum is not None

    def add(self, index: int, frame: Array) -> bool:
        """Take a whole frame, once for each index. Returns whether this very array is now held."""
        given = frame
        if frame.shape[:2] != self._store.shape:
            frame = frame[self._stored_region.slices]
        if frame.dtype.kind == "f":
            frame = self.info.encoding.to_linear(frame)
        if frame.ndim == 3:
            frame = to_grey(frame) if self._colour_sum is None else self._grey_of_summed(frame)
        return self._store.put(index, frame) and frame is given

    def _grey_of_summed(self, frame: Array) -> Array:
        assert self._colour_sum is not None
        grey = np.empty(frame.shape[:2], frame.dtype)
        for band, lock in self._bands:
            with lock:
                to_grey_and_add(frame[band], grey[band], self._colour_sum[band])
        return grey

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
        return np.stack([self._store.view(index, *window)[ys, xs] for index in self.indices])

    def points(self, ys: Array, xs: Array) -> Raster:
        """Single pixels, as one row."""
        sums = None if self._colour_sum is None else self._colour_sum[self._window(ALL, ALL)][None, ys, xs]
        colour = None if sums is None else self._mean_colour(sums)
        return Raster(self.linear(self.at(ys, xs))[:, None], colour, self.lights)

    def linear(self, stored: Array) -> Array:
        """Linear light of stored values whose first axis is the frames, with gains divided out."""
        return scaled_light(stored, self.table, 1 / self.lights.strengths)

    def shrunk(self, index: int, factor: int, rows: slice = ALL, columns: slice = ALL) -> Array:
        """One frame in linear light, averaged over boxes of `factor` pixels a side."""
        means = shrink(self.plane(index, rows, columns), factor, self.table)
        means /= np.float32(self._all_lights.strengths[index])
        return means

    def colour(self, factor: int = 1, rows: slice = ALL, columns: slice = ALL) -> Array | None:
        """The mean photograph in linear light. It averages stored values, which plays down highlights."""
        if self._colour_sum is None:
            return None
        sums = self._colour_sum[self._window(rows, columns)]
        return self._mean_colour(sums if factor == 1 else shrink(sums, factor))

    def _mean_colour(self, sums: Array) -> Array:
        white = len(self.indices) * full_scale(self.info.dtype)
        if sums.dtype.kind == "u" and white < sums.size and white < 1 << 16:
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
