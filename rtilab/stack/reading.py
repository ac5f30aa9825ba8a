"""Decode every frame of a stack, on all cores."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_count, thread_map
from rtilab.stack.frame import Frame
from rtilab.stack.stack import Stack

T = TypeVar("T")
MOST_WAITING_BYTES = 500 << 20


def read_frames(
    stack: Stack, take: Callable[[int, Frame], bool], prepare: Callable[[], object], *, grey: bool = False
) -> None:
    """Call `take(index, frame)` once for each frame, from any thread and in any order.

    It returns whether it kept that very array. If not, a later frame is decoded into it, which spares the
    system clearing fresh memory. `prepare` loads kernels: the first frames are decoded while it runs.
    """
    info = stack.info
    frame_bytes = info.width * info.height * info.dtype.itemsize * (3 if info.is_colour and not grey else 1)
    waiting, spare = deque[tuple[int, Frame]](), deque[Array](maxlen=thread_count())

    def take_waiting(_: object = None) -> None:
        while pair := _popped(waiting):
            if not take(*pair):
                spare.append(pair[1].values)

    def decode(index: int) -> None:
        waiting.append((index, stack.decode(index, grey=grey, spare=_popped(spare))))
        if preparing.done() or len(waiting) * frame_bytes > MOST_WAITING_BYTES:
            take_waiting()

    with ThreadPoolExecutor(1) as loader:
        preparing = loader.submit(prepare)
        thread_map(decode, range(len(stack)), "Reading frames")
        thread_map(take_waiting, range(thread_count()))
        preparing.result()


def _popped(items: deque[T]) -> T | None:
    try:
        return items.pop()
    except IndexError:
        return None
