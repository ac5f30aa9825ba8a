"""Small charts made of text."""

import numpy as np
from rich.table import Table
from rich.text import Text
from textual.events import Click
from textual.geometry import Region
from textual.widget import Widget

from rtilab.core.arrays import Array
from rtilab.core.text import printable
from rtilab.segment.classes import ClassInfo
from rtilab.segment.worker import Probe
from rtilab.stack.frame_preview import FramePreview
from rtilab.stack.lights import Lights, angles, display_order

BLOCKS = " ▁▂▃▄▅▆▇█"
NOTABLE_CLIPPING = 0.005


def bars(values: Array, width: int, height: int = 1, top: float | None = None) -> list[str]:
    """Rows of a bar chart, top first. Values that share a column show their largest."""
    starts = np.arange(width) * len(values) // width
    levels = np.maximum.reduceat(values, starts) / max(values.max() if top is None else top, 1e-12)
    eighths = np.ceil(levels * 8 * height).astype(int)
    return ["".join(BLOCKS[n] for n in (eighths - 8 * row).clip(0, 8)) for row in reversed(range(height))]


class Histogram(Widget):
    BORDER_TITLE = "Exposure"
    frame: FramePreview | None = None

    def show(self, frame: FramePreview | None) -> None:
        self.frame = frame
        self.refresh()

    def render(self) -> Text:
        width, height = self.content_size
        if self.frame is None or height < 2:
            return Text()
        chart = Text("\n".join(bars(np.sqrt(self.frame.histogram), width, height - 1)), "#8fa8c8")
        is_notable = self.frame.clipped > NOTABLE_CLIPPING
        return chart.append(
            f"\n{self.frame.clipped:.1%} clipped", "bold #ff8866" if is_notable else "#808a96"
        )


class DomeMap(Widget):
    """The lights as seen from above: the zenith in the middle, the horizon at the rim."""

    BORDER_TITLE = "Dome"
    MARKS = (
        ("waiting", "·", "#6b7685"),
        ("done", "●", "#3fb98a"),
        ("failed", "✗", "#ff5555"),
        ("lit", "☀", "#ffe14d"),
    )

    def __init__(self) -> None:
        super().__init__()
        self.states: list[str] = []
        self._points = np.zeros((0, 2))

    def plan(self, directions: Array, state: str = "waiting") -> None:
        azimuth, elevation = angles(directions)
        radius = (90 - elevation) / max(90 - elevation.min(), 1)
        self._points = radius[:, None] * np.stack(
            [np.cos(np.radians(azimuth)), -np.sin(np.radians(azimuth))], 1
        )
        self.states = [state] * len(directions)
        self.refresh()

    def mark(self, index: int, state: str) -> None:
        self.states[index] = state
        self.refresh()

    def darken(self) -> None:
        self.states = ["waiting" if state == "lit" else state for state in self.states]
        self.refresh()

    def render(self) -> Text:
        width, height = self.content_size
        radius = min((width - 1) / 4, (height - 1) / 2)
        cells = np.floor(self._points * [2 * radius, radius] + [width / 2, height / 2]).astype(int).tolist()
        marks: dict[tuple[int, ...], tuple[str, str]] = {}
        for state, glyph, colour in self.MARKS:
            marks |= {
                tuple(cell): (glyph, colour)
                for cell, own in zip(cells, self.states, strict=True)
                if own == state
            }
        rows = (Text.assemble(*(marks.get((x, y), " ") for x in range(width))) for y in range(height))
        return Text("\n").join(rows)


def badge(label: int, colour: str) -> Text:
    """A class's number as the map shows it."""
    return Text(f"{label:^3}", f"bold #000000 on {colour}")


class ClassTable(Widget):
    """Each class's number, share, real colour and signal curve, and above them the probed pixel's curve."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[ClassInfo] = []
        self.probe: Probe | None = None
        self.picked = 1
        """The class that the brush paints. One past the last is a new class, called `new_name`."""
        self.new_name = ""
        self._order = np.zeros(0, int)

    def show(self, classes: list[ClassInfo], lights: Lights | None = None) -> None:
        if len(classes) < len(self.entries):
            self.picked = min(self.picked, max(len(classes), 1))
        self.entries = classes
        if lights is not None:
            self._order = display_order(lights.directions)
        self.refresh(layout=True)

    def show_probe(self, probe: Probe | None) -> None:
        self.probe = probe
        self.refresh(layout=True)

    def pick(self, label: int, new_name: str = "") -> None:
        self.picked, self.new_name = label, new_name
        self.refresh(layout=True)
        self.call_after_refresh(self._scroll_to_picked)

    def _scroll_to_picked(self) -> None:
        if isinstance(box := self.parent, Widget):
            box.scroll_to_region(Region(0, self.picked + bool(self.probe), 1, 1), animate=False)

    def on_click(self, event: Click) -> None:
        if 1 <= (label := event.y - bool(self.probe)) <= len(self.entries):
            self.pick(label)

    def render(self) -> Table | Text:
        if not (self.entries or self.probe):
            return Text("Classes appear after the third frame.", "dim")
        width = self.size.width or 78
        curve_width = min(width // 4, 54)
        table = Table(box=None, padding=(0, 1, 0, 0), header_style="dim", expand=True)
        table.add_column(" Map", width=4)
        table.add_column("Name", width=min(max(width // 6, 12), 24))
        table.add_column("Share", width=6, justify="right")
        table.add_column("Real colour", ratio=1)
        table.add_column("Signal by light", width=curve_width)
        for column in table.columns:
            column.no_wrap = True
        if probe := self.probe:
            curve = bars(probe.signal[display_order(probe.lights.directions)].clip(0) ** 0.5, curve_width)[0]
            table.add_row("  +", f"at {probe.x}, {probe.y}", "", f"peak {probe.signal.max():.3f}", curve)
        # One scale for all, with headroom between rows. The square root keeps dark classes readable.
        top = 1.15 * max((float(each.signal.max()) for each in self.entries), default=0) ** 0.5
        for each in self.entries:
            area = f", {each.area_mm2:.4g} mm²" if each.area_mm2 else ""
            table.add_row(
                Text("▶" if each.label == self.picked else " ") + badge(each.label, each.display_colour),
                Text(printable(each.name)),
                "aside" if each.is_aside else f"{each.share:.1%}",
                Text.assemble(("██ ", each.colour), f"{each.description}{area}"),
                Text(bars(each.signal[self._order].clip(0) ** 0.5, curve_width, top=top)[0], "#8fa8c8"),
                style="dim" if each.is_aside else "",
            )
        if self.picked > len(self.entries) > 0:
            table.add_row(f"▶{self.picked:^3}", Text(printable(self.new_name)), "", "new: paint some of it")
        return table
