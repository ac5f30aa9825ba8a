"""The console on a rig."""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from rich.text import Text
from textual.binding import Binding, BindingType

from rtilab.acquire import events
from rtilab.acquire.bench import Bench
from rtilab.acquire.plan import Plan, plans_for
from rtilab.acquire.resuming import begun_plan
from rtilab.acquire.session import Connected, JobFailed, ObjectBegun, Session
from rtilab.console.dialogs import Ask, Pick
from rtilab.console.editing_app import EditingApp
from rtilab.console.keys import LOOKING, SHARED_KEYS
from rtilab.console.retake_screen import RetakeScreen
from rtilab.console.setup_screen import SetupScreen
from rtilab.core.errors import RtilabError
from rtilab.core.outputs import RESULTS
from rtilab.core.text import printable
from rtilab.segment.options import Options, stored_options
from rtilab.segment.result import Segmentation
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.lights import angles
from rtilab.stack.manifest import Subject
from rtilab.workbench.editor import Editor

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
SHOOTING_ONLY = {*ALLOWED, *LOOKING}
"""The actions that a plan which does not segment still has."""
ASKED = {"name": "Name", "notes": "Notes", "accession": "Accession number", "stage": "Treatment stage"}
KEPT_CHOICES = ("method", "by", "classes", "roi", "exclude", "seed")
"""What carries over to the next object, as a model does. Names, strokes and polygons are one object's own."""


