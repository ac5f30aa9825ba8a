"""Spread work that releases the GIL over the cores. Results never depend on how many there are."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from rtilab.core.progress import track

T = TypeVar("T")
R = TypeVar("R")


def thread_count() -> int:
    if chosen := os.environ.get("RTILAB_THREADS"):
        return max(1, int(chosen))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Each thread holds a decoded frame, so more would cost memory and gain little.
    return min(cores or 1, 8)


class _SharedSetting:
    """A setting of the whole process, held while any of our threads is inside and then put back."""

    def __init__(self, apply: Callable[[], AbstractContextManager[object]]) -> None:
        self._apply, self._lock, self._users, self._restoring = apply, threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._restoring.enter_context(self._apply())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._restoring.close()


@contextmanager
def _short_switch_interval() -> Iterator[None]:
    before = sys.getswitchinterval()
    sys.setswitchinterval(min(before, 0.0005))
    try:
        yield
    finally:
        # Python rounds the interval down to whole microseconds.
        sys.setswitchinterval(before + 1e-9)


@cache
def _blas_libraries(_has_scipy: bool) -> Any:
    """Searching is slow, so it is done again only once SciPy has brought a BLAS of its own."""
    import numpy  # noqa: F401  (only loaded libraries are found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


serial_blas = _SharedSetting(
    lambda: _blas_libraries("scipy.linalg._fblas" in sys.modules).limit(limits=1, user_api="blas")
)
"""BLAS's own threads would fight ours for the cores, and they change how sums are rounded."""
prompt_threads = _SharedSetting(_short_switch_interval)
"""Compiling holds the GIL for long stretches; the runner and the LED timer must get it back at once."""


def thread_map(work: Callable[[T], R], items: Iterable[T], task: str = "") -> list[R]:
    """`work(item)` for each item, in order; shown as progress if `task` names it."""
    items = list(items)
    pool = ThreadPoolExecutor(thread_count())
    try:
        with serial_blas:
            return list(track(pool.map(work, items), task, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def together(*steps: Callable[[], Any], task: str = "") -> list[Any]:
    """The results of steps that need not wait for each other."""
    return thread_map(lambda step: step(), steps, task)


def row_bands(height: int, width: int, pixels: int = 1 << 17) -> list[slice]:
    """Cut an image into bands of whole rows, each of about `pixels` pixels."""
    rows = max(1, pixels // width)
    return [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
