"""A picture of part of the frame, on which the operator can point and draw rectangles."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from PIL import Image, ImageDraw
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from rtilab.console.graphics import CELL_PIXELS, TerminalImage
from rtilab.core.arrays import Array
from rtilab.stack.region import Region

Tool = Literal["probe", "region", "exclude"]
Cell = tuple[int, int]
INK = {"probe": "#ffffff", "region": "#ffe14d", "exclude": "#ff5555"}
ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}


class Picture(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"move({x}, {y})", show=False) for key, (x, y) in ARROWS.items()),
        *(Binding(f"shift+{key}", f"move({5 * x}, {5 * y})", show=False) for key, (x, y) in ARROWS.items()),
        Binding("enter", "mark", "Mark"),
        Binding("escape", "drop_tool", "Cancel"),
    ]

    @dataclass
    class Probed(Message):
        x: int
        y: int

    @dataclass
    class Drawn(Message):
        tool: Tool
        rectangle: Region

    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id)
        self.border_title = title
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

    def compose(self) -> ComposeResult:
        yield self._view

    @property
    def is_empty(self) -> bool:
        return self._source is None

    def show(self, picture: Array | None, covers: Region | None = None) -> None:
        self._source = None if picture is None else Image.fromarray(picture)
        self.covers = covers or self.covers
        self.on_resize()

    def outline(self, outlines: list[tuple[Tool, Region]]) -> None:
        self._outlines = outlines
        self._redraw()

    def on_resize(self) -> None:
        (columns, rows), (across, down) = self.content_size, CELL_PIXELS
        self._fitted = None
        if self._source and columns and rows:
            width, height = self._source.size
            zoom = min(columns * across / width, rows * down / height)
            self._cells = max(round(width * zoom / across), 1), max(round(height * zoom / down), 1)
            size = self._cells[0] * across, self._cells[1] * down
            self._fitted = self._source.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
            self._view.styles.width, self._view.styles.height = self._cells
        self._redraw()

    def _redraw(self) -> None:
        image = self._fitted and self._fitted.copy()
        if image:
            outlines = list(self._outlines)
            if self.tool:
                outlines.append((self.tool, self._between(self._corner or self._cursor, self._cursor)))
            across, down = image.width / self.covers.width, image.height / self.covers.height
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
        self.tool, self._corner, self._cursor = tool, None, (self._cells[0] // 2, self._cells[1] // 2)
        self.border_subtitle = {None: "", "probe": "click, or arrows and Enter"}.get(
            tool, "drag, or Enter at 2 corners"
        )
        self.refresh_bindings()
        self._redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.tool is not None

    def action_drop_tool(self) -> None:
        for picture in self.screen.query(Picture):
            picture.take_tool(None)

    def _point_at(self, x: int, y: int) -> None:
        self._cursor = min(max(x, 0), self._cells[0] - 1), min(max(y, 0), self._cells[1] - 1)
        self._redraw()

    def action_move(self, right: int, down: int) -> None:
        self._point_at(self._cursor[0] + right, self._cursor[1] + down)

    def action_mark(self) -> None:
        if self.tool in (None, "probe"):
            x, y, width, height = self._between(self._cursor, self._cursor)
            self.post_message(self.Probed(x + width // 2, y + height // 2))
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
            self.capture_mouse(self._corner is not None)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._corner:
            self._follow(event)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        if self._corner:
            self._follow(event)
            # After a click without a drag, the next click gives the other corner.
            if self._cursor != self._corner:
                self.action_mark()
