"""An operator's sitting: one connected rig, and one object after another."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path

from rtilab.acquire.bench import Bench
from rtilab.acquire.capture import Capture
from rtilab.acquire.events import Event
from rtilab.acquire.plan import Plan
from rtilab.acquire.resuming import begun_plan
from rtilab.core.errors import RtilabError, explain
from rtilab.core.outputs import MANIFEST
from rtilab.core.text import as_file_name
from rtilab.segment.options import Options
from rtilab.stack.capture_folder import CaptureFolder


@dataclass(frozen=True)
class Connected:
    dome: str
    camera: str
    exposure_s: float | None
    limit_s: float


@dataclass(frozen=True)
class ObjectBegun:
    folder: Path


@dataclass(frozen=True)
class JobFailed:
    message: str


SessionEvent = Event | Connected | ObjectBegun | JobFailed


def folder_for(home: Path, name: str) -> Path:
    """Make a new folder, named by today's date and the object."""
    stem = f"{date.today()}-{as_file_name(name) or 'object'}"
    for number in count(1):
        with suppress(FileExistsError):
            (folder := home / (f"{stem}-{number}" if number > 1 else stem)).mkdir(parents=True)
            break
    return folder


class Session:
    """No method but `close` blocks: device work runs in order on one thread and reports to `emit`."""

    def __init__(self, bench: Bench, home: Path, emit: Callable[[SessionEvent], None]) -> None:
        self.bench, self.home, self._emit = bench, home, emit
        self.capture: Capture | None = None
        self._devices = ThreadPoolExecutor(1, thread_name_prefix="devices")
        self._is_open = self._is_closing = self._is_aborted = False

    @property
    def is_closing(self) -> bool:
        """Long jobs should watch this, and give up."""
        return self._is_closing

    def submit(self, job: Callable[[], object]) -> Future[None]:
        """Run `job` with the rig connected, once earlier jobs are done."""

        def guarded() -> None:
            try:
                if not self._is_closing:
                    self._connect()
                    job()
            except Exception as error:
                self._emit(JobFailed(explain(error)))

        return self._devices.submit(guarded)

    def _connect(self) -> None:
        if not self._is_open:
            self.bench.open()
            self._is_open = True
            self._describe()

    def _describe(self) -> None:
        dome, camera = self.bench.dome, self.bench.camera
        self._emit(
            Connected(dome.describe(), camera.describe(), camera.exposure_s(), self.bench.lamp.limit_s)
        )

    def connect(self) -> None:
        """Connect if need be, and report the devices as they are now."""
        self.submit(self._describe if self._is_open else lambda: None)

    def unfinished(self, name: str) -> Path | None:
        """The newest capture of the object with this name that can be resumed."""
        found = []
        for manifest in self.home.glob(f"*/{MANIFEST}") if name else ():
            with suppress(RtilabError, OSError):
                folder = CaptureFolder(manifest.parent)
                if folder.manifest.object.name.casefold() == name.casefold() and not folder.is_complete:
                    found.append((folder.manifest.created, folder.path))
        return max(found)[1] if found else None

    def begin(self, plan: Plan, resume: Path | None = None) -> None:
        """Shoot a new object into a folder of its own, or `resume` a folder under its own plan."""

        def job() -> None:
            folder = resume or folder_for(self.home, plan.object.name)
            try:
                self.capture = capture = Capture(
                    begun_plan(CaptureFolder(resume), plan.object) if resume else plan,
                    self.bench,
                    folder,
                    resume=bool(resume),
                    subscribers=[self._emit],
                    attended=True,
                )
            except RtilabError:
                with suppress(OSError):
                    folder.rmdir()
                raise
            self._emit(ObjectBegun(folder))
            if self._is_aborted:
                capture.runner.abort()
            capture.shoot()

        self.end_object()
        self._is_aborted = False
        self.submit(job)

    def carry_on(self) -> None:
        """Shoot whatever the current object still lacks."""
        self._is_aborted = False
        self.submit(self._shoot)

    def _shoot(self) -> None:
        if self.capture and self.capture.runner.has_work and not self._is_aborted:
            self.capture.shoot()

    def abort(self) -> None:
        """End the run, be it still starting, and any that a retake has queued behind it."""
        self._is_aborted = True
        if self.capture:
            self.capture.runner.abort()

    def retake(self, index: int) -> None:
        if self.capture:
            self.capture.runner.retake(index)
            self.carry_on()

    def choose(self, options: Options) -> None:
        if self.capture:
            self.capture.choose(options)

    def probe(self, x: int, y: int) -> None:
        if self.capture:
            self.capture.live.probe(x, y)

    def end_object(self) -> None:
        """Let go of the current object, so that later choices no longer change its results."""
        capture, self.capture = self.capture, None
        if capture:
            self._devices.submit(capture.close)

    def close(self) -> None:
        """End any run, darken the dome, and wait for a map that is being saved."""
        self._is_closing = True
        self.abort()
        self._devices.shutdown()
        try:
            self.bench.close()
        finally:
            if self.capture:
                self.capture.close()