class CaptureApp(EditingApp):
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
        self.session = Session(bench, home, self.post)
        super().__init__(Editor(plan.analysis, self.session.choose))
        self._given_plan, self._start, self._objects = plan, start, iter(plan.objects)
        self.plan = plan.model_copy(update={"object": self._next_listed(plan.object)})
        self.state: State = "ready"
        self.closing.callback(self.session.close)
        self.folder: Path | None = None
        self._latest = 0
        self._is_resuming = False
        self._saved_model: Path | None = None

    def probe(self, x: int, y: int) -> None:
        self.session.probe(x, y)

    def results_folder(self) -> Path:
        if self.folder is None:
            raise RtilabError("no object has been shot yet")
        return self.folder / RESULTS

    def use_model(self, path: Path) -> None:
        super().use_model(path)
        self._saved_model = path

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
        self.begin_object(self.options, self.plan.object.name)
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
        return self.plan.segment or action.partition("(")[0] in SHOOTING_ONLY

    def _show_options(self) -> None:
        super()._show_options()
        self.query_one("#classes").display = self.plan.segment
        if self.plan.polarimetry:
            self.map.border_title = "Air calibration" if self.plan.polarimetry.air else "Mueller matrix"
        elif not self.plan.segment:
            self.map.border_title = "This plan does not segment"

    def handle(self, event: object) -> None:
        # Until an object has begun, what comes is the last one's.
        if self.folder:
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
                # Choices made while the capture was being set up.
                capture = self.session.capture
                if capture and not self._is_resuming and capture.plan.analysis != self.options:
                    self.session.choose(self.options)
            case events.Started():
                for index in event.saved:
                    self._offer(index)
                self.bar.update(progress=len(event.saved))
                self._enter("shooting", "Shooting")
            case events.Resumed():
                self._enter("shooting", "Shooting")
            case events.Shooting():
                self.dome.mark(event.index, "lit")
            case events.FrameSaved():
                self._latest, self.views.paged = event.index, None
                self._offer(event.index)
                self.bar.update(progress=event.saved)
                self.say(f"{event.saved}/{event.total} frames, {event.seconds_left:.0f} s left")
            case events.BracketSaved():
                self.say(f"Frame {event.index + 1} at {event.record.stops:+g} stops")
            case events.ShotFailed():
                self.dome.mark(event.index, "failed")
                self.tell(f"Frame {event.index + 1}: {event.message}", is_error=True)
            case events.Paused():
                if event.reason:
                    self.bell()
                self._enter("paused", f"Paused. {event.reason}", "#ff8866" if event.reason else "")
            case events.Finished(outcome="complete" | "settled"):
                self.bell()
                self._enter("done", f"Frames saved in {self.folder}")
            case events.Finished():
                self.bell()
                self.dome.darken()
                self._enter("stopped", f"Stopped; saved frames are in {self.folder}")
            case Segmentation() if self.state == "done":
                self.say(f"Saved in {self.folder}")
            case JobFailed():
                self.bell()
                self.tell(event.message, is_error=True)
                self._enter("stopped" if self.folder else "ready", event.message, "#ff8866")

    def _offer(self, index: int) -> None:
        self.dome.mark(index, "done")
        if capture := self.session.capture:
            manifest = capture.folder.manifest
            with self.trying():
                band = manifest.shots[index].band
                remark = "" if band == manifest.main_band else band.upper()
                self.editor.frames.offer(index, capture.folder.stack(only=index), remark)
                self.editor.announce()

    def action_shoot(self) -> None:
        self._is_resuming = False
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
            f"{number:3} az {azimuth:3.0f}° el {elevation:2.0f}° {state}"
            for number, (azimuth, elevation, state) in enumerate(
                zip(azimuths, elevations, self.dome.states, strict=True), 1
            )
        ]
        shown = self._latest if self.views.paged is None else self.views.paged
        self.push_screen(
            RetakeScreen(choices, self.editor.frames.offered, shown),
            lambda index: None if index is None else self.session.retake(index),
        )

    def action_name(self) -> None:
        self._ask_for_object(self.plan.object)

    def action_next_object(self) -> None:
        self._ask_for_object(self._next_listed(Subject()))

    def _next_listed(self, otherwise: Subject) -> Subject:
        shared = self._given_plan.object.model_copy(update={"name": "", "accession": ""})
        return next(self._objects, otherwise).over(shared)

    def _next_options(self) -> Options:
        kept = {key: getattr(self.options, key) for key in KEPT_CHOICES}
        options = self._given_plan.analysis.overridden(**kept, model=self.options.model)
        if self._saved_model and self.options.teach:
            return options.overridden(method="materials", model=self._saved_model)
        return options

    def _ask_for_object(self, suggested: Subject) -> None:
        def take(answers: list[str] | None) -> None:
            if not answers:
                return
            subject = suggested.model_copy(update=dict(zip(ASKED, answers, strict=True)))
            self.plan = self.plan.model_copy(update={"object": subject})
            self.session.end_object()
            if self.folder:
                self.editor.begin(self._next_options())
            self._get_ready()
            if folder := self.session.unfinished(subject.name):
                choices = [f"Resume {folder.name}", "Start again, in a new folder"]
                self.push_screen(
                    Pick("This object's capture is unfinished", choices),
                    lambda index: self._resume(folder) if index == 0 else None,
                )

        self.push_screen(
            Ask("Object", {label: getattr(suggested, key) for key, label in ASKED.items()}), take
        )

    def _resume(self, folder: Path) -> None:
        with self.trying():
            options = stored_options(folder)
            self.plan = begun_plan(CaptureFolder(folder), self.plan.object)
            self._get_ready()
            self.begin_object(options, self.plan.object.name)
            self._is_resuming = True
            self._enter("shooting", "Resuming")
            self.session.begin(self.plan, folder)

    def action_plan(self) -> None:
        rig = self.session.bench.rig
        plans = [self._given_plan, *(plan for plan in plans_for(rig) if plan.name != self._given_plan.name)]

        def take(index: int | None) -> None:
            if index is not None:
                self.plan = plans[index].model_copy(update={"object": self.plan.object})
                self._get_ready()

        choices = [f"{plan.name}: {plan.description or f'{len(plan.shots(rig))} lights'}" for plan in plans]
        self.push_screen(Pick("Plan", choices, [plan.name for plan in plans].index(self.plan.name)), take)
