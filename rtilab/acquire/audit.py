"""Settle doubts about saved frames with test shots: when a run is taken up again, and before it ends.

Each function returns the frames to shoot again, with the reason.
"""

from contextlib import suppress
from itertools import groupby, pairwise

from rtilab.acquire.checks import Checker
from rtilab.acquire.devices import DeviceError
from rtilab.acquire.look import Look
from rtilab.acquire.motion import Displacement, displacement_between, is_aligned
from rtilab.acquire.run_state import RunState
from rtilab.acquire.shooter import Shooter, Taken
from rtilab.core.errors import RtilabError
from rtilab.stack.capture_folder import CaptureFolder

# Between two sittings a warm LED or a passing cloud may change the shading by this much.
SAME_OBJECT = 0.2
REFERENCES = 3
OUT_OF_STEP = "a test shot under its light differs: the camera may have sent older files"


def _stretch_numbers(folder: CaptureFolder) -> dict[int, list[int]]:
    """By frame: the stretch that it was shot in, and then those of its brackets."""
    numbers: dict[int, list[int]] = {}
    breaks = 0
    for entry in folder.entries:
        if entry["event"] == "frame":
            numbers[entry["index"]] = [breaks]
        elif entry["event"] == "bracket":
            numbers.get(entry["index"], []).append(breaks)
        elif entry["event"] != "shutter":
            breaks += 1
            if entry.get("outcome") in ("complete", "settled"):
                numbers.clear()
    return {index: numbers[index] for index in folder.frames if index in numbers}


def stretches(folder: CaptureFolder) -> list[list[int]]:
    """Frames shot one after another with nothing between, since the capture was last complete.

    A camera that sends its files one shot late does so to the end of a stretch.
    """
    numbers = _stretch_numbers(folder)
    return [list(stretch) for _, stretch in groupby(numbers, lambda index: numbers[index][0])]


