"""Decoded frames, held in memory up to a budget and on disk beyond it."""

import math
import os
import shutil
import tempfile
import threading
import weakref
from typing import IO

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError

DEFAULT_BUDGET_MIB = 700
# A capture in progress needs the disk more than its analysis does.
DISK_RESERVE = 2 << 30


def memory_budget() -> int:
    return int(os.environ.get("RTILAB_MEMORY_MIB", DEFAULT_BUDGET_MIB)) << 20


class FrameStore:
    """Equally shaped frames by index. Any thread may put or read."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, budget: int | None = None) -> None:
        self.shape, self.dtype = shape, dtype
        self._frame_bytes = math.prod(shape) * dtype.itemsize
        self._capacity = (memory_budget() if budget is None else budget) // self._frame_bytes
        self._held: dict[int, Array] = {}
        self._offsets: dict[int, int] = {}
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    @property
    def indices(self) -> list[int]:
        with self._lock:
            return sorted([*self._held, *self._offsets])

    def put(self, index: int, frame: Array) -> bool:
        """Returns whether this very array is now held, and must not be written to."""
        given, frame = frame, np.ascontiguousarray(frame)
        with self._lock:
            if index in self._held or (index not in self._offsets and len(self._held) < self._capacity):
                # A view would keep the whole of an uncropped frame alive.
                self._held[index] = frame if frame.flags.owndata else frame.copy()
                return self._held[index] is given
            file = self._spill_file()
            offset = self._offsets.get(index, len(self._offsets) * self._frame_bytes)
            file.seek(offset)
            file.write(frame.data.cast("B"))
            file.flush()
            self._offsets[index] = offset
        return False

    def _spill_file(self) -> IO[bytes]:
        """An unnamed file, so that a crash leaves nothing. The temp folder may itself be memory."""
        from platformdirs import user_cache_path

        folder = user_cache_path("rtilab", ensure_exists=True)
        if shutil.disk_usage(folder).free < self._frame_bytes + DISK_RESERVE:
            raise RtilabError(
                f"too little room in {folder} for decoded frames: free some, choose a smaller region "
                "or raise RTILAB_MEMORY_MIB"
            )
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        return self._file

    def view(self, index: int) -> Array:
        """One frame, to read and let go of: if it is on disk, the parts touched count as memory meanwhile."""
        if index in self._held:
            return self._held[index]
        with self._lock:
            assert self._file is not None
            return np.asarray(np.memmap(self._file, self.dtype, "r", self._offsets[index], self.shape))

    def frame(self, index: int, rows: slice = slice(None), columns: slice = slice(None)) -> Array:
        """Part of one frame. Do not write to it."""
        part = self.view(index)[rows, columns]
        return part if index in self._held else part.copy()

    def block(self, rows: slice, columns: slice = slice(None)) -> Array:
        """The same part of every frame, as one contiguous array with frames first."""
        indices = self.indices
        block = np.empty((len(indices), *self.view(indices[0])[rows, columns].shape), self.dtype)
        for part, index in zip(block, indices, strict=True):
            part[:] = self.view(index)[rows, columns]
        return block
