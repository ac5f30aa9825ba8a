"""Frame, focus and expose, before an object is shot."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Footer, Static

from rtilab.acquire.leds import Led
from rtilab.acquire.session import Session
from rtilab.acquire.setup.exposure import Exposure
from rtilab.acquire.setup.focus import close_up, sharpness
from rtilab.acquire.setup.snapshot import Snapshot
from rtilab.acquire.setup.viewfinder import JobEnded, NoLiveView, Seen, Settings, Viewfinder
from rtilab.console.charts import Histogram, bars
from rtilab.console.dialogs import Overlay, Pick
from rtilab.console.graphics import HAS_GRAPHICS
from rtilab.console.picture import ARROWS, Picture
from rtilab.core.text import printable
from rtilab.stack.pictures import brightened
from rtilab.stack.region import Region

CLOSE_UPS = (256, 128, 512) if HAS_GRAPHICS else (64, 32, 256, 128)
LOOK_EVERY_S = 0.15
TREND = 19
WARNING = "#ff8866"


class SetupScreen(Overlay[None]):
    DEFAULT_CSS = """
    SetupScreen #setup-middle { height: 1fr; }
    SetupScreen #setup-readings { height: 6; }
    SetupScreen #setup-readings > * {
        width: 1fr; height: 6; border: round #39424e; border-title-color: #c8d2de;
        text-wrap: nowrap; text-overflow: ellipsis;
    }
    SetupScreen #setup-status { height: auto; max-height: 3; padding: 0 1; }
    """
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Back"),
        Binding("s,q,ctrl+c", "dismiss", show=False),
        Binding("f", "light", "Light"),
        Binding("n", "next_light", "Next LED"),
        Binding("space", "shoot", "Test shot"),
        Binding("z", "zoom", "Zoom"),
        Binding("c", "settings", "Camera"),
        Binding("e", "expose", "Auto exposure"),
        *(Binding(key, f"move({x}, {y})", show=False) for key, (x, y) in ARROWS.items()),
    ]

    @dataclass
    class Happened(Message, bubble=False):
        event: object

    def __init__(self, session: Session, leds: Sequence[Led]) -> None:
        """`leds` are those that the exposure must suit."""
        super().__init__()
        self._leds, self._lamp = leds, session.bench.lamp
        self.viewfinder = Viewfinder(session, lambda event: self.post_message(self.Happened(event)))
        self.view, self.close = Picture("Connecting", "setup-view"), Picture("Close-up", "setup-close")
        self.histogram, self.focus_panel, self.camera_panel = Histogram(), Static(), Static()
        self.status = Static(id="setup-status")
        self.shot: Snapshot | None = None
        self.settings = Settings({}, {}, [])
        self.sharpness: deque[float] = deque(maxlen=TREND)
        self._best, self._point, self._sides = 0.0, (0.5, 0.5), deque(CLOSE_UPS)
        self._has_live_view = self._is_live = True
        self._is_looking = self._is_shooting = self._was_lit = False

    def compose(self) -> ComposeResult:
        self.focus_panel.border_title, self.camera_panel.border_title = "Sharpness", "Camera"
        # The app's stylesheet sizes these for the main screen.
        self.view.styles.width, self.close.styles.width, self.histogram.styles.height = "3fr", "2fr", 6
        yield Horizontal(self.view, self.close, id="setup-middle")
        yield Horizontal(self.focus_panel, self.histogram, self.camera_panel, id="setup-readings")
        yield self.status
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.viewfinder.read_settings()
        self._say("f lights an LED to focus by. Click, or use the arrows, to move the close-up.")
        self.set_interval(LOOK_EVERY_S, self._tick)

    def on_unmount(self) -> None:
        self.viewfinder.close()

    def _say(self, message: str, style: str = "") -> None:
        self.status.update(Text(printable(message), style))

    def _tick(self) -> None:
        if self._is_live and not (self._is_looking or self._is_shooting):
            self._is_looking = True
            self.viewfinder.look()
        if self._was_lit != (is_lit := self._lamp.is_on and not self._is_shooting):
            self._was_lit = is_lit
            if is_lit:
                self._say(f"LED {self.viewfinder.numbers[0]} is on, for {self._lamp.limit_s:g} s at most.")
            elif not self._is_shooting:
                self._say("The light is off; f lights it again.")

    def on_setup_screen_happened(self, message: Happened) -> None:
        match event := message.event:
            case Seen() if self._is_live or not event.is_live:
                if self.shot and self.shot.info != event.shot.info:
                    self._forget_sharpness()
                self.shot, info = event.shot, event.shot.info
                self.view.show(event.shot.preview.picture, Region(0, 0, info.width, info.height))
                self.view.border_title = event.title
                self.histogram.show(event.shot.preview)
                self._show_close_up()
            case Settings():
                self.settings = event
                lines = (printable(f"{name} {value}") for name, value in event.current.items())
                self.camera_panel.update(Text("\n".join(lines) or "set by hand"))
                if event.automatic:
                    self._say(" ".join(event.automatic), WARNING)
            case NoLiveView():
                self._has_live_view = self._is_live = False
                self.view.border_title = "No live view"
                self._say("This camera has no live view: Space takes a test shot to focus by.")
            case Exposure():
                found = f"Shutter {event.shutter}: the brightest frame reaches {event.peak:.0%} of white"
                self._say(
                    f"{found}; {event.advice}." if event.advice else f"{found}.", event.advice and WARNING
                )
            case JobEnded(name="look"):
                self._is_looking = False
                if not event.succeeded:
                    self._is_live = False
                    self._say("Live view failed; f tries again, and Space takes a test shot.", WARNING)
            case JobEnded(name="shot" | "exposure"):
                self._is_shooting = False
                self.view.border_title = "Last test shot"
                if not event.succeeded:
                    self._say("That failed; the camera's settings are as they were.", WARNING)

    def _show_close_up(self) -> None:
        if not self.shot:
            return
        region, linear = close_up(self.shot, *self._point, self._sides[0])
        self.view.outline([("region", region)])
        figure = sharpness(linear)
        self.close.show(None if figure is None else brightened(linear), region)
        self.close.border_title = f"{region.width} px at {region.x}, {region.y}"
        if figure is not None:
            self.sharpness.append(figure)
            self._best = max(self._best, figure)
        trend = bars(np.array([0] * (TREND - len(self.sharpness)) + [*self.sharpness]), TREND, 3, self._best)
        now = "too dark" if figure is None else f"{figure:.2f}"
        self.focus_panel.update(
            Text.assemble((now, "bold #ffe14d"), f"  best {self._best:.2f}\n", ("\n".join(trend), "#8fa8c8"))
        )

    def _forget_sharpness(self) -> None:
        """Figures compare only for one place under one light."""
        self.sharpness.clear()
        self._best = 0

    def _point_at(self, across: float, down: float) -> None:
        self._point = min(max(across, 0), 1), min(max(down, 0), 1)
        self._forget_sharpness()
        self._show_close_up()

    def on_picture_probed(self, message: Picture.Probed) -> None:
        message.stop()
        self._point_at(message.x / self.view.covers.width, message.y / self.view.covers.height)

    def action_move(self, right: int, down: int) -> None:
        self._point_at(self._point[0] + 0.04 * right, self._point[1] + 0.04 * down)

    def action_zoom(self) -> None:
        self._sides.rotate(-1)
        self._point_at(*self._point)

    def action_light(self) -> None:
        if not self._is_shooting:
            self._is_live = self._has_live_view
            self.viewfinder.light(on=not self._lamp.is_on)

    def action_next_light(self) -> None:
        if self.viewfinder.numbers and not self._is_shooting:
            self.viewfinder.next_light()
            self._forget_sharpness()
            self._say(f"LED {self.viewfinder.numbers[0]} is chosen.")
            if self._lamp.is_on:
                self.viewfinder.light(on=True)

    def _may_shoot(self, message: str) -> bool:
        """A shot stays on the screen until the light is asked for again."""
        if self._is_shooting:
            return False
        self._is_shooting, self._is_live, self._was_lit = True, False, False
        self._say(message)
        return True

    def action_shoot(self) -> None:
        if self._may_shoot("Test shots are not kept." + " f returns to live view." * self._has_live_view):
            self.viewfinder.test_shot()

    def action_expose(self) -> None:
        if self._may_shoot("Shooting the plan's lights. Esc gives up, and restores the shutter."):
            self.viewfinder.expose_for(self._leds)

    def action_settings(self) -> None:
        current, choices = self.settings.current, self.settings.choices
        if not (names := [name for name in choices if choices[name]]):
            self._say("This camera cannot be set from here.")
            return

        def pick_value(index: int | None) -> None:
            if index is not None:
                values = choices[name := names[index]]
                self.app.push_screen(
                    Pick(name, values, values.index(current[name]) if current.get(name) in values else 0),
                    lambda chosen: None if chosen is None else self.viewfinder.change(name, values[chosen]),
                )

        self.app.push_screen(
            Pick("Camera", [f"{name}: {current.get(name, '')}" for name in names]), pick_value
        )
