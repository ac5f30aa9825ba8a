"""Live segmentation on a thread of its own, so that it never delays the camera or the screen."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, explain
from rtilab.core.progress import reporting
from rtilab.core.threads import thread_count, thread_map, together
from rtilab.segment.api import segment_planes
from rtilab.segment.bands import BandPictures
from rtilab.segment.live import LiveMap, MapUpdate
from rtilab.segment.methods import Labelling, layers_for, load_method
from rtilab.segment.options import Options
from rtilab.segment.overview import Overview
from rtilab.segment.result import Segmentation
from rtilab.stack.frame_preview import FramePreview, preview_frame
from rtilab.stack.lights import Lights
from rtilab.stack.planes import Planes
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack


@dataclass(frozen=True)
class AnalysisProgress:
    task: str
    done: int
    total: int


@dataclass(frozen=True)
class AnalysisFailed:
    message: str


@dataclass(frozen=True, eq=False)
class Probe:
    x: int
    y: int
    signal: Array
    lights: Lights


AnalysisEvent = FramePreview | MapUpdate | Segmentation | Probe | AnalysisProgress | AnalysisFailed


@dataclass(frozen=True, eq=False)
class _Finish:
    stack: Stack
    out: Path | None
    result: Future[Segmentation]


class _Outdated(Exception):
    """The options changed while their map was being made."""


class LiveSegmenter:
    """Every method returns at once, and results go to `emit`. Stale previews are skipped, frames never."""

    def __init__(
        self,
        lights: Lights,
        open_frame: Callable[[int], Stack],
        options: Options,
        emit: Callable[[AnalysisEvent], None],
        *,
        is_live: bool = True,
    ) -> None:
        """`lights` are all that are planned; `open_frame(index)` is a stack of just that frame.

        If `is_live`, each frame gets a preview, and the final map takes over the previews' colours.
        """
        self._is_live, self._making = is_live, cast(Options | None, None)
        self.options = options
        self._lights, self._open_frame, self._emit = lights, open_frame, emit
        self._planes: Planes | None = None
        self._map: LiveMap | None = None
        self._last: tuple[object, Labelling] | None = None
        """The latest full-resolution map, and all that it depends on."""
        self._newest: Stack | None = None
        self._spare: Array | None = None
        self._finished: tuple[Path, ...] | None = None
        """The frames that the planes were checked as, and perhaps repaired from."""
        self._requests = threading.Condition()
        self._announced: set[int] = set()
        self._waiting: list[int] = []
        self._probes: list[tuple[int, int]] = []
        self._finishes: list[_Finish] = []
        self._must_reload = self._must_update = self._may_look_ahead = self._is_closed = False
        self._thread = threading.Thread(target=self._serve, name="live segmentation", daemon=True)
        self._thread.start()

    def add(self, index: int) -> None:
        """A frame is on disk. Adding one again means that it was retaken."""
        with self._requests:
            if index in self._announced or self._finished is not None:
                self._must_reload, self._waiting = True, sorted(self._announced - {index})
            self._announced.add(index)
            self._waiting.append(index)
            self._requests.notify()

    def choose(self, options: Options) -> None:
        with self._requests:
            self.options, self._must_update = options, True
            self._requests.notify()

    def probe(self, x: int, y: int) -> None:
        """Ask for the signal of a pixel of the frame."""
        with self._requests:
            self._probes.append((x, y))
            self._requests.notify()

    def finish(self, stack: Stack, out: Path | None) -> Future[Segmentation]:
        """Make the full-resolution map of `stack`, whose frames have all been added, and save it in `out`."""
        request = _Finish(stack, out, Future())
        with self._requests:
            self._finishes.append(request)
            self._requests.notify()
        return request.result

    def close(self, wait: bool = False) -> None:
        """Stop, once any full-resolution map that was asked for is saved."""
        with self._requests:
            self._is_closed = True
            self._requests.notify()
        if wait:
            self._thread.join()

    def _advance(self, task: str, done: int, total: int) -> None:
        if self._making is not None and self._making is not self.options:
            raise _Outdated
        self._emit(AnalysisProgress(task, done, total))

    def _serve(self) -> None:
        with reporting(self._advance):
            job: Callable[[], object] | None = lambda: load_method(self.options)  # noqa: E731
            while job:
                try:
                    job()
                except Exception as error:
                    self._emit(AnalysisFailed(explain(error)))
                job = self._next_job()
        self._planes = self._map = self._last = self._spare = None

    def _next_job(self) -> Callable[[], None] | None:
        with self._requests:
            while self._finishes or not self._is_closed:
                if self._must_reload:
                    self._planes = self._map = self._last = self._finished = None
                    self._must_reload = False
                if self._probes:
                    point, self._probes = self._probes[-1], []
                    return lambda: self._probe(*point)
                if self._must_update:
                    self._must_update = False
                    return self._update_map
                if self._waiting:
                    size = 2 * thread_count()
                    batch, self._waiting = self._waiting[:size], self._waiting[size:]
                    return lambda: self._take(batch)
                if self._finishes:
                    finishes, self._finishes = self._finishes, []
                    return lambda: self._finish(finishes)
                if self._may_look_ahead and self._map:
                    self._may_look_ahead = False
                    return self._map.look_ahead
                self._requests.wait()
        return None

    def _take(self, indices: list[int]) -> None:
        frames = {index: self._open_frame(index) for index in indices}
        newest = frames[indices[-1]]
        if self._planes is None:
            whole = Region(0, 0, newest.info.width, newest.info.height)
            self._planes = Planes(newest.info, self._lights, whole, layers_for(Options()))
        planes, self._newest = self._planes, newest

        # Decoding into the last frame's memory spares the system clearing fresh pages.
        spares, self._spare = {indices[-1]: self._spare}, None

        def decode(index: int) -> None:
            if frames[index].info != planes.info:
                raise RtilabError(f"frame {index + 1} is {frames[index].info.layout}, unlike the others")
            frame = frames[index].decode(0, spare=spares.get(index))
            steps: list[Callable[[], object]] = [lambda: planes.add(index, frame)]
            if index == indices[-1]:
                steps.append(lambda: self._emit(preview_frame(index, frame.values, planes.info)))
            if not together(*steps)[0] and index == indices[-1]:
                self._spare = frame.values

        thread_map(decode, frames)
        # The last frame's preview would only delay the full map.
        is_due = self._is_live or not self._waiting or self._map is None
        if is_due and (self._waiting or not (self._finishes and self._is_live)):
            self._update_map()

    def _live_map(self, planes: Planes) -> LiveMap:
        options = self.options
        if self._map is None or not self._map.follows(planes, options):
            stack = planes.stack if self._finished else self._newest
            older, self._map = self._map, LiveMap(planes, options, stack.scale_mm if stack else None)
            if older:
                self._map.continue_from(older)
            self._map.bands = self._map.bands or (
                BandPictures.of(stack, self._map.planes.region) if stack else None
            )
        return self._map

    def _update_map(self) -> None:
        if self._planes and (update := self._live_map(self._planes).update()):
            self._emit(update)
            self._may_look_ahead = self._is_live and self._finished is None

    def _probe(self, x: int, y: int) -> None:
        if self._planes:
            signal = self._planes.points(np.array([y]), np.array([x])).signals[:, 0, 0]
            self._emit(Probe(x, y, signal, self._planes.lights))

    def _finish(self, requests: list[_Finish]) -> None:
        try:
            result = self._current_map(requests[-1].stack)
            for out in {request.out for request in requests if request.out}:
                result.save(out)
        except _Outdated:
            with self._requests:
                self._finishes[:0] = requests
            return
        except Exception as error:
            for request in requests:
                request.result.set_exception(error)
            raise
        self._emit(result)
        for request in requests:
            request.result.set_result(result)

    def _current_map(self, stack: Stack) -> Segmentation:
        self._making, self._spare = self.options, None
        try:
            result = self._full_map(stack)
            self._advance("Labelling", 1, 1)
        finally:
            self._making = None
        return result

    def _checked_planes(self, stack: Stack) -> Planes:
        """Those of the live map, unless the frames need a repair or are not the ones that it was shown."""
        if self._planes is None or self._finished != stack.frames:
            planes, whole = self._planes, Region(0, 0, stack.info.width, stack.info.height)
            if planes and planes.info == stack.info and len(planes.indices) == len(stack):
                checked = planes.completed(stack)
            else:
                checked = Planes.read(stack, whole, layers_for(Options()))
            if planes and planes.table is checked.table and checked.lights.are_known:
                # The very same pixels: what the live map has worked out from them still holds.
                planes.stack, checked = checked.stack, planes
            self._planes, self._finished = checked, stack.frames
        return self._planes

    def _full_map(self, stack: Stack) -> Segmentation:
        planes = self._checked_planes(stack)
        live, stack = self._live_map(planes), planes.stack
        if layers_for(live.options).needs_directions and not stack.lights.are_known:
            raise RtilabError("that needs the lights' directions, which are not known for these frames")
        options, overview = live.options, live.overview
        files = [path.stat().st_mtime_ns for _, path in options if isinstance(path, Path)]
        basis = overview, len(stack), options.deciding(), files
        # Saving a map, or naming its classes, need not make it again.
        found, self._last = self._last[1] if self._last and self._last[0] == basis else None, None
        # A JPEG decoded straight to grey can differ by one level from its colour planes made grey.
        if live.planes.has_colour and not layers_for(options).mean_colour:
            overview = Overview(Planes.read(stack, live.planes.region, layers_for(options)))
        result = segment_planes(
            stack, overview, live.inside, options, live.colours_for if self._is_live else None, found
        )
        self._last = basis, result.found
        live.follow(result.labelling)
        return result
