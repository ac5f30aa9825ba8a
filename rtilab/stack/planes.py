"""The one holder of a stack's decoded pixels. Analyses that run together ask for their layers at once."""

import copy
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands, thread_map
from rtilab.stack.checks import checked
from rtilab.stack.display import as_displayed
from rtilab.stack.encoding import LINEAR, full_scale
from rtilab.stack.flat_field import FlatField
from rtilab.stack.frame import Frame
from rtilab.stack.frame_store import ALL, FrameStore, memory_budget
from rtilab.stack.glimpse import Glimpses
from rtilab.stack.images import ImageInfo
from rtilab.stack.light_colours import LightColours
from rtilab.stack.light_fit import Relief
from rtilab.stack.lights import Lights
from rtilab.stack.pixels import as_rgb, load_kernels, look_up, scaled_light, shrink, to_grey, to_grey_and_add
from rtilab.stack.reading import read_frames
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

GRID_SIDE = 40


@dataclass(frozen=True)
class Layers:
    """What to keep of each frame. Grey alone decodes about a third sooner."""

    grey: bool = True
    """A full-size plane per light, in stored values."""
    mean_colour: bool = False
    """The full-size mean photograph."""
    light_colour: bool = False
    """Each light's colour, at up to a megapixel."""
    display: int | None = None
    """Each light's colour as viewers show it, this many times smaller."""
    needs_directions: bool = True
    """If not, lights that are unknown or do not fit the pictures are no reason to refuse."""


@dataclass(frozen=True, eq=False)
class Raster:
    """Part of a stack in linear light, small enough to hold as floats."""

    signals: Array
    """N × H × W, with the flat field divided out."""
    colour: Array | None
    """H × W × 3: the mean photograph; None for grey stacks."""
    lights: Lights

    def points(self, ys: Array, xs: Array) -> "Raster":
        """Single pixels, as one row."""
        colour = None if self.colour is None else self.colour[None, ys, xs]
        return Raster(self.signals[:, None, ys, xs], colour, self.lights)


