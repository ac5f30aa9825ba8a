"""The terminal UI. It commands and watches; the work happens in `acquire` and `segment`."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rtilab.acquire.bench import Bench
from rtilab.acquire.capture import named
from rtilab.acquire.plan import load_plan, plans_for
from rtilab.acquire.rig import DeviceEntry, load_rig
from rtilab.acquire.signals import discard_output, terminating_cleanly
from rtilab.console.base_app import BaseApp
from rtilab.console.capture_app import CaptureApp
from rtilab.console.review_app import ReviewApp
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, check_output_folder
from rtilab.stack.opening import open_stack
from rtilab.stack.stack import Stack

DEMO_SHOT_S = 0.45
# How long the screen may take to close, once the devices have stopped.
SCREEN_GRACE_S = 3
INTERRUPTED = 130


def run_console(
    stack: PathLike | Stack | None = None,
    *,
    rig: PathLike | None = None,
    plan: PathLike | None = None,
    out: PathLike = "captures",
) -> None:
    """Open the console on stored frames, or on a rig (by default the simulated one)."""
    if stack is not None and (rig or plan):
        raise RtilabError(
            "give either a stack or a rig; to replay a stack as a capture, use --rig replay:STACK"
        )
    if stack is not None:
        _run(ReviewApp(open_stack(stack), Path(out)))
        return
    check_output_folder(out)
    bench = Bench(load_rig(rig or "simulated"))
    chosen = load_plan(plan or next(iter(plans_for(bench.rig)), "dome"))
    chosen.shots(bench.rig)
    _run(CaptureApp(bench, chosen, Path(out)))


def run_demo(out: PathLike = "captures") -> None:
    """The console on the simulated rig, shooting at once and slowly enough to watch."""
    check_output_folder(out)
    rig = load_rig("simulated")
    camera = DeviceEntry.model_validate(rig.camera.model_dump() | {"shot_s": DEMO_SHOT_S})
    bench = Bench(rig.model_copy(update={"camera": camera}))
    _run(CaptureApp(bench, named(load_plan("ring24"), "demo coin"), Path(out), start=True))


def _run(app: BaseApp) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise RtilabError("the console needs a terminal; scripts use 'rtilab capture' and 'rtilab segment'")
    stopping, closed = threading.Event(), threading.Event()
    with terminating_cleanly(stopping.set), ThreadPoolExecutor(1, "watch") as watcher:
        was_stopped = watcher.submit(_stop_devices, app, stopping, closed)
        try:
            app.run()
        finally:
            closed.set()
    if was_stopped.result():
        raise KeyboardInterrupt
    if app.return_code:
        raise RtilabError("the console stopped on an error; saved frames are safe")


def _stop_devices(app: BaseApp, stopping: threading.Event, closed: threading.Event) -> bool:
    """Whether a signal or a hang-up ended the app. Textual waits for ever on a dead or stalled terminal."""
    while not (closed.wait(0.05) or stopping.is_set()) and os.isatty(1):
        pass
    if not os.isatty(1):
        discard_output([1, 2])
        stopping.set()
    if stopping.is_set() and not closed.is_set():
        app.exit()
    try:
        app.release()
    finally:
        if not closed.wait(SCREEN_GRACE_S):
            os._exit(INTERRUPTED)
    return stopping.is_set()
