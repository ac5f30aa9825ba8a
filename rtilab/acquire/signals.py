"""Make a request to terminate unwind the stack, so that the dome is darkened on the way out."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


def _interrupt() -> None:
    raise KeyboardInterrupt


def discard_output(descriptors: list[int]) -> None:
    """Writing to a terminal that has gone raises, which would cut the cleaning up short."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        for descriptor in descriptors:
            os.dup2(nowhere.fileno(), descriptor)


@contextmanager
def terminating_cleanly(action: Callable[[], None] = _interrupt) -> Iterator[None]:
    """Inside the block, SIGTERM and SIGHUP act like Ctrl-C, unless the program handles or ignores them."""
    terminals = list(filter(os.isatty, (1, 2)))

    def handle(number: int, _: object) -> None:
        if signal.Signals(number).name == "SIGHUP":
            # The shell passes its own hang-up on, and that second one must not interrupt the cleaning up.
            signal.signal(number, lambda *_: None)
            discard_output([each for each in terminals if not os.isatty(each)])
        action()

    with ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
                if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
                    restoring.callback(signal.signal, number, signal.signal(number, handle))
        yield
