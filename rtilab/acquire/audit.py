"""Settle doubts about saved frames with test shots: when a run is taken up again, and before it ends.

Each function returns the frames to shoot again, with the reason.
"""

from contextlib import suppress
from itertools import groupby

from rtilab.acquire.checks import Checker
from rtilab.acquire.devices import DeviceError
from rtilab.acquire.look import Look
from rtilab.acquire.motion import Motion, motion_between
from rtilab.acquire.run_state import RunState
from rtilab.acquire.shooter import Shooter
from rtilab.core.errors import RtilabError
from rtilab.stack.capture_folder import CaptureFolder

# Between two sittings a warm LED or a passing cloud may change the shading by this much.
SAME_OBJECT = 0.2
WITNESSES = 3
OUT_OF_STEP = "a test shot under its light differs: the camera may have sent older files"


def stretches(folder: CaptureFolder) -> list[list[int]]:
    """Frames shot one after another with nothing between, since the capture was last complete.

    A camera that sends its files one shot late does so to the end of a stretch.
    """
    stretch_of: dict[int, int] = {}
    breaks = 0
    for entry in folder.entries:
        if entry["event"] == "frame":
            stretch_of[entry["index"]] = breaks
        elif entry["event"] not in ("bracket", "shutter"):
            breaks += 1
            if entry.get("outcome") in ("complete", "settled"):
                stretch_of.clear()
    testable = [index for index in folder.frames if index in stretch_of]
    return [list(stretch) for _, stretch in groupby(testable, stretch_of.get)]


def _is_same(saved: Look, now: Look) -> bool:
    motion = motion_between(saved, now)
    return motion is not None and motion.can_be_undone


class Audit:
    def __init__(self, folder: CaptureFolder, shooter: Shooter, checker: Checker, state: RunState) -> None:
        self._folder, self._shooter, self._checker, self._state = folder, shooter, checker, state

    def _other_look(self, index: int) -> Look | None:
        """What this frame's light gives now, if that is not what the frame shows."""
        saved = self._checker.looks[index]
        again = self._shooter.test(index, confirmed=True)
        assert again.look and again.edges is not None
        if _is_same(saved, again.look):
            self._state.cleared.add(saved)
            return None
        self._state.doubt()
        pose = self._checker.pose(index, again.edges)
        if len(self._checker.looks) > 1 and (problem := self._checker.problem(index, again.look, pose)):
            raise DeviceError(problem)
        return again.look

    def after_a_break(self) -> dict[int, str]:
        """Raises if the scene is no longer that of the saved frames."""
        stretch = next(reversed(stretches(self._folder)), None)
        if not stretch or not (now := self._other_look(last := stretch[-1])):
            return {}
        saved = self._checker.looks[last]
        before = self._shooter.test(stretch[-2], confirmed=True).look if len(stretch) > 1 else None
        if before is None or before.matches(saved):
            return dict.fromkeys(stretch, OUT_OF_STEP)
        if now.difference(saved) > SAME_OBJECT and not _is_same(self._checker.looks[stretch[-2]], before):
            # Both of the last frames can be at fault. The scene is the same if an earlier one shows it.
            first = self._shooter.test(stretch[0], confirmed=True).look
            if first and any(first.matches(self._checker.looks[index]) for index in stretch):
                return dict.fromkeys(stretch, OUT_OF_STEP)
            raise RtilabError(
                f"frame {last + 1} no longer looks as it did: the object, the camera or the room's light has "
                "changed. Put it back, or capture into a new folder"
            )
        return {last: "a test shot under its light differs"}

    def turned(self) -> tuple[dict[int, str], str]:
        """Also says how the object moved, if frames that fit the earlier ones poorly show another pose."""
        looks, unsure, shots = (
            self._checker.looks,
            list(self._checker.stillness.unsure),
            self._folder.manifest.shots,
        )
        sure = [i for i in looks if i not in unsure and unsure and shots[i].group == shots[unsure[0]].group]
        sure.sort(key=lambda index: -looks[index].level * (looks[index].clipped < 0.2))
        # One earlier frame may itself be at fault, so several must differ before the object is blamed.
        differing: dict[int, tuple[Look, Motion | None]] = {}
        for witness in sure[:WITNESSES]:
            now = self._shooter.test(witness, confirmed=False).look
            if now and not _is_same(looks[witness], now) and not self._state.is_doubted:
                self._state.doubt()
                now = self._shooter.test(witness, confirmed=True).look
            assert now
            if (motion := motion_between(looks[witness], now)) and motion.can_be_undone:
                break
            differing[witness] = now, motion
        if not differing or len(differing) < len(sure[:WITNESSES]):
            self._checker.stillness.vouch()
            return dict.fromkeys(differing, OUT_OF_STEP), ""
        motion = next((motion for _, motion in differing.values() if motion), None)
        is_lag = not motion and any(
            now.matches(each) for now, _ in differing.values() for each in looks.values()
        )
        if is_lag or len(sure) < WITNESSES:
            return dict.fromkeys(looks, "a test shot differs, so the capture begins again"), ""
        cause = str(motion or "the object has turned, or the scene has changed")
        return dict.fromkeys(unsure, cause), cause

    def out_of_step(self) -> dict[int, str]:
        checker, found = self._checker, stretches(self._folder)
        for stretch in found:
            ending = (
                stretch[-1:] if len(found) > 1 or self._folder.brackets or checker.may_lag(stretch) else []
            )
            for index in (*checker.echoes(stretch), *ending):
                is_known = (self._folder.frames[index].checks or {}).get("confirmed")
                if (
                    not is_known
                    and checker.looks[index] not in self._state.cleared
                    and self._other_look(index)
                ):
                    return dict.fromkeys(stretch, OUT_OF_STEP)
        return {}

    def unlit(self, attempts: int) -> dict[int, str]:
        """A dead LED in a lit room leaves a dim picture, which only a dark shot tells from a good one."""
        for _ in range(attempts):
            # A doubt is no ground for failing, and a replay has no dark frame to give.
            with suppress(DeviceError):
                if self._checker.needs_dark_shot:
                    self._checker.dark = self._shooter.test(None, confirmed=False).look
        return self._checker.unlit_frames()
