"""The one loop that takes frames. The console, the command line and scripts all drive it."""

import threading
import time
from contextlib import suppress
from typing import Any

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import CameraFile, DeviceError
from rtilab.acquire.events import (
    Finished,
    FrameSaved,
    Outcome,
    Paused,
    Resumed,
    Shooting,
    ShotFailed,
    Started,
    Subscriber,
)
from rtilab.acquire.plan import Plan
from rtilab.core.errors import RtilabError, explain
from rtilab.stack.capture_writer import CaptureWriter
from rtilab.stack.lights import spread_order


class Runner:
    """`run` blocks. The other methods may be called from any thread, and act between frames."""

    def __init__(
        self, bench: Bench, folder: CaptureWriter, plan: Plan, emit: Subscriber, *, attended: bool = False
    ) -> None:
        """When a shot keeps failing, an `attended` run pauses for the operator; any other run fails."""
        self._bench, self._folder, self._plan, self._emit = bench, folder, plan, emit
        self._attended = attended
        manifest = folder.manifest
        order = (
            spread_order(manifest.lights.directions) if plan.order == "spread" else range(len(manifest.shots))
        )
        self._queue = [] if folder.is_complete else [index for index in order if index not in folder.frames]
        self._control = threading.Condition()
        self._pause_reason: str | None = None
        self._ending: Outcome | None = None
        self._durations: list[float] = []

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
            self._ending = self._ending or "settled"
            self._control.notify()

    def retake(self, index: int) -> None:
        """Shoot this frame next. If the run has ended, call `run` again."""
        if not 0 <= index < len(self._folder.manifest.shots):
            raise RtilabError(f"the plan has no frame {index + 1}")
        with self._control:
            self._queue = [index, *(other for other in self._queue if other != index)]

    @property
    def has_work(self) -> bool:
        return bool(self._queue)

    def run(self) -> Outcome:
        """Shoot what is missing. However this ends, the dome is dark and the saved frames stay."""
        started, was_settled = time.monotonic(), self._folder.is_complete
        outcome: Outcome = "failed"
        message = ""
        try:
            self._bench.check_exposure()
            self._folder.log("started")
            self._emit(Started(self._folder.manifest.shots, frozenset(self._folder.frames)))
            while (index := self._next_index()) is not None:
                self._shoot_with_retries(index)
            unfinished = self._ending or ("settled" if was_settled else "aborted")
            outcome = unfinished if self._folder.missing else "complete"
        except (KeyboardInterrupt, SystemExit):
            outcome, message = "aborted", "interrupted"
            raise
        except Exception as error:
            message = explain(error)
            raise
        finally:
            self._end(outcome, message, time.monotonic() - started)
        return outcome

    def _end(self, outcome: Outcome, message: str, seconds: float) -> None:
        try:
            self._bench.lamp.off()
        finally:
            with self._control:
                self._ending = self._pause_reason = None
                if outcome == "settled":
                    self._queue = []
            # On a full disk, the error that ended the run matters more than this one.
            with suppress(OSError):
                self._folder.log("finished", outcome=outcome, message=message)
            self._emit(Finished(outcome, seconds, message))

    def _next_index(self) -> int | None:
        with self._control:
            if self._pause_reason is not None and self._queue and not self._ending:
                self._folder.log("paused", reason=self._pause_reason)
                self._emit(Paused(self._pause_reason))
                self._control.wait_for(lambda: self._pause_reason is None or self._ending)
                if not self._ending:
                    self._folder.log("resumed")
                    self._emit(Resumed())
            return self._queue.pop(0) if self._queue and not self._ending else None

    def _shoot_with_retries(self, index: int) -> None:
        light, is_saved = self._folder.manifest.shots[index].light, False
        try:
            for retries_left in reversed(range(self._plan.retries + 1)):
                try:
                    self._shoot(index)
                except DeviceError as error:
                    self._folder.log("fault", index=index, light=light, message=str(error))
                    self._emit(ShotFailed(index, str(error), will_retry=retries_left > 0))
                    message = f"light {light}: {error}"
                    if self._ending:
                        return
                else:
                    is_saved = True
                    return
            if not self._attended:
                raise RtilabError(
                    f"{message}; {len(self._folder.frames)} frames are saved, --resume continues"
                )
            self.pause(message)
        finally:
            if not is_saved:
                self.retake(index)

    def _shoot(self, index: int) -> None:
        started, shots = time.monotonic(), self._folder.manifest.shots
        self._emit(Shooting(index))
        files, details = self._take(index)
        record = self._folder.save_frame(index, files, **details)
        self._durations.append(time.monotonic() - started)
        recent = self._durations[-8:]
        left = len(self._queue) * sum(recent) / len(recent)
        path = self._folder.path / record.file
        self._emit(FrameSaved(index, shots[index], path, record, len(self._folder.frames), len(shots), left))

    def _take(self, index: int) -> tuple[list[CameraFile], dict[str, Any]]:
        """The shot's files, and what its journal line should add."""
        bench, shot = self._bench, self._folder.manifest.shots[index]
        reported = {name: bench.mounts[name].turn_to(angle) for name, angle in (shot.angles or {}).items()}
        bench.camera.prepare()
        with bench.lamp.lit(bench.rig.leds[shot.light - 1]):
            bench.camera.expose()
        return bench.camera.download(), {"angles": reported} if reported else {}
