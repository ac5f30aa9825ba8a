"""A stack's frames at any zoom. Each is decoded when it is first looked at, and kept at every half size."""

import math
import threading
from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map
from rtilab.relight.bases import rbf_weights
from rtilab.stack.display import as_displayed
from rtilab.stack.encoding import SRGB
from rtilab.stack.frame_store import FrameStore
from rtilab.stack.illumination import Illumination
from rtilab.stack.images import ImageInfo
from rtilab.stack.lights import Lights
from rtilab.stack.pictures import brightness_for
from rtilab.stack.pixels import as_rgb
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack
from rtilab.workbench.window import Window

SMALLEST_SIDE = 64
# For each size. The rest waits on disk, so that the analysis keeps the memory.
MEMORY_BYTES = 48 << 20
FAINTEST_SHARE = 0.04


class Frames:
    """Any thread may offer frames or look at them."""

    def __init__(self) -> None:
        self.offered: dict[int, Stack] = {}
        """A stack of one frame for each index. Replaced and never changed, as other threads read it."""
        self.remarks: dict[int, str] = {}
        """Why a frame is only for looking at, and is not blended with the others."""
        self.version = 0
        self._decoded: dict[int, Stack] = {}
        self._sizes: dict[int, FrameStore] = {}
        self._locks = defaultdict[int, threading.Lock](threading.Lock)

    def offer(self, index: int, frame: Stack, remark: str = "") -> None:
        """A new frame, or one that was retaken."""
        self.remarks[index] = remark
        self.offered = dict(sorted((self.offered | {index: frame}).items()))
        self.version += 1

    def follow(self, stack: Stack) -> None:
        """Show the frames as an analysis repaired them, so that its map lies on them exactly."""

        def reading(frame: Stack) -> object:
            return frame.corrections, frame.info, frame.lights.directions.tolist()

        for index, frame in self.main.items():
            if frame.frames[0] in stack.left_out:
                self.offer(index, frame, "left out")
            elif frame.frames[0] in stack.frames:
                repaired = stack.pick([stack.frames.index(frame.frames[0])])
                if reading(repaired) != reading(frame):
                    self.offer(index, repaired)

    @property
    def main(self) -> dict[int, Stack]:
        return {index: frame for index, frame in self.offered.items() if not self.remarks[index]}

    @property
    def first(self) -> Stack:
        return next(iter((self.main or self.offered).values()))

    @property
    def info(self) -> ImageInfo:
        return self.first.info

    @property
    def whole(self) -> Region:
        return Region(0, 0, self.info.width, self.info.height)

    @property
    def lamps(self) -> dict[int, Array]:
        return {index: frame.lights.directions[0] for index, frame in self.main.items()}

    @property
    def usual(self) -> int:
        """The frame lit most nearly from the upper left, as relief is usually shown."""
        lamps = self.lamps
        return max(lamps, key=lambda index: lamps[index] @ [-0.5, 0.5, 0.7])

    def is_decoded(self, index: int) -> bool:
        return self._decoded.get(index) is self.offered[index]

    def decode(self, index: int) -> None:
        with self._locks[index]:
            if self.is_decoded(index):
                return
            frame, factor = self.offered[index], 1
            picture = as_rgb(
                as_displayed(frame.read(0), frame.info.encoding, frame.flat_field, self.whole, 1)
            )
            while True:
                store = self._sizes.setdefault(factor, FrameStore(picture.shape, picture.dtype, MEMORY_BYTES))
                store.put(index, picture)
                if min(picture.shape[:2]) < 2 * SMALLEST_SIDE:
                    break
                picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
                factor *= 2
            self._decoded[index] = frame

    def picture(self, index: int, window: Window) -> Array:
        """One frame in 8-bit sRGB."""
        self.decode(index)
        factor = max(factor for factor in list(self._sizes) if factor <= max(window.step, 1))
        store, box = self._sizes[factor], window.box
        left, top = (max(start // factor - 1, 0) for start in box[:2])
        right, bottom = (math.ceil(end / factor) + 1 for end in (box.x + box.width, box.y + box.height))
        part = store.view(index, slice(top, bottom), slice(left, right))
        return window.resampled(part, (left * factor, top * factor), factor)

    def exposure(self) -> float:
        return brightness_for(self.picture(self.usual, Window(self.whole, 200, 200)), step=1)

    def relit(self, light: Array, window: Window) -> Array:
        """A blend of the frames whose lamps are nearest. At a lamp it is that lamp's photograph."""
        indices, lamps = zip(*self.lamps.items(), strict=True)
        directions = np.array(lamps)
        gaps = np.sort(np.linalg.norm(directions[:, None] - directions, axis=2))[:, :2].max(axis=1)
        weights = rbf_weights(light, directions, max(np.median(gaps) / 2, 0.02))
        kept = np.flatnonzero(weights >= FAINTEST_SHARE * weights.max())
        thread_map(self.decode, [indices[place] for place in kept])
        blend, total = self.picture(indices[kept[0]], window), weights[kept[0]]
        for place in kept[1:]:
            total += weights[place]
            share = weights[place] / total
            blend = cv2.addWeighted(blend, 1 - share, self.picture(indices[place], window), share, 0)
        return blend

    def normals(self, window: Window) -> Array:
        """In 8-bit colours, fitted for this window alone and for distant lamps."""
        from rtilab.shape.api import check_lights
        from rtilab.shape.normals import as_colours, solve_rows

        lamps, first = self.lamps, self.first
        stack = replace(first, frames=first.frames * len(lamps), lights=Lights(np.array([*lamps.values()])))
        check_lights(stack)
        grey = np.stack([cv2.cvtColor(self.picture(index, window), cv2.COLOR_RGB2GRAY) for index in lamps])
        table, area = SRGB.table(grey.dtype), Region(0, 0, window.width, window.height)
        return as_colours(solve_rows(lambda rows: grey[:, rows], table, area, Illumination.of(stack))[0])
