"""Spread work that releases the GIL over the cores. Results never depend on how many there are."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rtilab.core.progress import track

T = TypeVar("T")
R = TypeVar("R")


def thread_count() -> int:
    if chosen := os.environ.get("RTILAB_THREADS"):
        return max(1, int(chosen))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Each thread holds a decoded frame, so more would cost memory and gain little.
    return min(cores or 1, 8)


def thread_map(work: Callable[[T], R], items: Iterable[T], task: str = "") -> list[R]:
    """`work(item)` for each item, in order; shown as progress if `task` names it."""
    items = list(items)
    pool = ThreadPoolExecutor(thread_count())
    try:
        return list(track(pool.map(work, items), task, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def row_bands(height: int, width: int, pixels: int = 1 << 17) -> list[slice]:
    """Cut an image into bands of whole rows, each of about `pixels` pixels."""
    rows = max(1, pixels // width)
    return [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
