"""Make a request to terminate unwind the stack, so that the dome is darkened on the way out."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


def _interrupt() -> None:
    raise KeyboardInterrupt


@contextmanager
def terminating_cleanly(action: Callable[[], None] = _interrupt) -> Iterator[None]:
    """Inside the block, SIGTERM and SIGHUP act like Ctrl-C, unless the program handles or ignores them."""
    with ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGTERM", "SIGHUP"):
                if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
                    restoring.callback(signal.signal, number, signal.signal(number, lambda *_: action()))
        yield
