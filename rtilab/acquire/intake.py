"""Decide what becomes of each shot: a frame, or an extra with the reason."""

from collections.abc import Callable, Mapping

from rtilab.acquire.audit import Audit
from rtilab.acquire.checks import Checker
from rtilab.acquire.devices import DeviceError
from rtilab.acquire.shooter import Shooter, Taken
from rtilab.core.progress import track
from rtilab.stack.capture_writer import CaptureWriter
from rtilab.stack.journal import FrameRecord


class Intake:
    def __init__(
        self,
        folder: CaptureWriter,
        shooter: Shooter,
        on_saved: Callable[[FrameRecord], None],
        on_refused: Callable[[int, str], None],
    ) -> None:
        """`on_refused(index, problem)` asks for a frame to be shot again. An empty problem is no fault."""
        self._folder, self._shooter = folder, shooter
        self._on_saved, self._on_refused = on_saved, on_refused
        self._checker = Checker(folder.manifest.shots)
        self.audit = Audit(folder, shooter, self._checker)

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

    def land(self, index: int, taken: Taken, *, confirmed: bool = False) -> None:
        folder, checker, look = self._folder, self._checker, taken.look
        if look and self._shooter.is_wary and not confirmed and not folder.manifest.shots[index].angles:
            # It was already under way when the shot before it was refused.
            folder.keep(taken.record, "test")
            self._on_refused(index, "")
            return
        problem, details = taken.problem, taken.details
        if look and taken.edges is not None:
            if problem := checker.problem(index, look, taken.edges):
                self._shooter.doubt()
            details |= {
                "checks": {"level": round(look.level, 5), "clipped": round(look.clipped, 5), **look.exposure}
            }
            details["checks"] |= {"confirmed": True} if confirmed else {}
        if problem:
            folder.keep(taken.record, "rejected", index=index, reason=problem, **details)
            # One against one: the first frame may as well be the odd one.
            if look and len(checker.looks) == 1 and checker.unlike(look) and not folder.ambient:
                self.withdraw(dict.fromkeys(checker.looks, "the next shot is unlike it"))
            self._on_refused(index, problem)
            return
        self._on_saved(folder.accept(index, taken.record, **details))
        if look and taken.edges is not None:
            checker.accept(index, look, taken.edges)
            self.withdraw(checker.unlit_frames(near=index))

    def withdraw(self, problems: Mapping[int, str]) -> bool:
        """Whether there were any."""
        for index, problem in problems.items():
            self._folder.withdraw(index, problem)
            self._checker.forget(index)
            self._shooter.doubt()
        for index, problem in problems.items():
            self._on_refused(index, problem)
        return bool(problems)
