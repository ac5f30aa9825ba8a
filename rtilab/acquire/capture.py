"""Capture one object: the runner, the folder and live segmentation, joined."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rtilab.acquire.bench import Bench
from rtilab.acquire.bracketing import check_shutter
from rtilab.acquire.checks import Checker
from rtilab.acquire.disk_space import lack_of_space
from rtilab.acquire.events import Broadcast, Event, FrameSaved, Outcome, Subscriber
from rtilab.acquire.live import LiveAnalysis, Segmenting
from rtilab.acquire.plan import Plan, load_plan
from rtilab.acquire.reducer import Measurement, Reducer
from rtilab.acquire.resuming import check_unchanged, take_edits
from rtilab.acquire.rig import Rig, load_rig
from rtilab.acquire.runner import Runner
from rtilab.acquire.signals import terminating_cleanly
from rtilab.acquire.suitability import check_analysis
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import MANIFEST
from rtilab.core.threads import prompt_threads
from rtilab.core.version import VERSION
from rtilab.segment.live import MapUpdate
from rtilab.segment.options import ANALYSIS, Options, store_options, stored_options
from rtilab.segment.result import Segmentation
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.capture_writer import CaptureWriter, check_destination
from rtilab.stack.journal import now
from rtilab.stack.manifest import Manifest, Subject


@dataclass(frozen=True)
class CaptureResult:
    folder: Path
    outcome: Outcome
    frames: int
    segmentation: Segmentation | None
    """None if the run was aborted, or the plan does not segment."""
    polarimetry: Measurement | None = None
    """A polarimeter's Mueller image, or its calibration if the plan was for air."""


