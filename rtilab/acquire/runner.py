"""The one loop that takes frames. The console, the command line and scripts all drive it."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from rtilab.acquire import events
from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import DeviceError
from rtilab.acquire.events import Outcome, Subscriber
from rtilab.acquire.intake import Intake
from rtilab.acquire.plan import Plan
from rtilab.acquire.room import lack_of_room
from rtilab.acquire.shooter import Shooter
from rtilab.core.errors import RtilabError, explain, some
from rtilab.stack.capture_writer import CaptureWriter
from rtilab.stack.journal import FrameRecord

# Time for a busy camera to finish, or for a port to come back.
RETRY_WAIT_S = 0.5


class Runner:
    """`run` blocks. The other methods may be called from any thread, and act between frames."""

    def __init__(
        self, bench: Bench, folder: CaptureWriter, plan: Plan, emit: Subscriber, *, attended: bool = False
    ) -> None:
        """When a shot keeps failing, an `attended` run pauses for the operator; any other run fails."""
        self._bench, self._folder, self._plan, self._emit = bench, folder, plan, emit
        self._attended, self._follows = attended, bench.dome.runs_itself
        self._order = plan.shooting_order(folder.manifest.shots, as_listed=self._follows)
        self._shooter = Shooter(bench, folder, looks=plan.checks)
        self._intake = Intake(folder, self._shooter, self._saved, self._refused)
        self._control = threading.Condition()
        self._queue: list[int] = []
        self._pause_reason: str | None = None
        self._ending: Outcome | None = None
        self._landing: Future[None] | None = None
        self._failures: Counter[int] = Counter()
        self._durations: list[float] = []
        self._needs_recovery, self._may_settle = False, not self._follows

    def pause(self, reason: str = "") -> None:
        with self._control:
            self._pause_reason = reason

    def resume(self) -> None:
        with self._control:
            self._pause_reason = None
            self._control.notify()

    def abort(self) -> None:
        """End the run. Saved frames stay, and the folder can be resumed."""
        with self._control:
            self._ending = "aborted"
            self._control.notify()

    def settle(self) -> None:
        """End the run as a complete capture, although lights remain."""
        with self._control:
            self._ending = self._ending or ("settled" if self._may_settle else None)
            self._control.notify()

    def retake(self, index: int) -> None:
        """Shoot this frame next. If the run has ended, call `run` again."""
        if not 0 <= index < len(self._order):
            raise RtilabError(f"the plan has no frame {index + 1}")
        if self._follows:
            raise RtilabError("a dome that runs itself cannot retake one frame")
        self._requeue(index)

    def _requeue(self, index: int) -> None:
        with self._control:
            self._queue = [index, *(other for other in self._queue if other != index)]

    @property
    def has_work(self) -> bool:
        return bool(self._queue) or not self._folder.is_complete

    def close(self) -> None:
        self._shooter.worker.shutdown()

    def run(self) -> Outcome:
        """Shoot what is missing. However this ends, the dome is dark and the saved frames stay."""
        started, folder, has_work = time.monotonic(), self._folder, self.has_work
        outcome: Outcome = "failed"
        message = ""
        try:
            self._emit(events.Started(folder.manifest.shots, frozenset(folder.frames)))
            is_whole = not has_work or self._shoot_all()
            outcome = "aborted" if not is_whole else "settled" if folder.missing else "complete"
        except (KeyboardInterrupt, SystemExit):
            outcome, message = "aborted", "interrupted"
            raise
        except Exception as error:
            message = explain(error)
            if isinstance(error, OSError):
                raise self._stopped(message) from error
            raise
        finally:
            self._end(events.Finished(outcome, time.monotonic() - started, message), has_work)
        return outcome

    def _end(self, finished: events.Finished, had_work: bool) -> None:
        self._needs_recovery = bool(finished.message)
        try:
            # The lamp tells the operator itself, and no frame is the worse for it.
            with suppress(DeviceError):
                self._bench.lamp.off()
            self._shooter.wait()
            # On a full disk, the error that ended the run matters more than this one.
            with suppress(*[OSError] if finished.message else []):
                if had_work:
                    self._folder.log("finished", outcome=finished.outcome, message=finished.message)
        finally:
            with self._control:
                self._ending = self._pause_reason = self._landing = None
                if finished.outcome == "settled":
                    self._queue = []
            self._emit(finished)

    def _shoot_all(self) -> bool:
        """Whether the capture came to its end."""
        folder, intake = self._folder, self._intake
        self._begin()
        tests = self._plan.checks and not self._follows
        if tests:
            self._insist(lambda: intake.withdraw(intake.audit.after_a_break()))
        if self._plan.ambient and not folder.ambient:
            self._insist(intake.take_ambient)
        while True:
            while self._may_go_on():
                self._shoot_next()
            self._await_landing()
            if self._follows and not self._queue:
                self._end_followed_run()
            if self._ending == "aborted" and (self._queue or folder.missing):
                return False
            if tests and not self._insist(self._audit):
                return False
            if not self._queue or self._ending == "settled":
                return True

    def _end_followed_run(self) -> None:
        try:
            self._bench.camera.end_run()
        except RtilabError as error:
            self._withdraw_all(str(error))
            raise
        if lacking := some([index + 1 for index in self._folder.missing]):
            raise RtilabError(f"frames {lacking} failed their checks; `resume=True` collects a whole new run")

    def _withdraw_all(self, reason: str) -> None:
        for index in self._folder.frames:
            self._folder.withdraw(index, reason)

    def _audit(self) -> bool:
        intake = self._intake
        if problems := intake.audit.out_of_step() or intake.audit.unlit(self._plan.retries + 1):
            self._unsettle()
        return intake.withdraw(problems)

    def _unsettle(self) -> None:
        """A map that settled on bad frames says nothing."""
        with self._control:
            self._may_settle, self._ending = False, None if self._ending == "settled" else self._ending

    def _begin(self) -> None:
        folder, was_settled = self._folder, self._folder.outcome == "settled"
        self._bench.check_exposure()
        if self._needs_recovery:
            folder.recover()
        folder.log("started")
        self._failures.clear()
        if self._follows:
            self._queue = []
            # One missed file shifts all that follow it, so a broken run's frames cannot be trusted.
            self._withdraw_all("the dome's run was begun again")
            self._bench.camera.begin_run()
        with self._control:
            missing = set() if was_settled else set(folder.missing) - set(self._queue)
            self._queue += [index for index in self._order if index in missing]
        if self._plan.checks:
            self._intake.recall()

    def _insist(self, step: Callable[[], object]) -> bool:
        """Repeat a step that is not a frame until it works and withdraws nothing. False if aborted first."""
        while True:
            try:
                if not step():
                    return True
            except DeviceError as error:
                self._fail(next(reversed(self._folder.frames), self._order[0]), str(error))
                time.sleep(RETRY_WAIT_S)
            self._wait_while_paused()
            if self._ending == "aborted":
                return False

    def _may_go_on(self) -> bool:
        if self._pause_reason is not None or self._ending or not self._queue or self._shooter.is_wary:
            self._await_landing()
        while self._queue and not self._ending:
            self._wait_while_paused()
            shots = len(self._queue)
            if self._ending or not (lack := lack_of_room(self._folder.path, shots, self._shooter.shot_bytes)):
                break
            self._give_up(lack)
        return bool(self._queue) and not self._ending

    def _wait_while_paused(self) -> None:
        if (reason := self._pause_reason) is not None and not self._ending:
            self._await_landing()
            self._folder.log("paused", reason=reason)
            self._emit(events.Paused(reason))
            with self._control:
                self._control.wait_for(lambda: self._pause_reason is None or self._ending)
            if not self._ending:
                self._folder.log("resumed")
                self._emit(events.Resumed())

    def _await_landing(self, following: Future[None] | None = None) -> None:
        landing, self._landing = self._landing, following
        if landing:
            landing.result()

    def _shoot_next(self) -> None:
        shooter, intake, started = self._shooter, self._intake, time.monotonic()
        with self._control:
            index = self._queue.pop(0)
        self._emit(events.Shooting(index))
        try:
            if shooter.is_wary and not self._folder.manifest.shots[index].angles:
                self._await_landing()
                intake.land(index, shooter.take_confirmed(index), confirmed=True)
            else:
                self._await_landing(shooter.take(index, lambda taken: intake.land(index, taken)))
        except DeviceError as error:
            self._await_landing()
            self._requeue(index)
            self._fail(index, str(error))
            time.sleep(RETRY_WAIT_S)
        else:
            self._durations = [*self._durations[-7:], time.monotonic() - started]

    def _saved(self, record: FrameRecord) -> None:
        folder, index, durations = self._folder, record.index, self._durations
        shots, left = folder.manifest.shots, len(self._queue) * sum(durations) / max(len(durations), 1)
        path = folder.path / record.file
        self._emit(events.FrameSaved(index, shots[index], path, record, len(folder.frames), len(shots), left))

    def _refused(self, index: int, problem: str) -> None:
        if not self._follows:
            self._requeue(index)
        if problem:
            self._fail(index, problem, may_retry=not self._follows)

    def _fail(self, index: int, problem: str, *, may_retry: bool = True) -> None:
        light = self._folder.manifest.shots[index].light
        self._failures[index] += 1
        will_retry = self._failures[index] <= self._plan.retries and may_retry
        self._folder.log("fault", index=index, light=light, message=problem)
        self._emit(events.ShotFailed(index, problem, will_retry))
        if may_retry and not will_retry and self._ending != "aborted":
            self._failures[index] = 0
            self._give_up(f"light {light}: {problem}")

    def _give_up(self, message: str) -> None:
        if not self._attended:
            raise self._stopped(message)
        self._unsettle()
        self.pause(message)

    def _stopped(self, message: str) -> RtilabError:
        return RtilabError(f"{message}; the frames so far are saved, and `resume=True` continues")
