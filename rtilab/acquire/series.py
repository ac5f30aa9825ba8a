"""Capture a list of objects, or one object on a timer, each into a folder of its own."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from rtilab.acquire.bench import Bench
from rtilab.acquire.capture import Capture, CaptureResult, named, subscribers_for
from rtilab.acquire.disk_space import lack_of_space
from rtilab.acquire.events import FrameSaved, Subscriber
from rtilab.acquire.plan import Plan, Repeat, load_plan
from rtilab.acquire.resuming import edits
from rtilab.acquire.rig import Rig, load_rig
from rtilab.acquire.signals import terminating_cleanly
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import MANIFEST, RESULTS
from rtilab.core.progress import report
from rtilab.core.text import as_file_name
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.capture_writer import check_destination
from rtilab.stack.manifest import Subject


@dataclass(frozen=True)
class Round:
    """One capture of a series."""

    plan: Plan
    folder: Path
    is_new_object: bool

    def begun(self) -> CaptureFolder | None:
        return CaptureFolder(self.folder) if (self.folder / MANIFEST).exists() else None


def rounds_of(plan: Plan, home: Path, *, resume: bool) -> list[Round]:
    """A plan with no objects and no repeat is one round, into `home` itself. Checks the folders."""
    if not (plan.objects or plan.repeat):
        rounds = [Round(plan, home, False)]
    elif (home / MANIFEST).exists():
        raise RtilabError(f"{home} holds a single capture: choose another folder for a series")
    else:
        rounds = []
        for subject in plan.objects or (plan.object,):
            named_here = subject.over(plan.object)
            single = plan.model_copy(update={"object": named_here, "objects": (), "repeat": None})
            for turn in range((plan.repeat or Repeat()).count):
                name = f"{len(rounds) + 1:04d}-{as_file_name(subject.name)}".rstrip("-")
                rounds.append(Round(single, home / name, bool(plan.objects) and turn == 0))
    for each in rounds:
        check_destination(each.folder, resume=resume)
    return rounds


def _wait_for_turn(previous: CaptureFolder, every_s: float) -> None:
    """Count from the last capture's own record, so that a resumed series keeps its pace."""
    elapsed = (datetime.now(UTC) - datetime.fromisoformat(previous.manifest.created)).total_seconds()
    due = time.monotonic() + every_s - max(elapsed, 0)
    while (left := due - time.monotonic()) > 0:
        report(f"Next capture in {left:.0f} s", round(every_s - left), round(every_s))
        time.sleep(min(left, 1))


def capture_series(
    plan: PathLike | Plan,
    rig: PathLike | Rig,
    folder: PathLike,
    *,
    resume: bool = False,
    name: str | None = None,
    notes: str | None = None,
    place: Callable[[Subject], None] | None = None,
    on_frame: Callable[[FrameSaved], None] | None = None,
    on_event: Subscriber | None = None,
) -> Iterator[CaptureResult]:
    """As `capture`, for any plan: shoots as it is iterated, and yields each capture's result.

    Args:
        folder: Gets a numbered capture folder for each of the plan's `objects` and each `repeat`. A plan
            with neither is shot into `folder` itself.
        resume: Skip the finished captures, and continue the unfinished one.
        place: Gets the next of the plan's `objects`, and returns once it is under the dome. Without it,
            `repeat.every_s` must give the seconds from one capture to the next.

    The other arguments are those of `capture`.
    """
    plan, rig = named(load_plan(plan), name, notes), load_rig(rig)
    shots, every_s = len(plan.shots(rig)), plan.repeat.every_s if plan.repeat else None
    if len(plan.objects) > 1 and not place and every_s is None:
        raise RtilabError(
            f"plan {plan.name} lists objects, so it needs a terminal to ask on, or repeat.every_s"
        )
    rounds, bench = rounds_of(plan, Path(folder), resume=resume), Bench(rig)
    unshot = sum(not each.folder.exists() for each in rounds)
    if unshot and (lack := lack_of_space(Path(folder), unshot * shots, bench.camera.typical_shot()[1])):
        raise RtilabError(lack)
    product = plan.polarimetry.result_name if plan.polarimetry else "labels.tif"
    previous, is_placed = None, False
    with ExitStack() as closing:
        with terminating_cleanly():
            closing.enter_context(bench)
        for each in rounds:
            begun = each.begun()
            is_placed = is_placed and not each.is_new_object
            is_shot = begun is not None and begun.is_complete
            has_results = not (plan.segment or plan.polarimetry) or (each.folder / RESULTS / product).exists()
            if begun and is_shot and len(rounds) > 1 and has_results and not edits(begun, each.plan):
                yield CaptureResult(
                    each.folder, "settled" if begun.missing else "complete", len(begun.frames), None
                )
                previous = begun
                continue
            # The caller's own code runs at each yield, with its own signal handlers and the dome dark.
            with terminating_cleanly():
                if place and plan.objects and not (is_placed or is_shot):
                    place(each.plan.object)
                    is_placed = True
                if every_s and previous and not begun:
                    _wait_for_turn(previous, every_s)
                subscribers = subscribers_for(on_frame, on_event)
                with Capture(
                    each.plan, bench, each.folder, resume=resume, subscribers=subscribers
                ) as running:
                    result, previous = running.run(), running.folder
            yield result
