"""A picture of part of the frame, on which the operator can point, paint and draw rectangles."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from PIL import Image, ImageDraw
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from rtilab.console.graphics import CELL_PIXELS, TerminalImage
from rtilab.core.arrays import Array
from rtilab.stack.region import Region

Tool = Literal["probe", "region", "exclude", "brush", "eraser"]
Cell = tuple[int, int]
INK = {"probe": "#ffffff", "region": "#ffe14d", "exclude": "#ff5555", "brush": "#ffffff", "eraser": "#ff5555"}
BRUSHES = ("brush", "eraser")
HINTS: dict[Tool | None, str] = {
    None: "",
    "probe": "click, or arrows and Enter",
    "region": "drag, or Enter at 2 corners",
    "exclude": "drag, or Enter at 2 corners",
    "brush": "drag, or Enter, arrows, Enter",
    "eraser": "erase: drag, or Enter at 2 ends",
}
WHEEL_ZOOM = 1.25
ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}


class Picture(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"move({x}, {y})", show=False) for key, (x, y) in ARROWS.items()),
        *(Binding(f"shift+{key}", f"move({5 * x}, {5 * y})", show=False) for key, (x, y) in ARROWS.items()),
        Binding("enter", "mark", "Mark"),
        Binding("escape", "drop_tool", "Put down"),
    ]

    @dataclass
    class Probed(Message):
        x: int
        y: int

    @dataclass
    class Drawn(Message):
        tool: Tool
        rectangle: Region

    @dataclass
    class Stroked(Message):
        tool: Tool
        points: tuple[tuple[int, int], ...]

    @dataclass
    class Panned(Message):
        """In pixels of the frame."""

        right: float
        down: float

    @dataclass
    class Zoomed(Message):
        ratio: float
        about: tuple[int, int]

    class Resized(Message):
        pass

    def __init__(self, title: str, id: str, most_zoom: float = math.inf) -> None:
        super().__init__(id=id)
        self.border_title, self._most_zoom = title, most_zoom
        self.tool: Tool | None = None
        self.covers = Region(0, 0, 1, 1)
        """The part of the frame that the picture shows."""
        self._view = TerminalImage()
        self._source: Image.Image | None = None
        self._fitted: Image.Image | None = None
        self._outlines: list[tuple[Tool, Region]] = []
        self._cells: Cell = (1, 1)
        self._cursor: Cell = (0, 0)
        self._corner: Cell | None = None
        self._trail: list[tuple[int, int]] = []
        """The stroke in hand, in pixels of the frame."""
        self._badges: list[Static] = []

    def compose(self) -> ComposeResult:
        yield self._view

    @property
    def is_empty(self) -> bool:
        return self._source is None

    def show(self, picture: Array | None, covers: Region | None = None) -> None:
        self._source = None if picture is None else Image.fromarray(picture)
        self.covers = covers or self.covers
        self._fit()

    def number(self, numbers: list[tuple[Text, int, int]]) -> None:
        """Print these at columns and rows of the picture's own pixels, which are too coarse to draw in."""
        while len(self._badges) < len(numbers):
            self._badges.append(badge := Static(classes="badge"))
            self.mount(badge)
        (columns, rows), (across, down) = self.content_size, CELL_PIXELS
        left, top = (columns - self._cells[0]) // 2, (rows - self._cells[1]) // 2
        for badge, (text, x, y) in zip(self._badges, numbers, strict=False):
            badge.update(text)
            badge.styles.offset = left + min(x // across, self._cells[0] - len(text)), top + y // down
        for index, badge in enumerate(self._badges):
            badge.display = index < len(numbers)

    def outline(self, outlines: list[tuple[Tool, Region]]) -> None:
        self._outlines = outlines
        self._redraw()

    def on_resize(self) -> None:
        self._fit()
        self.post_message(self.Resized())

    def _fit(self) -> None:
        (columns, rows), (across, down) = self.content_size, CELL_PIXELS
        self._fitted = None
        if self._source and columns and rows:
            width, height = self._source.size
            zoom = min(columns * across / width, rows * down / height, self._most_zoom)
            self._cells = max(round(width * zoom / across), 1), max(round(height * zoom / down), 1)
            size = self._cells[0] * across, self._cells[1] * down
            self._fitted = self._source.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
            self._view.styles.width, self._view.styles.height = self._cells
        self._redraw()

    def _redraw(self) -> None:
        image = self._fitted and self._fitted.copy()
        if image:
            outlines = list(self._outlines)
            across, down = image.width / self.covers.width, image.height / self.covers.height
            if self.tool:
                outlines.append((self.tool, self._between(self._corner or self._cursor, self._cursor)))
                trail = [((x - self.covers.x) * across, (y - self.covers.y) * down) for x, y in self._trail]
                ImageDraw.Draw(image).line(trail, INK[self.tool], CELL_PIXELS[0])
            for tool, rectangle in outlines:
                x, y, width, height = rectangle.relative_to(self.covers)
                left, top = round(x * across), round(y * down)
                right, bottom = round((x + width) * across) - 1, round((y + height) * down) - 1
                if width and height:
                    box = left, top, max(left, right), max(top, bottom)
                    ImageDraw.Draw(image).rectangle(box, outline=INK[tool], width=1 + image.width // 500)
        self._view.image = image

    def _between(self, one: Cell, other: Cell) -> Region:
        """The frame's pixels under these two cells and all between."""
        (left, right), (top, bottom) = (
            (start + min(a, b) * length // cells, start + -(-(max(a, b) + 1) * length // cells))
            for a, b, start, length, cells in zip(
                one, other, self.covers[:2], self.covers[2:], self._cells, strict=True
            )
        )
        return Region(left, top, right - left, bottom - top)

    def take_tool(self, tool: Tool | None) -> None:
        if self.tool is None:
            self._cursor = self._cells[0] // 2, self._cells[1] // 2
        self.tool, self._corner, self._trail, self.border_subtitle = tool, None, [], HINTS[tool]
        self.refresh_bindings()
        self._redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.tool is not None

    def action_drop_tool(self) -> None:
        for picture in self.screen.query(Picture):
            picture.take_tool(None)

    def _point_at(self, x: int, y: int) -> None:
        self._cursor = min(max(x, 0), self._cells[0] - 1), min(max(y, 0), self._cells[1] - 1)
        if self._trail:
            self._trail.append(self._pointed)
        self._redraw()

    @property
    def _pointed(self) -> tuple[int, int]:
        x, y, width, height = self._between(self._cursor, self._cursor)
        return x + width // 2, y + height // 2

    def _pan(self, right: int, down: int) -> None:
        across, rows = self._cells
        self.post_message(self.Panned(right * self.covers.width / across, down * self.covers.height / rows))

    def action_move(self, right: int, down: int) -> None:
        """At the edge, the picture moves instead."""
        before = self._cursor
        self._point_at(before[0] + right, before[1] + down)
        if self._cursor == before and not self._corner:
            self._pan(right, down)

    def action_mark(self) -> None:
        if self.tool in (None, "probe"):
            self.post_message(self.Probed(*self._pointed))
        elif self.tool and self._trail:
            self.post_message(self.Stroked(self.tool, tuple(self._trail)))
            self._trail = []
        elif self.tool in BRUSHES:
            self._trail = [self._pointed]
        elif self._corner is None:
            self._corner = self._cursor
        elif self.tool:
            self.post_message(self.Drawn(self.tool, self._between(self._corner, self._cursor)))
            self.action_drop_tool()

    def _follow(self, event: events.MouseEvent) -> None:
        self._point_at(event.screen_x - self._view.region.x, event.screen_y - self._view.region.y)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self._fitted and (self.tool or self._view.region.contains(event.screen_x, event.screen_y)):
            self._follow(event)
            self.action_mark()
            self.capture_mouse(bool(self._corner or self._trail))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._corner or self._trail:
            self._follow(event)
        elif event.button and not self.tool:
            self._pan(-event.delta_x, -event.delta_y)

    def _zoom(self, event: events.MouseEvent, ratio: float) -> None:
        self._follow(event)
        self.post_message(self.Zoomed(ratio, self._pointed))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._zoom(event, WHEEL_ZOOM)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._zoom(event, 1 / WHEEL_ZOOM)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        if self._trail:
            self._follow(event)
            self.action_mark()
        elif self._corner:
            self._follow(event)
            # After a click without a drag, the next click gives the other corner.
            if self._cursor != self._corner:
                self.action_mark()
