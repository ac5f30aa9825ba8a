"""The device work behind the set-up screen. Each method queues a job on the session and returns at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rtilab.acquire.leds import Led
from rtilab.acquire.session import Session
from rtilab.acquire.setup.exposure import Exposure, auto_expose
from rtilab.acquire.setup.focus import live_view
from rtilab.acquire.setup.snapshot import Snapshot, snap
from rtilab.core.errors import RtilabError


@dataclass(frozen=True)
class Seen:
    shot: Snapshot
    title: str
    is_live: bool = False


@dataclass(frozen=True)
class Settings:
    current: dict[str, str]
    choices: dict[str, list[str]]
    automatic: list[str]


@dataclass(frozen=True)
class NoLiveView:
    pass


@dataclass(frozen=True)
class JobEnded:
    name: str
    succeeded: bool


ViewfinderEvent = Seen | Settings | NoLiveView | Exposure | JobEnded


class _Cancelled(Exception):
    pass


class Viewfinder:
    def __init__(self, session: Session, emit: Callable[[ViewfinderEvent], object]) -> None:
        self._session, self._bench, self._emit = session, session.bench, emit
        self._is_closed = False
        white = {number: led for number, led in enumerate(self._bench.rig.leds, 1) if led.band == "white"}
        self.numbers = sorted(white, key=lambda number: round(abs(white[number].elevation - 45) / 10))
        """The lights to focus by, those that show relief and fill the frame first. Never UV or IR."""

    @property
    def led(self) -> Led:
        if not self.numbers:
            raise RtilabError("the rig has no white light to focus by")
        return self._bench.rig.leds[self.numbers[0] - 1]

    def _submit(self, name: str, job: Callable[[], object]) -> None:
        done = []

        def unless_closed() -> None:
            try:
                if not self._is_closed:
                    job()
                    done.append(True)
            except _Cancelled:
                pass

        self._session.submit(unless_closed).add_done_callback(
            lambda _: self._emit(JobEnded(name, bool(done)))
        )

    def _show(self, shot: Snapshot, title: str, *, is_live: bool = False) -> None:
        shot.preview  # noqa: B018 (made here, so that the screen's thread need not)
        self._emit(Seen(shot, title, is_live))

    def _report_settings(self) -> None:
        camera = self._bench.camera
        self._emit(Settings(camera.current_settings(), camera.setting_choices(), camera.automatic_settings()))

    def read_settings(self) -> None:
        self._submit("settings", self._report_settings)

    def change(self, name: str, value: str) -> None:
        self._submit("settings", lambda: self._bench.camera.change_setting(name, value))
        self.read_settings()

    def look(self) -> None:
        def job() -> None:
            if shot := live_view(self._bench):
                self._show(shot, "Live view", is_live=True)
            else:
                self._emit(NoLiveView())

        self._submit("look", job)

    def light(self, *, on: bool) -> None:
        """The lamp's own timer ends the light at the rig's limit, and nothing here relights it."""
        lamp = self._bench.lamp
        self._submit("light", (lambda: lamp.on(self.led)) if on else lamp.off)

    def next_light(self) -> None:
        self.numbers = self.numbers[1:] + self.numbers[:1]

    def test_shot(self) -> None:
        self._submit(
            "shot", lambda: self._show(snap(self._bench, self.led), f"Test shot, LED {self.numbers[0]}")
        )

    def expose_for(self, leds: Sequence[Led]) -> None:
        def follow(done: int, shot: Snapshot) -> None:
            if self._is_closed or self._session.is_closing:
                raise _Cancelled
            self._show(shot, f"Finding the exposure: light {done + 1} of {len(leds)}")

        self._submit("exposure", lambda: self._emit(auto_expose(self._bench, leds, follow)))
        self.read_settings()

    def close(self) -> None:
        """Drop what is queued, undo an unfinished exposure search, and darken the dome."""
        self._is_closed = True
        if not self._session.is_closing:
            self._session.submit(self._bench.lamp.off)
