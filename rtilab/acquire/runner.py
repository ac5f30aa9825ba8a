"""The one loop that takes frames. The console, the command line and scripts all drive it."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from rtilab.acquire import events
from rtilab.acquire.audit import Audit
from rtilab.acquire.bench import Bench
from rtilab.acquire.bracketing import brackets_due
from rtilab.acquire.checks import Checker
from rtilab.acquire.devices import DeviceError
from rtilab.acquire.disk_space import lack_of_space
from rtilab.acquire.events import Outcome, Subscriber
from rtilab.acquire.intake import Intake
from rtilab.acquire.motion import check_displacements
from rtilab.acquire.plan import Plan
from rtilab.acquire.run_state import RunState, Take
from rtilab.acquire.shooter import Shooter
from rtilab.acquire.shutter import Shutter
from rtilab.core.errors import RtilabError, explain, some
from rtilab.stack.capture_writer import CaptureWriter

# Time for a busy camera to finish, or for a port to come back.
RETRY_WAIT_S = 0.5


class Runner:
    """`run` blocks. The other methods may be called from any thread, and act between frames."""

    def __init__(
        self,
        bench: Bench,
        folder: CaptureWriter,
        plan: Plan,
        checker: Checker,
        emit: Subscriber,
        *,
        attended: bool = False,
    ) -> None:
        """When a shot keeps failing, an `attended` run pauses for the operator; any other run fails."""
        self._bench, self._folder, self._plan, self._checker, self._emit = bench, folder, plan, checker, emit
        self._attended, self._follows = attended, bench.dome.runs_itself
        self._tests = plan.checks and not self._follows
        self._order = plan.shooting_order(folder.manifest.shots, as_listed=self._follows)
        self._state = state = RunState(plan.retries, can_retake=not self._follows)
        self.pause, self.resume, self.abort, self.settle = (
            state.pause,
            state.resume,
            state.abort,
            state.settle,
        )
        """`abort` keeps the saved frames; `settle` ends the capture as complete, though lights remain."""
        self._shutter = Shutter(bench.camera, lambda usual: folder.log("shutter", usual=usual))
        self._shooter = Shooter(bench, folder, state, self._shutter, looks=plan.checks)
        self._intake = Intake(folder, self._shooter, checker, state, self._saved, self._refused)
        self._audit = Audit(folder, self._shooter, checker, state)
        self._pending_intake: Future[None] | None = None
        self._durations: list[float] = []

    def retake(self, index: int) -> None:
        """Shoot this frame next. If the run has ended, call `run` again."""
        if not 0 <= index < len(self._order):
            raise RtilabError(f"the plan has no frame {index + 1}")
        if self._follows:
            raise RtilabError("a dome that runs itself cannot retake one frame")
        self._state.put_first(Take(index))

    @property
    def has_work(self) -> bool:
        return bool(self._state.queue) or not self._folder.is_complete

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
        try:
            # The lamp tells the operator itself, and no frame is the worse for it.
            with suppress(DeviceError):
                self._bench.lamp.off()
            self._shooter.wait()
            # The journal has the usual speed, for a resume to go back to.
            with suppress(RtilabError, OSError):
                self._shutter.restore()
            if had_work:
                self._folder.log("finished", outcome=finished.outcome, message=finished.message)
        except OSError as error:
            # On a full disk, the error that ended the run matters more than this one.
            if not finished.message:
                raise self._stopped(explain(error)) from error
        finally:
            self._pending_intake = None
            self._state.end(settled=finished.outcome == "settled", cut_short=bool(finished.message))
            self._emit(finished)

    def _shoot_all(self) -> bool:
        """Whether the capture came to its end."""
        folder, intake, state = self._folder, self._intake, self._state
        self._begin()
        if self._tests:
            self._retry_step(lambda: intake.withdraw(self._audit.on_resume()))
        if self._plan.ambient and not folder.ambient:
            self._retry_step(intake.take_ambient)
        while True:
            while self._may_go_on():
                self._shoot_next()
            self._await_intake()
            if self._follows and not state.queue:
                self._end_followed_run()
            if state.phase == "aborting" and (state.queue or folder.missing):
                return False
            if self._tests and not state.due and not self._retry_step(self._last_tests):
                return False
            if not state.due:
                return True

    def _end_followed_run(self) -> None:
        try:
            self._bench.camera.end_run()
            if self._plan.checks and not self._folder.missing and self._checker.tracker.unsure():
                check_displacements(self._folder)
        except RtilabError as error:
            self._withdraw_all(str(error))
            raise
        if lacking := some([index + 1 for index in self._folder.missing]):
            raise RtilabError(f"frames {lacking} failed their checks; `resume=True` collects a whole new run")

    def _withdraw_all(self, reason: str) -> None:
        for index in self._folder.frames:
            self._folder.withdraw(index, reason)

    def _last_tests(self) -> bool:
        if self._test_pose():
            return True
        audit = self._audit
        if problems := audit.out_of_step() or audit.unlit(self._plan.retries + 1) or audit.displaced():
            self._state.unsettle()
        return self._intake.withdraw(problems)

    def _test_pose(self) -> bool:
        """Whether frames were withdrawn."""
        problems, cause = self._audit.moved()
        if problems:
            self._state.unsettle()
        self._intake.withdraw(problems)
        if cause:
            self._give_up(f"{cause}, which alignment cannot undo: put it back, or capture into a new folder")
        return bool(problems)

    def _begin(self) -> None:
        folder, was_settled = self._folder, self._folder.outcome == "settled"
        self._shutter.restore()
        self._bench.check_exposure()
        if self._state.was_cut_short:
            folder.recover()
        folder.log("started")
        if self._follows:
            # One missed file shifts all that follow it, so a broken run's frames cannot be trusted.
            self._withdraw_all("the dome's run was begun again")
            self._bench.camera.begin_run()
        brackets = [
            take for i in folder.frames for take in brackets_due(self._plan, folder, self._shutter, i)
        ]
        self._state.begin(
            [*brackets, *(Take(i) for i in self._order if i not in folder.frames and not was_settled)]
        )
        if self._plan.checks:
            self._intake.recall()

    def _retry_step(self, step: Callable[[], object]) -> bool:
        """Repeat a step that is not a frame until it works and withdraws nothing. False if aborted first."""
        while True:
            try:
                if not step():
                    return True
            except DeviceError as error:
                self._fail(Take(next(reversed(self._folder.frames), self._order[0])), str(error))
                time.sleep(RETRY_WAIT_S)
            self._wait_while_paused()
            if self._state.phase == "aborting":
                return False

    def _may_go_on(self) -> bool:
        state = self._state
        if state.phase != "shooting" or not state.queue or state.is_doubted:
            self._await_intake()
        if self._tests and state.phase == "shooting" and self._checker.tracker.is_test_due:
            self._await_intake()
            self._retry_step(self._test_pose)
        while state.can_shoot:
            self._wait_while_paused()
            lack = lack_of_space(self._folder.path, len(state.due), self._shooter.shot_bytes)
            if not (lack and state.can_shoot):
                break
            self._give_up(lack)
        return state.can_shoot

    def _wait_while_paused(self) -> None:
        state, reason = self._state, self._state.pause_reason or ""
        if state.phase == "paused":
            self._await_intake()
            self._folder.log("paused", reason=reason)
            self._emit(events.Paused(reason))
            if state.wait_while_paused() != "aborting":
                self._folder.log("resumed")
                self._emit(events.Resumed())

    def _await_intake(self, following: Future[None] | None = None) -> None:
        pending, self._pending_intake = self._pending_intake, following
        if pending:
            pending.result()

    def _shoot_next(self) -> None:
        shooter, intake, started = self._shooter, self._intake, time.monotonic()
        if not (take := self._state.pop()):
            return
        if not take.stops:
            self._emit(events.Shooting(take.index))
        try:
            if self._state.is_doubted:
                self._await_intake()
                intake.admit(take, shooter.take_confirmed(take), confirmed=True)
            else:
                self._await_intake(shooter.take(take, lambda taken: intake.admit(take, taken)))
        except DeviceError as error:
            self._await_intake()
            self._state.put_back(take)
            self._fail(take, str(error))
            time.sleep(RETRY_WAIT_S)
        else:
            self._durations = [*self._durations[-7:], time.monotonic() - started]

    def _saved(self, take: Take) -> None:
        folder, index, durations = self._folder, take.index, self._durations
        if not take.stops or self._plan.bracket == "auto":
            self._state.put_first(*brackets_due(self._plan, folder, self._shutter, index))
        if take.stops:
            self._emit(events.BracketSaved(index, folder.brackets[index][-1]))
            return
        shots, left = folder.manifest.shots, len(self._state.queue) * sum(durations) / max(len(durations), 1)
        path = folder.path / (record := folder.frames[index]).file
        self._emit(events.FrameSaved(index, shots[index], path, record, len(folder.frames), len(shots), left))

    def _refused(self, take: Take, problem: str) -> None:
        self._fail(take, problem, may_retry=not self._follows)

    def _fail(self, take: Take, problem: str, *, may_retry: bool = True) -> None:
        light = self._folder.manifest.shots[take.index].light
        verdict = self._state.fail(take) if may_retry else "leave"
        self._folder.log("fault", index=take.index, light=light, message=problem)
        self._emit(events.ShotFailed(take.index, problem, verdict == "retry"))
        if verdict == "give up":
            self._give_up(f"light {light}: {problem}")

    def _give_up(self, message: str) -> None:
        if not self._attended:
            raise self._stopped(message)
        self._state.unsettle()
        self.pause(message)

    def _stopped(self, message: str) -> RtilabError:
        return RtilabError(f"{message}; the frames so far are saved, and `resume=True` continues")
