"""The console on a rig."""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from rich.text import Text
from textual.binding import Binding, BindingType

from rtilab.acquire import events
from rtilab.acquire.bench import Bench
from rtilab.acquire.capture import named
from rtilab.acquire.plan import Plan, plans_for
from rtilab.acquire.session import Connected, JobFailed, ObjectBegun, Session
from rtilab.console.base_app import SHARED_KEYS, BaseApp
from rtilab.console.dialogs import Ask, Pick
from rtilab.console.setup_screen import SetupScreen
from rtilab.core.text import printable
from rtilab.segment.result import Segmentation
from rtilab.stack.lights import angles
from rtilab.stack.manifest import Subject

State = Literal["ready", "shooting", "paused", "stopped", "done"]
ALLOWED: dict[str, set[State]] = {
    "shoot": {"ready"},
    "pause": {"shooting"},
    "resume": {"paused", "stopped"},
    "abort": {"shooting", "paused"},
    "retake": {"shooting", "paused", "done"},
    "next_object": {"stopped", "done"},
    "name": {"ready"},
    "plan": {"ready"},
    "set_up": {"ready"},
}
SEGMENTING = {
    "tool",
    "clear",
    "classes",
    "method",
    "finish",
    "name_classes",
    "keep_model",
    "open_model",
    "relight",
}


