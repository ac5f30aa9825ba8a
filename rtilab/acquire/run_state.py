"""What a run shoots next, whether it trusts the camera, and when it gives up. It knows no device or file.

    shooting ⇄ paused             `pause`, `resume`; an attended run that gives up pauses
    shooting, paused → settling   `settle`; only brackets are still shot. `unsettle` goes back, for good
    any → aborting                `abort`
    any → shooting                `end`, ready for the next run

Beside that, the camera is in step or doubted. `doubt` follows any bad shot, as the camera may be sending each
file one shot late; `confirm` ends it once the first shot after a change of light has shown the new one.
"""

import threading
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from rtilab.acquire.look import Look

Phase = Literal["shooting", "paused", "settling", "aborting"]
Verdict = Literal["retry", "give up", "leave"]


class Take(NamedTuple):
    """A shot to take: a frame, or with `stops` another exposure of it."""

    index: int  # type: ignore[assignment]
    stops: float = 0


class RunState:
    """Any thread may call any method."""

    def __init__(self, retries: int, *, can_retake: bool = True) -> None:
        """A dome that runs itself cannot retake, and so cannot settle or test a doubt either."""
        self._retries, self._can_retake, self._may_settle = retries, can_retake, can_retake
        self._changed = threading.Condition()
        self._ending: Literal["settling", "aborting"] | None = None
        self._failures: Counter[Take] = Counter()
        self._last_confirmed: Look | None = None
        self.queue: tuple[Take, ...] = ()
        self.pause_reason: str | None = None
        self.is_doubted = False
        self.cleared: set[Look] = set()
        """Frames that a test shot has shown to be of their light."""
        self.was_cut_short = False
        """The last run ended in an error, so the folder may disagree with its journal."""

    @property
    def phase(self) -> Phase:
        return self._ending or ("shooting" if self.pause_reason is None else "paused")

    @property
    def due(self) -> list[Take]:
        """What must still be shot before the run ends."""
        return [take for take in self.queue if take.stops or self._ending != "settling"]

    @property
    def can_shoot(self) -> bool:
        return bool(self.due) and self.phase != "aborting"

    def pause(self, reason: str = "") -> None:
        self.pause_reason = reason

    def resume(self) -> None:
        with self._changed:
            self.pause_reason = None
            self._changed.notify()

    def abort(self) -> None:
        with self._changed:
            self._ending = "aborting"
            self._changed.notify()

    def settle(self) -> None:
        with self._changed:
            self._ending = self._ending or ("settling" if self._may_settle else None)
            self._changed.notify()

    def unsettle(self) -> None:
        """A map that settled on bad frames says nothing."""
        with self._changed:
            self._may_settle, self._ending = False, None if self._ending == "settling" else self._ending

    def wait_while_paused(self) -> Phase:
        with self._changed:
            self._changed.wait_for(lambda: self.phase != "paused")
            return self.phase

    def begin(self, takes: Iterable[Take]) -> None:
        """Retakes that were asked for meanwhile stay first."""
        with self._changed:
            self._failures.clear()
            self.queue = tuple(dict.fromkeys([*(self.queue if self._can_retake else ()), *takes]))

    def end(self, *, settled: bool, cut_short: bool) -> None:
        with self._changed:
            self._ending, self.pause_reason, self.was_cut_short = None, None, cut_short
            self.queue = () if settled else self.queue

    def put_first(self, *takes: Take) -> None:
        """A frame that is to be shot again takes its waiting brackets with it."""
        with self._changed:
            again = {take.index for take in takes if not take.stops}
            rest = (take for take in self.queue if take not in takes and take.index not in again)
            self.queue = (*takes, *rest) if self._can_retake else self.queue

    def put_back(self, take: Take) -> None:
        """Its shot never came."""
        with self._changed:
            self.queue = tuple(dict.fromkeys([take, *self.queue]))

    def pop(self) -> Take | None:
        with self._changed:
            take = next(iter(self.due), None)
            self.queue = tuple(other for other in self.queue if other != take)
            return take

    def fail(self, take: Take) -> Verdict:
        """After "give up", the count starts afresh for an operator who resumes."""
        with self._changed:
            self._failures[take] += 1
            if self._failures[take] <= self._retries:
                return "retry"
            del self._failures[take]
            return "leave" if self._ending == "aborting" else "give up"

    def doubt(self) -> None:
        self.is_doubted = self._can_retake

    def begin_shot(self) -> Look | None:
        """The look of the shot before, if a second one confirmed it."""
        previous, self._last_confirmed = self._last_confirmed, None
        return previous

    def confirm(self, look: Look, first: Look, previous: Look | None) -> None:
        """Two shots agreed on `look`. `first` was this light's first, and `previous` the light before."""
        if previous and first.matches(look) and not first.matches(previous):
            self.is_doubted = False
        self._last_confirmed = look
