"""The frames as the viewer needs them, gathered while the segmentation decodes them."""

from dataclasses import dataclass, fields, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.relight.frames import SrgbFrames
from rtilab.shape.lamp_distance import FrameSamples
from rtilab.shape.normals import as_colours, solve_rows
from rtilab.stack.encoding import SRGB
from rtilab.stack.frame_store import memory_budget
from rtilab.stack.illumination import Illumination
from rtilab.stack.pixels import to_grey
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack


class Views:
    def __init__(self, stack: Stack, region: Region, factor: int) -> None:
        # The segmentation holds its own planes meanwhile.
        self.frames = SrgbFrames(stack, region, factor, memory_budget() // 3)
        self._illumination = Illumination.of(stack)
        self._samples = FrameSamples(stack)

    def tapped_stack(self) -> Stack:
        """The same stack, except that whatever is read from it is also kept here."""
        same = {field.name: getattr(self.frames.stack, field.name) for field in fields(Stack)}
        return _TappedStack(**same, views=self)

    def add(self, index: int, frame: Array) -> None:
        # Its array may be decoded into again, and a view is never held.
        self.frames.add(index, frame.view())
        self._samples.add(index, frame)

    def normal_map(self) -> Array:
        """In 8-bit colours, with the same allowance for near lamps as `rtilab normals` makes."""
        frames, stack = self.frames, self.frames.stack
        illumination = self._samples.with_distances(self._illumination)
        # The frames have had their gains divided out.
        illumination = replace(illumination, lights=replace(stack.lights, gains=None))

        def grey(rows: slice) -> Array:
            block = frames.block(rows)
            return to_grey(block.reshape(-1, frames.width, 3)).reshape(block.shape[:3])

        table = SRGB.table(np.dtype(np.uint8))
        return as_colours(solve_rows(grey, table, frames.region, illumination, factor=frames.factor)[0])


@dataclass(frozen=True, eq=False, kw_only=True)
class _TappedStack(Stack):
    views: Views

    def read(self, index: int, *, grey: bool = False, spare: Array | None = None) -> Array:
        frame = super().read(index, grey=grey, spare=spare)
        # A JPEG's own grey differs slightly from its colours', and the classes must be those of `segment`.
        self.views.add(index, super().read(index) if grey and self.info.is_colour else frame)
        return frame
