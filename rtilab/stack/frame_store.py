"""Decoded frames, held in memory up to a budget and on disk beyond it."""

import math
import mmap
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
ALL = slice(None)


def memory_budget() -> int:
    return int(os.environ.get("RTILAB_MEMORY_MIB", DEFAULT_BUDGET_MIB)) << 20


class FrameStore:
    """Equally shaped frames by index. Any thread may put or read."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, budget: int | None = None) -> None:
        self.shape, self.dtype = shape, dtype
        self._row_bytes = math.prod(shape[1:]) * dtype.itemsize
        self._capacity = (memory_budget() if budget is None else budget) // (shape[0] * self._row_bytes)
        self._held: dict[int, Array] = {}
        self._spilled: dict[int, tuple[IO[bytes], int]] = {}
        # Threads that wrote to one file would wait for each other.
        self._idle_files: list[IO[bytes]] = []
        self._lock = threading.Lock()

    @property
    def indices(self) -> list[int]:
        with self._lock:
            return sorted([*self._held, *self._spilled])

    def put(self, index: int, frame: Array) -> bool:
        """Returns whether this very array is now held, and must not be written to."""
        given, frame = frame, np.ascontiguousarray(frame)
        with self._lock:
            if index in self._held or (index not in self._spilled and len(self._held) < self._capacity):
                # A view would keep the whole of an uncropped frame alive.
                self._held[index] = frame if frame.flags.owndata else frame.copy()
                return self._held[index] is given
            file = self._file_with_room(frame.nbytes)
        place = file, file.tell()
        file.write(frame.data.cast("B"))
        file.flush()
        with self._lock:
            self._spilled[index] = place
            self._idle_files.append(file)
        return False

    def _file_with_room(self, size: int) -> IO[bytes]:
        """An unnamed file, so that a crash leaves nothing. The temp folder may itself be memory."""
        from platformdirs import user_cache_path

        folder = user_cache_path("rtilab", ensure_exists=True)
        if shutil.disk_usage(folder).free < size + DISK_RESERVE:
            raise RtilabError(
                f"too little room in {folder} for decoded frames: free some, choose a smaller region "
                "or raise RTILAB_MEMORY_MIB"
            )
        if self._idle_files:
            return self._idle_files.pop()
        file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def view(self, index: int, rows: slice = ALL, columns: slice = ALL) -> Array:
        """Part of a frame, to read and let go of: if it is on disk, it counts as memory meanwhile."""
        if index in self._held:
            return self._held[index][rows, columns]
        (file, start), (top, bottom, step) = self._spilled[index], rows.indices(self.shape[0])
        if bottom <= top:
            return np.empty((0, *self.shape[1:]), self.dtype)[:, columns]
        first, end = start + top * self._row_bytes, start + bottom * self._row_bytes
        lead = first % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(file.fileno(), lead + end - first, offset=first - lead, access=mmap.ACCESS_READ)
        return np.ndarray((bottom - top, *self.shape[1:]), self.dtype, mapped, lead)[::step, columns]

    def frame(self, index: int, rows: slice = ALL, columns: slice = ALL) -> Array:
        """Part of one frame. Do not write to it."""
        part = self.view(index, rows, columns)
        return part if index in self._held else part.copy()

    def block(self, rows: slice, columns: slice = ALL) -> Array:
        """The same part of every frame, as one contiguous array with frames first."""
        indices = self.indices
        block = np.empty((len(indices), *self.view(indices[0], rows, columns).shape), self.dtype)
        for part, index in zip(block, indices, strict=True):
            part[:] = self.view(index, rows, columns)
        return block
