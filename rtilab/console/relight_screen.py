"""Move a light over a stack, with the mouse or the arrow keys."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Footer, Static
from textual.worker import get_current_worker

from rtilab.console.dialogs import Overlay
from rtilab.console.graphics import HAS_GRAPHICS, TerminalImage
from rtilab.console.picture import ARROWS, Picture
from rtilab.core.arrays import Array
from rtilab.core.errors import explain
from rtilab.core.progress import reporting
from rtilab.core.text import printable
from rtilab.stack.lights import angles
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack

if TYPE_CHECKING:
    from rtilab.relight.model import Relightable

PREVIEW_SIDE = 800 if HAS_GRAPHICS else 400
STEP = 0.1
# The light's place is its direction's x and y. At this distance from the middle it is 8° above the table.
REACH = 0.99
# Positions on the picture, in which the lamp's mark is drawn.
_CANVAS = 1000
_MARK = 24


class _Closed(Exception):
    pass


class RelightScreen(Overlay[None]):
    DEFAULT_CSS = """
    RelightScreen { background: $background; }
    RelightScreen Picture { width: 1fr; height: 1fr; align: center middle; border: round $primary; }
    RelightScreen #light { height: 1; padding: 0 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Back"),
        Binding("l,q,ctrl+c", "dismiss", show=False),
        *(Binding(key, f"move({x}, {-y})", show=False) for key, (x, y) in ARROWS.items()),
        Binding("o", "overhead", "Overhead"),
    ]

    @dataclass
    class Said(Message):
        text: str
        style: str = ""

    @dataclass
    class Fitted(Message):
        image: "Relightable"

    def __init__(self, stack: Stack) -> None:
        super().__init__()
        self.stack = stack
        self.image: Relightable | None = None
        self.place = (-0.5, 0.5)
        self.rendering: Array | None = None
        self.picture, self.status = Picture("Relight", "relit"), Static("Reading frames", id="light")
        self.picture.can_focus = False
        self.picture.border_subtitle = "drag, or arrow keys"
        self._is_stale = False

    @property
    def light(self) -> Array:
        x, y = self.place
        return np.array([x, y, math.sqrt(1 - x * x - y * y)])

    def compose(self) -> ComposeResult:
        yield self.picture
        yield self.status
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._fit()
        # Moves come faster than a terminal can draw, so only the latest is rendered.
        self.set_interval(1 / 30, self._redraw)

    @work(thread=True)
    def _fit(self) -> None:
        from rtilab.relight.api import fit_preview

        def listen(task: str, done: int, total: int) -> None:
            if get_current_worker().is_cancelled:
                raise _Closed
            self.post_message(self.Said(f"{task} {done}/{total}"))

        try:
            with reporting(listen):
                self.post_message(self.Fitted(fit_preview(self.stack, PREVIEW_SIDE)))
        except _Closed:
            pass
        except Exception as error:
            # A capture may be running behind this screen, and must outlive any failure here.
            self.post_message(self.Said(explain(error), "#ff5555"))

    def on_relight_screen_said(self, message: Said) -> None:
        self.status.update(Text(printable(message.text), message.style))

    def on_relight_screen_fitted(self, message: Fitted) -> None:
        self.image, self._is_stale = message.image, True

    def _redraw(self) -> None:
        if self.image is None or not self._is_stale:
            return
        self._is_stale, self.rendering = False, self.image.render(self.light)
        x, y = (round((_CANVAS - _MARK) * (1 + part) / 2) for part in (self.place[0], -self.place[1]))
        self.picture.show(self.rendering, Region(0, 0, _CANVAS, _CANVAS))
        self.picture.outline([("region", Region(x, y, _MARK, _MARK))])
        azimuth, elevation = angles(self.light)
        typed = ",".join(f"{part:.2f}" for part in self.light.round(2) + 0)
        self.status.update(f"azimuth {azimuth:.0f}°  elevation {elevation:.0f}°  --light={typed}")

    def _put_light(self, x: float, y: float) -> None:
        excess = max(1, math.hypot(x, y) / REACH)
        self.place, self._is_stale = (x / excess, y / excess), True

    def action_move(self, right: int, up: int) -> None:
        self._put_light(self.place[0] + STEP * right, self.place[1] + STEP * up)

    def action_overhead(self) -> None:
        self._put_light(0, 0)

    def on_mouse_down(self, event: events.MouseEvent) -> None:
        shown = self.picture.query_one(TerminalImage).region
        if shown.area and self.picture.region.contains(event.screen_x, event.screen_y):
            across, down = event.screen_x + 0.5 - shown.x, event.screen_y + 0.5 - shown.y
            self._put_light(2 * across / shown.width - 1, 1 - 2 * down / shown.height)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button:
            self.on_mouse_down(event)

    def on_picture_probed(self, message: Picture.Probed) -> None:
        message.stop()
