"""Decide what becomes of each shot: a frame, or an extra with the reason."""

from collections.abc import Callable, Mapping

from rtilab.acquire.checks import Checker
from rtilab.acquire.devices import DeviceError
from rtilab.acquire.run_state import RunState, Take
from rtilab.acquire.shooter import Shooter, Taken
from rtilab.core.progress import track
from rtilab.stack.capture_writer import CaptureWriter


class Intake:
    def __init__(
        self,
        folder: CaptureWriter,
        shooter: Shooter,
        checker: Checker,
        state: RunState,
        on_saved: Callable[[Take], None],
        on_fault: Callable[[Take, str], None],
    ) -> None:
        self._folder, self._shooter, self._checker, self._state = folder, shooter, checker, state
        self._on_saved, self._on_fault = on_saved, on_fault

    def recall(self) -> None:
        """Look at what earlier runs saved."""
        folder, checker = self._folder, self._checker
        for index in checker.looks.keys() - folder.frames.keys():
            checker.forget(index)
        unseen = [record for index, record in folder.frames.items() if index not in checker.looks]
        for record in track(unseen, "Checking saved frames" if unseen else "", len(unseen)):
            checker.accept(record.index, *self._shooter.examine(record))
        if folder.ambient:
            checker.dark = self._shooter.examine(folder.ambient)[0]

    def take_ambient(self) -> None:
        taken = self._shooter.take_confirmed(None)
        if taken.look and taken.look.clipped > 0.5:
            self._folder.keep(taken.record, "rejected", reason="clipped")
            raise DeviceError("the ambient frame is mostly white: darken the room")
        self._folder.log("ambient", **taken.record.model_dump(mode="json"))
        self._checker.dark = taken.look

    def admit(self, take: Take, taken: Taken, *, confirmed: bool = False) -> None:
        is_orphan = take.stops and take.index not in self._folder.frames
        if is_orphan or (taken.look and self._state.is_doubted and not confirmed):
            # It was already under way when the shot before it was refused.
            self._folder.keep(taken.record, "test")
            if not is_orphan:
                self._state.put_first(take)
            return
        if look := taken.look:
            checks = {"level": round(look.level, 5), "clipped": round(look.clipped, 5), **look.exposure}
            taken.details["checks"] = checks | ({"confirmed": True} if confirmed else {})
        (self._admit_bracket if take.stops else self._admit_frame)(take, taken)

    def _admit_frame(self, take: Take, taken: Taken) -> None:
        folder, checker, look, index = self._folder, self._checker, taken.look, take.index
        if problem := taken.problem or (look and checker.problem(index, look)):
            # One against one: the first frame may as well be the odd one.
            is_odd = look and checker.unlike(look, folder.manifest.shots[index].exposure_s)
            odd = list(checker.looks) if is_odd and len(checker.looks) == 1 and not folder.ambient else []
            self._refuse(take, taken, problem, dict.fromkeys(odd, "the next shot is unlike it"))
            return
        if checker.tracker.shift is not None:
            taken.details["checks"]["moved"] = round(checker.tracker.shift, 4)
        folder.accept(index, taken.record, **taken.details)
        self._on_saved(take)
        if look and taken.picture:
            checker.accept(index, look, taken.picture)
            self.withdraw(checker.unlit_frames(near=index))

    def _admit_bracket(self, take: Take, taken: Taken) -> None:
        frame, look, seconds = self._folder.frames[take.index], taken.look, taken.details["exposure_s"]
        ratio = seconds / (frame.exposure_s or self._shooter.shutter.usual_s)
        if problem := taken.problem or (
            look and self._checker.bracket_problem(take.index, look, seconds, ratio)
        ):
            # The frame may be the one at fault, so both are shot again.
            self._refuse(take, taken, problem, {take.index: problem} if look else {})
            return
        details = {"index": take.index, "stops": take.stops, "ratio": ratio, **taken.details}
        self._folder.keep(taken.record, f"ev{take.stops:+g}", event="bracket", **details)
        self._on_saved(take)

    def _refuse(self, take: Take, taken: Taken, problem: str, frames: Mapping[int, str]) -> None:
        self._folder.keep(taken.record, "rejected", index=take.index, reason=problem, **taken.details)
        if taken.look:
            self._state.doubt()
        self._state.put_first(take)
        self.withdraw(frames)
        if take.index not in frames or not take.stops:
            self._on_fault(take, problem)

    def withdraw(self, problems: Mapping[int, str]) -> bool:
        """Whether there were any."""
        for index, problem in problems.items():
            self._folder.withdraw(index, problem)
            self._checker.forget(index)
            self._state.doubt()
            self._state.put_first(Take(index))
        for index, problem in problems.items():
            self._on_fault(Take(index), problem)
        return bool(problems)