class CaptureApp(BaseApp):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "shoot", "Shoot", tooltip="Shoot; then pause and resume"),
        Binding("space", "pause", "Pause"),
        Binding("space", "resume", "Resume"),
        Binding("n", "name", "Name", tooltip="Name the object; after a capture, go on to the next"),
        Binding("n", "next_object", "Next"),
        Binding("p", "plan", "Plan", tooltip="Pick the lights to shoot"),
        Binding("s", "set_up", "Set up", tooltip="Live view, focus and exposure, before an object is shot"),
        Binding("a", "abort", "Abort", tooltip="Stop shooting and keep the frames"),
        Binding("t", "retake", "Retake", tooltip="Shoot a frame again; the old one goes to extras/"),
        *SHARED_KEYS,
    ]

    def __init__(self, bench: Bench, plan: Plan, home: Path, *, start: bool = False) -> None:
        super().__init__(plan.analysis)
        self._given_plan, self._start, self._objects = plan, start, iter(plan.objects)
        self.plan = plan.model_copy(update={"object": self._next_listed(plan.object)})
        self.state: State = "ready"
        self.session = Session(bench, home, self.post)
        self.closing.callback(self.session.close)
        self.folder: Path | None = None
        self._latest = 0

    @property
    def analysis(self) -> Session:
        return self.session

    def on_mount(self) -> None:
        self.details.border_title = "Rig"
        self.details.update("Connecting")
        self.session.connect()
        self._get_ready()
        if self._start:
            self.action_shoot()

    def _get_ready(self) -> None:
        self.folder, self._shots = None, self.plan.shots(self.session.bench.rig)
        self.dome.plan(np.array([shot.direction for shot in self._shots]))
        self.bar.update(total=len(self._shots), progress=0)
        self._show_options()
        self._enter("ready", f"{len(self._shots)} frames planned. Space shoots; s sets up.")

    def _enter(self, state: State, message: str, style: str = "") -> None:
        self.state = state
        self.say(message, style)
        facts = self.plan.object.name or "unnamed object", self.plan.name, self.session.bench.rig.name
        self.heading.update(
            Text.assemble(
                (" rtilab ", "bold reverse"),
                (f" {state.upper()} ", "bold #ffe14d"),
                printable(" · ".join(facts)),
            )
        )
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.offers(action) and (action not in ALLOWED or self.state in ALLOWED[action])

    def offers(self, action: str) -> bool:
        return self.plan.segment or action.partition("(")[0] not in SEGMENTING

    def _show_options(self) -> None:
        super()._show_options()
        self.query_one("#classes").display = self.plan.segment
        if self.plan.polarimetry:
            self.map.border_title = "Air calibration" if self.plan.polarimetry.air else "Mueller matrix"
        elif not self.plan.segment:
            self.map.border_title = "This plan does not segment"

    def handle(self, event: object) -> None:
        if self.state != "ready":
            super().handle(event)
        match event:
            case Connected():
                exposure = "unknown" if event.exposure_s is None else f"{event.exposure_s:g} s"
                lines = f"Dome: {event.dome}", f"Camera: {event.camera}", f"Exposure: {exposure}"
                self.details.update(
                    Text("\n".join([*map(printable, lines), f"LED limit: {event.limit_s:g} s"]))
                )
            case ObjectBegun():
                self.folder = event.folder
                self.clear_results()
                # Choices made while the capture was being set up.
                if self.session.capture and self.session.capture.plan.analysis != self.options:
                    self.session.choose(self.options)
            case events.Started() | events.Resumed():
                self._enter("shooting", "Shooting")
            case events.Shooting():
                self.dome.mark(event.index, "lit")
            case events.FrameSaved():
                self._latest = event.index
                self.dome.mark(event.index, "done")
                self.bar.update(progress=event.saved)
                self.say(f"{event.saved}/{event.total} frames, {event.seconds_left:.0f} s left")
            case events.ShotFailed():
                self.dome.mark(event.index, "failed")
                self.tell(f"Frame {event.index + 1}: {event.message}", is_error=True)
            case events.Paused():
                self._enter("paused", f"Paused. {event.reason}", "#ff8866" if event.reason else "")
            case events.Finished(outcome="complete" | "settled"):
                self._enter("done", f"Frames saved in {self.folder}")
            case events.Finished():
                self.dome.darken()
                self._enter("stopped", f"Stopped; saved frames are in {self.folder}")
            case Segmentation() if self.state == "done":
                self.say(f"Saved in {self.folder}")
            case JobFailed():
                self.tell(event.message, is_error=True)
                self._enter("stopped" if self.folder else "ready", event.message, "#ff8866")

    def action_shoot(self) -> None:
        self._enter("shooting", "Starting")
        self.session.begin(self.plan.model_copy(update={"analysis": self.options}))

    def action_set_up(self) -> None:
        rig = self.session.bench.rig
        leds = [rig.leds[number - 1] for number in dict.fromkeys(shot.light for shot in self._shots)]
        self.push_screen(SetupScreen(self.session, leds), lambda _: self.session.connect())

    def action_pause(self) -> None:
        if self.session.capture:
            self.session.capture.runner.pause()
            self.say("Pausing after this frame")

    def action_resume(self) -> None:
        if self.state == "stopped":
            self.session.carry_on()
        elif self.session.capture:
            self.session.capture.runner.resume()

    def action_abort(self) -> None:
        self.session.abort()

    def action_retake(self) -> None:
        azimuths, elevations = angles(np.array([shot.direction for shot in self._shots]))
        choices = [
            f"frame {number}: azimuth {azimuth:.0f}°, elevation {elevation:.0f}° ({state})"
            for number, (azimuth, elevation, state) in enumerate(
                zip(azimuths, elevations, self.dome.states, strict=True), 1
            )
        ]
        self.push_screen(
            Pick("Retake", choices, self._latest),
            lambda index: None if index is None else self.session.retake(index),
        )

    def action_name(self) -> None:
        self._ask_for_object(self.plan.object.name, self.plan.object.notes)

    def action_next_object(self) -> None:
        listed = self._next_listed(Subject())
        self._ask_for_object(listed.name, listed.notes)

    def _next_listed(self, otherwise: Subject) -> Subject:
        listed = next(self._objects, otherwise)
        return Subject(name=listed.name, notes=listed.notes or self._given_plan.object.notes)

    def _ask_for_object(self, name: str, notes: str) -> None:
        def take(answers: list[str] | None) -> None:
            if answers:
                self.plan = self.plan.model_copy(
                    update={"object": Subject(name=answers[0], notes=answers[1])}
                )
                self.session.end_object()
                # The next object's classes come in their own order.
                self.choose(names=())
                self._get_ready()

        self.push_screen(Ask("Object", {"Name": name, "Notes": notes}), take)

    def action_plan(self) -> None:
        rig = self.session.bench.rig
        plans = [self._given_plan, *(plan for plan in plans_for(rig) if plan.name != self._given_plan.name)]

        def take(index: int | None) -> None:
            if index is not None:
                self.plan = named(plans[index], self.plan.object.name, self.plan.object.notes)
                self._get_ready()

        choices = [f"{plan.name}: {plan.description or f'{len(plan.shots(rig))} lights'}" for plan in plans]
        self.push_screen(Pick("Plan", choices, [plan.name for plan in plans].index(self.plan.name)), take)