class Planes:
    """The layers of a region. Frames may be added in any order, from any thread.

    Rows and columns are counted from the region's corner.
    """

    stack: Stack
    """What was decoded, with its repairs: it may have fewer frames. Results take their record from it."""

    def __init__(self, info: ImageInfo, lights: Lights, region: Region, layers: Layers) -> None:
        """`lights` are all that are planned."""
        self.info, self.region, self.layers = info, region, layers
        self._field, self._stored_region = FlatField(lights, info.width, info.height), region
        is_float = info.dtype.kind == "f"
        self.encoding = LINEAR if is_float else info.encoding
        """Of the grey planes; float frames are made linear as they are added."""
        self.table = self.encoding.table(info.dtype)
        self._store = FrameStore(self.shape, info.dtype)
        # Whole-number sums do not depend on the order in which frames arrive.
        total = np.float64 if is_float else np.min_scalar_type(len(lights) * int(full_scale(info.dtype)))
        is_summed = layers.mean_colour and info.is_colour
        self._colour_sum = np.zeros((*self.shape, 3), total) if is_summed else None
        self._light_of_sums: Array = np.zeros(0, np.float32)
        self._bands = [(band, threading.Lock()) for band in row_bands(*self.shape, pixels=1 << 20)]
        shape = (math.ceil(side / (layers.display or 1)) for side in self.shape)
        # The layers share a third more than the budget of the grey planes alone.
        self.display = FrameStore(
            (*shape, 3), np.dtype(np.uint8), memory_budget() * (1 if layers.grey else 4) // 3
        )
        """Calibrated 8-bit sRGB of the region that was decoded, if `layers` asks for it."""
        steps = (np.arange(GRID_SIDE) + 0.5) / GRID_SIDE
        grid = np.meshgrid((steps * info.height).astype(int), (steps * info.width).astype(int), indexing="ij")
        self._grid, self._grid_values = [axis.ravel() for axis in grid], dict[int, Array]()
        self._missing: dict[int, Array] = {}
        self._glimpses = Glimpses(info, len(lights))
        self.light_colours = LightColours(info) if layers.light_colour and info.is_colour else None

    @classmethod
    def read(
        cls, stack: Stack, region: Region, layers: Layers, prepare: Callable[[], object] = load_kernels
    ) -> "Planes":
        """Decode a stack, while `prepare` runs, and check it. If it needs repairs, it is decoded again."""
        return cls(stack.info, stack.lights, region, layers).completed(stack, prepare)

    def completed(self, stack: Stack, prepare: Callable[[], object] = load_kernels) -> "Planes":
        """The planes of `stack` once it is checked. They share these pixels, if all are here and sound."""
        held: list[Planes] = [copy.copy(self)] if len(self.indices) == len(stack) else []
        layers = self.layers

        def read(version: Stack) -> Glimpses:
            if version is not stack or not held:
                held[:] = [planes := Planes(version.info, version.lights, self._stored_region, layers)]
                is_grey = not (layers.mean_colour or layers.light_colour or layers.display)
                read_frames(version, planes.add, prepare, grey=is_grey)
            return held[0]._glimpses.keep(sorted(held[0]._glimpses))

        sound = checked(stack, read, needs_directions=layers.needs_directions)
        [planes] = held
        planes.stack = sound
        if not sound.lights.are_known:
            planes._field = replace(planes._field, lights=planes._field.lights.without_directions())
        return planes

    @property
    def shape(self) -> tuple[int, int]:
        return self.region.height, self.region.width

    @property
    def indices(self) -> list[int]:
        """The frames held so far; every per-frame result is in this order."""
        return sorted(self._grid_values.copy())

    @property
    def planned(self) -> int:
        """How many frames there will be."""
        return len(self._field.lights)

    @property
    def lights(self) -> Lights:
        return self._field.lights.pick(self.indices)

    @property
    def has_colour(self) -> bool:
        return self._colour_sum is not None

    @property
    def flat_field(self) -> FlatField:
        return self._field.of(self.indices)

    def add(self, index: int, frame: Frame) -> bool:
        """Take a whole frame, once for each index. Returns whether its very array is now held."""
        values, region, is_held = frame.values, self._stored_region, False
        sample = values[*self._grid]
        self._glimpses.take(index, frame)
        if self.light_colours:
            self.light_colours.add(index, values)
        if values.shape[:2] != self._store.shape:
            values = values[region.slices]
        if frame.missing is not None:
            self._missing[index] = np.packbits(frame.missing[region.slices], axis=1)
        if factor := self.layers.display:
            shown = as_rgb(as_displayed(values, self.info.encoding, self._field.of([index]), region, factor))
            is_held = self.display.put(index, shown) and shown is frame.values
        if self.layers.grey:
            if values.dtype.kind == "f":
                values = self.info.encoding.to_linear(values)
            if values.ndim == 3:
                values = to_grey(values) if self._colour_sum is None else self._grey_of_summed(values)
            is_held |= self._store.put(index, values) and values is frame.values
        self._grid_values[index] = sample if sample.ndim == 1 else to_grey(sample[None])[0]
        return is_held

    def relief(self) -> Relief:
        """What the frames themselves say of their lights."""
        return Relief(self._glimpses)

    def grid(self) -> tuple[Array, Array, Array]:
        """N × P uncalibrated linear values on a sparse grid over the frame, with its rows and columns."""
        stored = np.stack([self._grid_values[index] for index in self.indices])
        return self.info.encoding.to_linear(stored), self._grid[0], self._grid[1]

    def missing(self) -> Array | None:
        """H × W: where some frame has no value. None if all have every value."""
        if not self._missing:
            return None
        packed = np.bitwise_or.reduce(list(self._missing.values()))
        return np.unpackbits(packed, axis=1).view(bool)[self._window(ALL, ALL)]

    def gaps(self, rows: slice = ALL) -> Array | None:
        """N × rows × W: where each frame has no value. None if all have every value."""
        if not self._missing:
            return None
        stored_rows, columns = self._window(rows, ALL)
        none = np.zeros_like(next(iter(self._missing.values()))[stored_rows])
        packed = [self._missing[i][stored_rows] if i in self._missing else none for i in self.indices]
        return np.unpackbits(np.stack(packed), axis=2).view(bool)[..., columns]

    def _grey_of_summed(self, frame: Array) -> Array:
        assert self._colour_sum is not None
        grey = np.empty(frame.shape[:2], frame.dtype)
        for band, lock in self._bands:
            with lock:
                to_grey_and_add(frame[band], grey[band], self._colour_sum[band])
        return grey

    def release_full_size(self) -> None:
        """Free the grey planes and the mean colour, once only the display layer is still wanted."""
        self._store, self._colour_sum = FrameStore(self.shape, self.info.dtype), None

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

    def _strengths(self, field: FlatField, rows: slice, columns: slice, factor: int) -> Array:
        """N × H × W, at the middles of the boxes."""
        ys, xs = (
            np.arange(part.start, part.stop)[cut][::factor] + (factor - 1) / 2 * (cut.step or 1)
            for part, cut in zip(self.region.slices, (rows, columns), strict=True)
        )
        return field.at(ys[:, None], xs)

    def _calibrated(self, stored: Array, strengths: Array) -> Array:
        if self._field.is_uniform:
            return scaled_light(stored, self.table, 1 / strengths.ravel())
        light = scaled_light(stored, self.table, np.ones(len(stored)))
        light /= strengths
        return light

    def points(self, ys: Array, xs: Array) -> Raster:
        """Single pixels, as one row."""
        strengths = self.flat_field.at(ys + self.region.y, xs + self.region.x)
        colour = None
        if self._colour_sum is not None:
            colour = self._mean_colour(self._colour_sum[self._window(ALL, ALL)][None, ys, xs])
            colour = colour if self._field.is_uniform else colour / strengths.mean(axis=0)[:, None]
        return Raster(self._calibrated(self.at(ys, xs), strengths)[:, None], colour, self.lights)

    def scaled_block(self, rows: slice = ALL, columns: slice = ALL) -> tuple[Array, Array, Array]:
        """Values, a table and a scale for each frame: calibrated light is `table[values] * scale`.

        For kernels, which need not then wait for floats. An empty table changes nothing.
        """
        if self._field.is_uniform:
            return self.block(rows, columns), self.table, 1 / self.flat_field.gains
        return self.signals(1, rows, columns), np.zeros(0, np.float32), np.ones(len(self.indices))

    def shrunk(self, index: int, factor: int, rows: slice = ALL, columns: slice = ALL) -> Array:
        """One frame in calibrated light, averaged over boxes of `factor` pixels a side."""
        means = shrink(self.plane(index, rows, columns), factor, self.table)
        means /= self._strengths(self._field.of([index]), rows, columns, factor)[0]
        return means

    def signals(self, factor: int = 1, rows: slice = ALL, columns: slice = ALL) -> Array:
        """N × H × W in calibrated light."""
        if factor == 1:
            return self._calibrated(
                self.block(rows, columns), self._strengths(self.flat_field, rows, columns, 1)
            )
        return np.stack(thread_map(lambda index: self.shrunk(index, factor, rows, columns), self.indices))

    def colour(self, factor: int = 1, rows: slice = ALL, columns: slice = ALL) -> Array | None:
        """The mean photograph in linear light. It averages stored values, which plays down highlights."""
        if self._colour_sum is None:
            return None
        sums = self._colour_sum[self._window(rows, columns)]
        colour = self._mean_colour(sums if factor == 1 else shrink(sums, factor))
        if not self._field.is_uniform:
            each = (self._strengths(self._field.of([i]), rows, columns, factor)[0] for i in self.indices)
            colour /= np.asarray(sum(each))[..., None] / len(self.indices)
        return colour

    def _mean_colour(self, sums: Array) -> Array:
        white = len(self.indices) * full_scale(self.info.dtype)
        if sums.dtype.kind == "u" and white < sums.size and white < 1 << 16:
            if len(table := self._light_of_sums) != white + 1:
                table = self._linear_of_mean(np.arange(white + 1, dtype=np.float32) / np.float32(white))
                self._light_of_sums = table
            return look_up(table, sums)
        return self._linear_of_mean(sums.astype(np.float32) / np.float32(white))

    def _linear_of_mean(self, mean: Array) -> Array:
        is_linear = self.encoding.curve is None
        return mean if is_linear else self.encoding.to_linear((mean * 65535 + 0.5).astype(np.uint16))

    def raster(self, factor: int = 1, rows: slice = ALL, columns: slice = ALL) -> Raster:
        return Raster(self.signals(factor, rows, columns), self.colour(factor, rows, columns), self.lights)
