"""What a capture tells its subscribers."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rtilab.segment.live import MapUpdate
from rtilab.segment.worker import AnalysisEvent
from rtilab.stack.frame_preview import FramePreview
from rtilab.stack.journal import BracketRecord, FrameRecord
from rtilab.stack.manifest import Shot

Outcome = Literal["complete", "settled", "aborted", "failed"]


@dataclass(frozen=True)
class Started:
    shots: tuple[Shot, ...]
    saved: frozenset[int]
    """Indices of the shots already on disk."""


@dataclass(frozen=True)
class Shooting:
    index: int


@dataclass(frozen=True)
class FrameSaved:
    """The file and its journal line are on disk."""

    index: int
    shot: Shot
    path: Path
    record: FrameRecord
    saved: int
    total: int
    seconds_left: float


@dataclass(frozen=True)
class BracketSaved:
    """Another exposure of a saved frame is on disk."""

    index: int
    record: BracketRecord


@dataclass(frozen=True)
class ShotFailed:
    index: int
    """For a shot with the dome dark, the frame that it was taken for."""
    message: str
    will_retry: bool


@dataclass(frozen=True)
class Paused:
    """Between frames, with the dome dark."""

    reason: str = ""


@dataclass(frozen=True)
class Resumed:
    pass


@dataclass(frozen=True)
class Finished:
    """The shooting is over; the full-resolution map follows if the outcome is complete or settled."""

    outcome: Outcome
    seconds: float
    message: str = ""


Event = (
    Started | Shooting | FrameSaved | BracketSaved | ShotFailed | Paused | Resumed | Finished | AnalysisEvent
)
Subscriber = Callable[[Event], None]


class Broadcast:
    """Gives each subscriber the events in order on a thread of its own, so that none can delay the camera.

    A slow subscriber misses previews that newer ones have replaced, and nothing else.
    """

    def __init__(self, subscribers: Iterable[Subscriber]) -> None:
        self.errors: list[Exception] = []
        self._mailboxes = [_Mailbox(subscriber, self.errors) for subscriber in subscribers]

    def __call__(self, event: Event) -> None:
        for mailbox in self._mailboxes:
            mailbox.post(event)

    def close(self) -> None:
        """Wait until everything is delivered."""
        for mailbox in self._mailboxes:
            mailbox.post(None)
        for mailbox in self._mailboxes:
            mailbox.thread.join()


class _Mailbox:
    def __init__(self, subscriber: Subscriber, errors: list[Exception]) -> None:
        self._subscriber, self._errors = subscriber, errors
        self._waiting: deque[Event | None] = deque()
        self._arrival = threading.Condition()
        self.thread = threading.Thread(target=self._deliver, name="subscriber", daemon=True)
        self.thread.start()

    def post(self, event: Event | None) -> None:
        with self._arrival:
            if isinstance(event, FramePreview | MapUpdate):
                self._waiting = deque(older for older in self._waiting if type(older) is not type(event))
            self._waiting.append(event)
            self._arrival.notify()

    def _deliver(self) -> None:
        while True:
            with self._arrival:
                self._arrival.wait_for(lambda: self._waiting)
                if (event := self._waiting.popleft()) is None:
                    return
            try:
                self._subscriber(event)
            except Exception as error:
                self._errors.append(error)