class Audit:
    def __init__(self, folder: CaptureFolder, shooter: Shooter, checker: Checker, state: RunState) -> None:
        self._folder, self._shooter, self._checker, self._state = folder, shooter, checker, state

    def _displacement(self, index: int, now: Taken) -> Displacement | None:
        """Of a test shot from the frame under the same light."""
        assert now.look and now.picture
        return displacement_between(
            self._shooter.examine(self._folder.frames[index]), (now.look, now.picture)
        )

    def _is_same(self, index: int, now: Taken) -> bool:
        """Whether a test shot shows what that frame does, bar a small displacement."""
        if now.look and now.look.matches(self._checker.looks[index]):
            return True
        displacement = self._displacement(index, now)
        return displacement is not None and displacement.is_small

    def _other_look(self, index: int) -> Look | None:
        """What this frame's light gives now, if that is not what the frame shows."""
        again = self._shooter.test(index, confirmed=True)
        assert again.look
        if self._is_same(index, again):
            self._state.cleared.add(self._checker.looks[index])
            return None
        self._state.doubt()
        if len(self._checker.looks) > 1 and (problem := self._checker.problem(index, again.look)):
            raise DeviceError(problem)
        return again.look

    def _retest(self, index: int) -> Taken:
        """One test shot if it agrees with the frame, and otherwise a confirmed one."""
        now = self._shooter.test(index, confirmed=False)
        if self._state.is_doubted or self._is_same(index, now):
            return now
        self._state.doubt()
        return self._shooter.test(index, confirmed=True)

    def _spoiled_with(self, late: int) -> dict[int, str]:
        """The frames that were shot in the same stretch as this one, or whose brackets were."""
        numbers = _stretch_numbers(self._folder)
        return {index: OUT_OF_STEP for index, own in numbers.items() if numbers[late][0] in own}

    def on_resume(self) -> dict[int, str]:
        """Raises if the scene is no longer that of the saved frames."""
        stretch = next(reversed(stretches(self._folder)), None)
        if not stretch or not (now := self._other_look(last := stretch[-1])):
            return {}
        saved = self._checker.looks[last]
        before = self._shooter.test(stretch[-2], confirmed=True) if len(stretch) > 1 else None
        if not (before and before.look) or before.look.matches(saved):
            return self._spoiled_with(stretch[-1])
        if now.difference(saved) > SAME_OBJECT and not self._is_same(stretch[-2], before):
            # Both of the last frames can be at fault. The scene is the same if an earlier one shows it.
            first = self._shooter.test(stretch[0], confirmed=True).look
            if first and any(first.matches(self._checker.looks[index]) for index in stretch):
                return self._spoiled_with(stretch[-1])
            # A late file shows the light before, whose own frame may have been withdrawn since.
            shot = [entry["index"] for entry in self._folder.entries if entry["event"] == "frame"]
            previous = next(one for one, other in reversed(list(pairwise(shot))) if other == last)
            if previous not in stretch and self._is_same(last, self._shooter.test(previous, confirmed=True)):
                return self._spoiled_with(stretch[-1])
            raise RtilabError(
                f"frame {last + 1} no longer looks as it did: the object, the camera or the room's light has "
                "changed. Put it back, or capture into a new folder"
            )
        return {last: "a test shot under its light differs"}

    def moved(self) -> tuple[dict[int, str], str]:
        """Also says how the object moved, if that is why the latest frames fit the earlier ones poorly."""
        looks, tracker, shots = self._checker.looks, self._checker.tracker, self._folder.manifest.shots
        if not (unsure := tracker.unsure()):
            return {}, ""
        sure = [index for index in looks if index not in unsure]
        band = self._folder.manifest.main_band
        # One earlier frame may itself be at fault, so several must differ before the object is blamed.
        if len(sure) < REFERENCES:
            sure = list(looks)[: min(REFERENCES, len(looks) - 1)]
            unsure = tracker.unsure(len(sure)) or list(looks)[len(sure) :]
        else:
            sure.sort(key=lambda i: (shots[i].band != band, -looks[i].level * (looks[i].clipped < 0.2)))
        differing: dict[int, tuple[Taken, Displacement | None]] = {}
        for reference in sure[:REFERENCES]:
            displacement = self._displacement(reference, now := self._retest(reference))
            if displacement and displacement.is_small:
                tracker.shift = tracker.shift if displacement.is_still else displacement.shift
                tracker.verify(reference)
                return dict.fromkeys(differing, OUT_OF_STEP), ""
            differing[reference] = now, displacement
        displacement = next((each for _, each in differing.values() if each), None)
        is_lag = not displacement and any(
            now.look and now.look.matches(looks[i])
            for now, _ in differing.values()
            for i in (*sure, unsure[0])
        )
        if is_lag or len(sure) < REFERENCES:
            return dict.fromkeys(looks, "a test shot differs, so the capture begins again"), ""
        cause = str(displacement or "the object has turned, or the scene has changed")
        return dict.fromkeys(unsure, cause), cause

    def displaced(self) -> dict[int, str]:
        """Frames from a time when the object lay elsewhere, and alignment will not bring them back."""
        looks, tracker = self._checker.looks, self._checker.tracker
        strays = [index for index in tracker.strays if looks[index] not in self._state.cleared]
        if strays and not self._is_same(strays[0], self._retest(strays[0])):
            return dict.fromkeys(strays, "the object lay elsewhere when it was shot")
        self._state.cleared.update(looks[index] for index in strays)
        if tracker.shift is None:
            return {}
        measured = self._displacement(first := next(iter(looks)), self._retest(first))
        if measured and (measured.is_still or is_aligned(self._folder, measured)):
            return {}
        # Nobody can put an object back to a pixel, so the frames are shot again as it lies now.
        tracker.shift = None
        return dict.fromkeys(looks, "the object moved a little, and alignment cannot undo it")

    def out_of_step(self) -> dict[int, str]:
        checker, found = self._checker, stretches(self._folder)
        for stretch in found:
            ending = (
                stretch[-1:] if len(found) > 1 or self._folder.brackets or checker.may_lag(stretch) else []
            )
            for index in (*checker.suspected_repeats(stretch), *ending):
                is_known = (self._folder.frames[index].checks or {}).get("confirmed")
                if (
                    not is_known
                    and checker.looks[index] not in self._state.cleared
                    and self._other_look(index)
                ):
                    return self._spoiled_with(stretch[-1])
        return {}

    def unlit(self, attempts: int) -> dict[int, str]:
        """A dead LED in a lit room leaves a dim picture, which only a dark shot tells from a good one."""
        for _ in range(attempts):
            # A doubt is no ground for failing, and a replay has no dark frame to give.
            with suppress(DeviceError):
                if self._checker.needs_dark_shot:
                    self._checker.dark = self._shooter.test(None, confirmed=True).look
        return self._checker.unlit_frames()
