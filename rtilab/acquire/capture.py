"""Capture one object: the runner, the folder and live segmentation, joined."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rtilab.acquire.bench import Bench
from rtilab.acquire.events import Broadcast, Event, FrameSaved, Outcome, Subscriber
from rtilab.acquire.plan import Plan, load_plan
from rtilab.acquire.reducer import Measurement, Reducer
from rtilab.acquire.rig import Rig, load_rig
from rtilab.acquire.room import lack_of_room
from rtilab.acquire.runner import Runner
from rtilab.acquire.signals import terminating_cleanly
from rtilab.acquire.suitability import check_analysis
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.threads import prompt_threads
from rtilab.core.version import VERSION
from rtilab.segment.live import MapUpdate
from rtilab.segment.options import ANALYSIS, RESULTS, Options, store_options, stored_options
from rtilab.segment.result import Segmentation
from rtilab.segment.worker import LiveSegmenter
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
        self.plan, self.path = plan, Path(folder)
        self._map: Future[Segmentation] | None = None
        self._measurement: Measurement | None = None
        bench.check_exposure()
        bench.check_manual(refuse=plan.checks)
        manifest = _manifest(plan, bench)
        if plan.ambient and bench.dome.runs_itself:
            raise RtilabError(f"plan {plan.name}: a dome that runs itself cannot take an ambient frame")
        if not (self.path / ANALYSIS).exists():
            check_analysis(plan, bench)
        if not resume and (
            lack := lack_of_room(self.path, len(manifest.shots), bench.camera.typical_shot()[1])
        ):
            raise RtilabError(lack)
        with ExitStack() as closing:
            self.folder = CaptureWriter(self.path, manifest, resume=resume)
            closing.callback(self.folder.close)
            _check_unchanged(self.folder, manifest)
            if not (self.path / ANALYSIS).exists():
                store_options(self.path, plan.analysis)
            options = stored_options(self.path)
            self._broadcast = Broadcast(subscribers)
            closing.callback(self._broadcast.close)
            self.runner = Runner(bench, self.folder, plan, self._on_event, attended=attended)
            closing.callback(self.runner.close)
            self.live = LiveSegmenter(
                manifest.lights, lambda index: self.folder.stack(only=index), options, self._on_event
            )
            closing.callback(self._close_live)
            self._reducer = plan.polarimetry and Reducer(plan.polarimetry, self.folder, self._on_event)
            if self._reducer:
                closing.callback(self._reducer.close)
            for index in self.folder.frames if plan.segment else ():
                self.live.add(index)
            self._closing = closing.pop_all()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, FrameSaved) and self.plan.segment:
            self.live.add(event.index)
        elif isinstance(event, FrameSaved) and self._reducer:
            self._reducer.add(event.index)
        elif isinstance(event, MapUpdate) and event.is_settled and self.plan.stop_when_settled:
            self.runner.settle()
        self._broadcast(event)

    def shoot(self) -> Outcome:
        """Run the runner. If that completes the capture, the full-resolution map starts in the background."""
        self._map = self._measurement = None
        with prompt_threads:
            outcome = self.runner.run()
        if outcome != "aborted" and self.plan.segment:
            self._map = self.live.finish(self.folder.stack(), self.path / RESULTS)
        elif outcome != "aborted" and self._reducer:
            self._measurement = self._reducer.finish()
        return outcome

    def run(self) -> CaptureResult:
        """Shoot, and wait for the map."""
        outcome = self.shoot()
        segmentation = self._map.result() if self._map else None
        return CaptureResult(self.path, outcome, len(self.folder.frames), segmentation, self._measurement)

    def choose(self, options: Options) -> None:
        """Change the analysis without shooting again. A finished capture's results are made anew."""
        store_options(self.path, options)
        self.live.choose(options)
        if self._map:
            self._map = self.live.finish(self.folder.stack(), self.path / RESULTS)

    def _close_live(self) -> None:
        self.live.close(wait=self._map is not None and sys.exception() is None)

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
        shots=plan.shots(bench.rig),
    )


def _check_unchanged(folder: CaptureWriter, wanted: Manifest) -> None:
    """Refuse to add frames that would not belong with those in the folder."""
    begun, place = folder.manifest, f"{folder.path} was begun with"
    if begun.shots != wanted.shots:
        raise RtilabError(
            f"{place} plan {begun.plan.get('name')} on rig {begun.rig.get('name')}, "
            "whose lights differ from these"
        )
    if wanted.object.name not in ("", begun.object.name) and begun.object.name:
        raise RtilabError(f"{place} the object '{begun.object.name}', not '{wanted.object.name}'")
    if begun.plan.get("ambient") != wanted.plan.get("ambient"):
        raise RtilabError(f"{place} 'ambient: {str(begun.plan.get('ambient', False)).lower()}'")
    if not folder.is_complete and (changes := begun.changes(wanted.camera)):
        raise RtilabError(
            f"{place} other camera settings: {changes}. Set them back, or choose another folder"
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
    """Connect, shoot `plan` into `folder`, and segment it. Plans and rigs are paths or bundled names.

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