class Capture:
    """One object's capture on an open bench. `runner` pauses, resumes, aborts and retakes."""

    def __init__(
        self,
        plan: Plan,
        bench: Bench,
        folder: PathLike,
        *,
        resume: bool = False,
        subscribers: Iterable[Subscriber] = (),
        attended: bool = False,
    ) -> None:
        """Check the camera and open the folder. Nothing is shot before `run` or `shoot`.

        Args:
            plan: For one object, with no `objects` or `repeat`.
            bench: Open, and left open.
            folder: The capture folder. One that holds a capture is refused without `resume`.
            resume: Keep the folder's frames, and shoot the rest.
            subscribers: Each gets every event, on a thread of its own.
            attended: When a shot keeps failing, pause for the operator instead of raising.
        """
        self.plan, self.path = plan, Path(folder)
        self._result: Future[Segmentation | Measurement] | None = None
        if resume and (self.path / MANIFEST).exists() and (usual := CaptureFolder(self.path).usual_shutter):
            bench.camera.change_setting("shutter", usual)
        bench.check_exposure()
        bench.check_manual(refuse=plan.checks)
        check_shutter(plan, bench)
        manifest = _manifest(plan, bench)
        if plan.ambient and bench.dome.runs_itself:
            raise RtilabError(f"plan {plan.name}: a dome that runs itself cannot take an ambient frame")
        if not (self.path / ANALYSIS).exists():
            check_analysis(plan, bench)
        if not resume and (
            lack := lack_of_space(self.path, len(manifest.shots), bench.camera.typical_shot()[1])
        ):
            raise RtilabError(lack)
        with ExitStack() as closing:
            self.folder = CaptureWriter(self.path, manifest, resume=resume)
            closing.callback(self.folder.close)
            check_unchanged(self.folder, manifest)
            if self.folder.usual_shutter:
                self.folder.log("shutter", usual=None)
            take_edits(self.folder, plan, bench)
            self._broadcast = Broadcast(subscribers)
            closing.callback(self._broadcast.close)
            self.live = self._analysis()
            closing.callback(self.live.close)
            checker = Checker(manifest.shots, self.live.faults)
            self.runner = Runner(bench, self.folder, plan, checker, self._on_event, attended=attended)
            closing.callback(self.runner.close)
            for index in self.folder.frames:
                self.live.add(index)
            self._closing = closing.pop_all()

    def _analysis(self) -> LiveAnalysis:
        if self.plan.polarimetry:
            return Reducer(self.folder, self._on_event, self.plan.polarimetry)
        if self.plan.segment:
            return Segmenting(self.folder, self._on_event, stored_options(self.path))
        return LiveAnalysis(self.folder, self._on_event)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, FrameSaved):
            self.live.add(event.index)
        elif isinstance(event, MapUpdate) and event.is_settled and self.plan.stop_when_settled:
            self.runner.settle()
        self._broadcast(event)

    def shoot(self) -> Outcome:
        """Run the runner. If that completes the capture, the full-resolution map starts in the background."""
        self._result = None
        with prompt_threads:
            outcome = self.runner.run()
        if outcome != "aborted":
            self._result = self.live.finish()
        return outcome

    def run(self) -> CaptureResult:
        """Shoot, and wait for the map."""
        outcome, frames = self.shoot(), len(self.folder.frames)
        result = self._result.result() if self._result else None
        if isinstance(result, Segmentation):
            return CaptureResult(self.path, outcome, frames, result)
        return CaptureResult(self.path, outcome, frames, None, result)

    def choose(self, options: Options) -> None:
        """Change the analysis without shooting again. A finished capture's map is made anew."""
        store_options(self.path, options)
        self.live.choose(options)
        if self._result and self.plan.segment:
            self._result = self.live.finish()

    def close(self) -> None:
        """Wait for the map and the subscribers, and let go of the folder. Raises what a subscriber raised."""
        self._closing.close()
        if self._broadcast.errors and sys.exception() is None:
            raise self._broadcast.errors[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _manifest(plan: Plan, bench: Bench) -> Manifest:
    rig = plan.polarimetry.recorded(bench.rig) if plan.polarimetry else bench.rig
    return Manifest(
        rtilab=VERSION,
        created=now(),
        object=plan.object,
        plan=plan.model_dump(mode="json", exclude_defaults=True),
        rig=rig.model_dump(mode="json", exclude_none=True),
        camera={"model": bench.camera.describe(), **bench.camera.current_settings()},
        light_source=bench.rig.light_source,
        scale_mm=bench.rig.scale_mm,
        colour=bench.rig.calibration.colour if bench.rig.calibration else None,
        shots=plan.shots(bench.rig),
    )


def named(plan: Plan, name: str | None, notes: str | None = None) -> Plan:
    """The plan with its object's name or notes replaced."""
    subject = Subject(name=name or "", notes=notes or "").over(plan.object)
    return plan.model_copy(update={"object": subject})


def subscribers_for(
    on_frame: Callable[[FrameSaved], None] | None, on_event: Subscriber | None
) -> list[Subscriber]:
    subscribers = [on_event] if on_event else []
    if on_frame:
        subscribers.append(lambda event: on_frame(event) if isinstance(event, FrameSaved) else None)
    return subscribers


def capture(
    plan: PathLike | Plan,
    rig: PathLike | Rig,
    folder: PathLike,
    *,
    resume: bool = False,
    name: str | None = None,
    notes: str | None = None,
    on_frame: Callable[[FrameSaved], None] | None = None,
    on_event: Subscriber | None = None,
) -> CaptureResult:
    """Connect, shoot `plan` into `folder`, and segment it.

    Args:
        plan: A plan, its file, or a bundled name such as "ring24".
        rig: A rig, its file, a bundled name such as "simulated", or "replay:STACK".
        folder: The capture folder. One that holds a capture is refused without `resume`.
        resume: Keep the folder's frames, and shoot the rest.
        name: Replaces the name of the plan's object.
        notes: Replaces its notes.
        on_frame: Gets each frame once it is on disk.
        on_event: Gets every event of the runner and the live map.

    The callbacks run on their own threads. If one raises, the capture finishes first and the error follows.
    """
    plan, rig = named(load_plan(plan), name, notes), load_rig(rig)
    if plan.objects or plan.repeat:
        raise RtilabError(f"plan {plan.name} has objects or repeat, and so needs capture_series")
    plan.shots(rig)
    check_destination(Path(folder), resume=resume)
    subscribers = subscribers_for(on_frame, on_event)
    with (
        terminating_cleanly(),
        Bench(rig) as bench,
        Capture(plan, bench, folder, resume=resume, subscribers=subscribers) as running,
    ):
        return running.run()
