"""Long work reports here; whoever shows progress listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_announcement_listeners: list[Callable[[str], None]] = []


@contextmanager
def reporting(listener: Listener | None) -> Iterator[None]:
    """Tell a listener how the work inside the block advances.

    Parameters
    ----------
    listener : callable or None
        Called as `listener(task, done, total)`, with the name of the task and two counts of its steps.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: int, total: int) -> None:
    if task and (listener := _listener.get()):
        listener(task, done, total)


def track(items: Iterable[T], task: str, total: int) -> Iterator[T]:
    report(task, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report(task, done, total)


def announce(message: str) -> None:
    """Tell the user something in passing, from any thread."""
    for listener in _announcement_listeners:
        listener(message)


@contextmanager
def announcing(listener: Callable[[str], None]) -> Iterator[None]:
    _announcement_listeners.append(listener)
    try:
        yield
    finally:
        _announcement_listeners.remove(listener)
