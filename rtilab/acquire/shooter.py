"""Take single shots, and get each onto the disk before anything else can go wrong."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import CameraFile, DeviceError
from rtilab.acquire.look import Look, look_at
from rtilab.acquire.run_state import RunState, Take
from rtilab.acquire.shutter import Shutter
from rtilab.core.errors import RtilabError
from rtilab.stack.capture_writer import CaptureWriter
from rtilab.stack.frame import Frame
from rtilab.stack.journal import ShotRecord

T = TypeVar("T")
MOST_SHOTS_TO_AGREE = 6


@dataclass(eq=False)
class Taken:
    """A shot in extras/ that is not yet journalled."""

    record: ShotRecord
    details: dict[str, Any] = field(default_factory=dict)
    """For its journal line."""
    problem: str = ""
    look: Look | None = None
    picture: Frame | None = None
    """Reduced, in linear light."""


class Shooter:
    """A take of None means a shot with the dome dark."""

    def __init__(
        self, bench: Bench, folder: CaptureWriter, state: RunState, shutter: Shutter, *, looks: bool
    ) -> None:
        self._bench, self._folder, self._state, self._looks = bench, folder, state, looks
        self.shutter = shutter
        self.worker = ThreadPoolExecutor(1, thread_name_prefix="frames")
        """Stores and judges a shot during the next one. Ctrl-C does not reach it."""
        self._has_exif = False
        self.shot_bytes = bench.camera.typical_shot()[1]

    def _exposure_s(self, take: Take | None) -> float | None:
        """None for the camera's own. A dark shot has that of the main band."""
        manifest = self._folder.manifest
        planned = manifest.shots[take.index].exposure_s if take else manifest.main_exposure_s
        base = planned and self.shutter.nearest(planned)
        return (
            self.shutter.nearest((base or self.shutter.usual_s or 1) * 2**take.stops)
            if take and take.stops
            else base
        )

    def take(self, take: Take | None, then: Callable[[Taken], T]) -> Future[T]:
        """Returns once the camera is free again. The worker stores the shot and hands it to `then`."""
        bench, shot = self._bench, self._folder.manifest.shots[take.index] if take else None
        wanted, exposure_s = (shot and shot.angles) or {}, self._exposure_s(take)
        unusual = self.shutter.set(exposure_s)
        angles = {name: bench.mounts[name].turn_to(angle) for name, angle in wanted.items()}
        self._state.begin_shot()
        bench.camera.prepare()
        is_exposed, problem = False, ""
        try:
            if shot is None or bench.dome.runs_itself:
                bench.lamp.off()
                bench.camera.expose()
            else:
                with bench.lamp.lit(bench.rig.leds[shot.light - 1]):
                    bench.camera.expose()
                    is_exposed = True
        except DeviceError as error:
            if not is_exposed:
                raise
            # Left in the camera, the file could pass for the next light's.
            problem = str(error)
        details = {key: value for key, value in (("angles", angles), ("exposure_s", exposure_s)) if value}
        if not (files := bench.camera.download()):
            raise DeviceError("the camera sent no file")
        try:
            # Asking the camera takes time, so it is left to the files where they tell.
            if self._looks and not self._has_exif and (changes := self._changed_settings(unusual)):
                problem = f"the camera's settings changed: {changes}"
        except DeviceError as error:
            problem = str(error)
        finally:
            pending = self.worker.submit(lambda: then(self._store(take, files, details, problem)))
        return pending

    def _changed_settings(self, unusual: dict[str, str]) -> str:
        return self._folder.manifest.changes(self._bench.camera.current_settings(), unusual)

    def _store(
        self, take: Take | None, files: list[CameraFile], details: dict[str, Any], problem: str
    ) -> Taken:
        self.shot_bytes = sum(len(file.data) for file in files)
        taken = Taken(
            self._folder.receive(f"{take.index + 1:04d}" if take else "dark", files), details, problem
        )
        if self._looks and not problem:
            try:
                taken.look, taken.picture = self.examine(taken.record)
                self._has_exif = bool(taken.look.exposure)
            except RtilabError as error:
                taken.problem = f"the download is unusable: {str(error).replace(str(self._folder.path), '.')}"
        return taken

    def examine(self, record: ShotRecord) -> tuple[Look, Frame]:
        return look_at(self._folder.files_of(record), record.sha256)

    def take_whole(self, take: Take | None) -> Taken:
        """Take a shot and wait for it. Raises if it is damaged or its light failed."""
        taken = self.take(take, lambda taken: taken).result()
        if taken.problem:
            self._folder.keep(taken.record, "rejected", reason=taken.problem)
            raise DeviceError(taken.problem)
        return taken

    def take_confirmed(self, take: Take | None) -> Taken:
        """Shoot until two shots running agree, which shows that the last is of this light."""
        seen: list[Look] = []
        previous = self._state.begin_shot()
        for _ in range(MOST_SHOTS_TO_AGREE):
            taken = self.take_whole(take)
            if (look := taken.look) is None:
                return taken
            # The same bytes twice may be one stale file; a third time they are a noiseless camera.
            is_copy = bool(seen) and look.sha256 == seen[-1].sha256
            backers = seen[-2:] if is_copy else seen[-1:]
            if len(backers) == 1 + is_copy and all(map(look.matches, backers)):
                self._state.confirm(look, seen[0], previous)
                return taken
            seen.append(look)
            self._folder.keep(taken.record, "test")
        raise DeviceError(
            f"{MOST_SHOTS_TO_AGREE} shots under one light all differ: something is moving or flickering"
        )

    def test(self, index: int | None, *, confirmed: bool) -> Taken:
        """A shot that answers a question, and is kept in extras/."""
        take = None if index is None else Take(index)
        taken = self.take_confirmed(take) if confirmed or self._state.is_doubted else self.take_whole(take)
        self._folder.keep(taken.record, "test")
        return taken

    def wait(self) -> None:
        """Until every downloaded shot is dealt with."""
        self.worker.submit(lambda: None).result()
