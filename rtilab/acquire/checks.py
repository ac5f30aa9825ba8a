"""Judge a shot against the frames before it, and earlier frames against later ones.

Only what is beyond doubt is a fault. A mere doubt is settled by a test shot, which the runner takes.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from rtilab.acquire.look import Look
from rtilab.acquire.tracking import Tracker
from rtilab.stack.frame import Frame
from rtilab.stack.lights import angles
from rtilab.stack.manifest import Shot, main_band, shaded_shots

# A third of a stop is 26%; some cameras report one setting with a little scatter.
SAME_EXPOSURE = 0.1
# In degrees. A lower light may rightly give nothing, and a hand-held one is known no better than this.
GRAZING = 6.0
PEERS = 5
# Shares of the brightness that lights of like elevation give.
UNLIT, DIM = 0.05, 0.6
SAME_LIGHT = math.cos(math.radians(2))
MOST_REPEATS = 2
# A camera's own tone curve makes two exposures of one picture differ by less than this.
OTHER_PICTURE = 0.25

OwnFaults = Callable[[int, Mapping[int, Look], Look | None], dict[int, str]]


class Checker:
    def __init__(self, shots: Sequence[Shot], own_faults: OwnFaults = lambda *_: {}) -> None:
        """`own_faults` are those that only the capture's analysis can see."""
        self._shots, self._own_faults, self._main_band = shots, own_faults, main_band(shots)
        self._dark_exposure_s = next(shot.exposure_s for shot in shots if shot.band == self._main_band)
        self._directions = np.array([shot.direction for shot in shots])
        self._elevations = angles(self._directions)[1]
        # What a flat matte object would reflect, if the light were a little lower than listed.
        gains = np.array([shot.gain or 1 for shot in shots])
        self._strengths = gains * np.sin(np.radians(np.maximum(self._elevations - GRAZING / 2, 1)))
        shaded = shaded_shots(shots)
        # Any other may rightly be dark, or like its neighbour.
        self._is_judged = [
            index in shaded and shot.band == "white" and self._elevations[index] > GRAZING
            for index, shot in enumerate(shots)
        ]
        self.looks: dict[int, Look] = {}
        """Of the accepted frames, in shooting order."""
        self.dark: Look | None = None
        """Of a shot with the dome dark."""
        self._owners: dict[str, int] = {}
        self.tracker = Tracker(self._directions)

    def accept(self, index: int, look: Look, picture: Frame) -> None:
        self.looks.pop(index, None)
        self.looks[index] = look
        self._owners[look.sha256] = index
        self.tracker.add(index, picture)

    def forget(self, index: int) -> None:
        if look := self.looks.pop(index, None):
            self._owners.pop(look.sha256, None)
        self.tracker.forget(index)

    def problem(self, index: int, look: Look) -> str:
        """Why this shot cannot be that frame; empty if it can."""
        others = {other: each for other, each in self.looks.items() if other != index}
        return (
            self.unlike(look, self._shots[index].exposure_s)
            or self._unlit(index, look)
            or self._repeat(index, look)
            or self._own_faults(index, others | {index: look}, self.dark).get(index, "")
        )

    def unlike(self, look: Look, exposure_s: float | None) -> str:
        """How the camera's settings differ from those of the frames so far, bar a planned shutter speed."""
        alike = (each for index, each in self.looks.items() if self._shots[index].exposure_s == exposure_s)
        peer = next(alike, self.dark if exposure_s == self._dark_exposure_s else None)
        if not (usual := peer or next(iter(self.looks.values()), self.dark)):
            return ""
        if look.layout != usual.layout:
            return f"the picture is {look.layout}, but earlier ones are {usual.layout}"
        for name, value in look.exposure.items():
            was = usual.exposure.get(name, value) if peer or name != "shutter" else value
            if not math.isclose(value, was, rel_tol=SAME_EXPOSURE):
                return f"the exposure changed: {name} is {value:.4g} and was {was:.4g}"
        return ""

    def bracket_problem(self, index: int, look: Look, exposure_s: float, ratio: float) -> str:
        """Why this shot cannot be that frame's picture with `ratio` times the exposure."""
        if problem := self.unlike(look, exposure_s):
            return problem
        stops, error = self.looks[index].against(look, ratio)
        if abs(stops) > max(abs(math.log2(ratio)) / 2, 0.5):
            return f"its bracket is {stops:+.1f} stops from what the shutter speed should give"
        rivals = [other.against(look, ratio)[1] for other in list(self.looks.values())[-PEERS:]]
        is_another = error > OTHER_PICTURE or min(rivals) < 0.7 * error - 0.01
        return "its bracket shows another picture" if is_another else ""

    def _repeat(self, index: int, look: Look) -> str:
        owner = self._owners.get(look.sha256, index)
        is_due_to_differ = self._shots[index].group != self._shots[owner].group or (
            self._is_judged[index] and self._directions[index] @ self._directions[owner] < SAME_LIGHT
        )
        return f"the camera sent the file of frame {owner + 1} again" if is_due_to_differ else ""

    def _unlit(self, index: int, look: Look) -> str:
        if not self._is_judged[index]:
            return ""
        if look.is_blank:
            return "the frame is black: check the LED and the lens cap"
        if self.dark and look.matches(self.dark):
            return "the frame is no brighter than with the dome dark: check the LED"
        if (share := self._share_of_peers(index, look)) < UNLIT:
            return f"the frame has {share:.0%} of the light of others at its elevation: check the LED"
        return ""

    def _share_of_peers(self, index: int, look: Look) -> float:
        """Much higher lights are no guide: a glossy object mirrors them into the lens."""
        rise, group = self._elevations - self._elevations[index], self._shots[index].group
        peers = [other for other in self.looks if other != index and rise[other] < 2 * GRAZING]
        peers = [other for other in peers if self._is_judged[other] and self._shots[other].group == group]
        nearest = sorted(peers, key=lambda other: abs(rise[other]))[:PEERS]
        if len(nearest) < 3:
            return 1
        # Only ever scaled down: much of a low light's frame is glints, which do not grow with elevation.
        scales = np.minimum(self._strengths[index] / self._strengths[nearest], 1)
        usual = np.quantile(scales * [self.looks[other].level for other in nearest], 0.25)
        return float(look.level / (usual + 1e-9))

    def unlit_frames(self, near: int | None = None) -> dict[int, str]:
        """Accepted frames that later ones show to be unlit: all, or those far darker than `near`."""
        ceiling = math.inf if near is None else self.looks[near].level / 2
        darkest = sorted(self.looks.items(), key=lambda each: each[1].level)[
            : None if near is None else PEERS
        ]
        found = {} if near is None else self._own_faults(near, self.looks, self.dark)
        return found | {
            i: problem for i, look in darkest if look.level < ceiling and (problem := self._unlit(i, look))
        }

    @property
    def needs_dark_shot(self) -> bool:
        """Whether some frames might show only the room's light."""
        white = {i: look for i, look in self.looks.items() if self._is_judged[i]}
        if self.dark or len(white) < 2:
            return False
        first, *others = white.values()
        return all(map(first.matches, others)) or any(
            self._share_of_peers(*each) < DIM for each in white.items()
        )

    def suspected_repeats(self, order: Sequence[int]) -> list[int]:
        """Frames that look like the one shot just before, where that is not this object's habit."""
        found = [
            index
            for before, index in pairwise(order)
            if self._is_judged[index]
            and self._directions[index] @ self._directions[before] < SAME_LIGHT
            and self.looks[index].matches(self.looks[before])
        ]
        return found if len(found) <= MOST_REPEATS else []

    def may_lag(self, order: Sequence[int]) -> bool:
        """Whether frames in this order could each show the light before. Near lights give like pictures."""
        order = [index for index in order if self._shots[index].group == self._shots[order[-1]].group][-100:]
        if len(order) < 6:
            return True
        if all(self.looks[a].matches(self.looks[b]) for a, b in pairwise(order)):
            return False
        # Round a ring one by one, a lag only turns the lights a little, which no picture shows.
        if np.median([self._directions[a] @ self._directions[b] for a, b in pairwise(order)]) > 0.8:
            return True
        pictures = np.array([np.sqrt(self.looks[index].thumbnail.clip(0)).ravel() for index in order[1:]])
        pictures /= pictures.mean(axis=1, keepdims=True) + 1e-9
        pictures -= pictures.mean(axis=0)
        pictures /= np.linalg.norm(pictures, axis=1, keepdims=True) + 1e-9
        pairs = np.triu_indices(len(pictures), 1)

        def agreement(indices: Sequence[int]) -> float:
            lights = self._directions[list(indices)]
            with np.errstate(invalid="ignore", divide="ignore"):
                return float(np.corrcoef((pictures @ pictures.T)[pairs], (lights @ lights.T)[pairs])[0, 1])

        return agreement(order[:-1]) > agreement(order[1:]) - 0.1
