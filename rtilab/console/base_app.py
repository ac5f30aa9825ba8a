"""The screen that capturing and reviewing share: pictures and classes, and the keys to look with."""

from abc import abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Footer, ProgressBar, Static

from rtilab.console.charts import ClassTable, DomeMap, Histogram
from rtilab.console.dialogs import Help, Notice
from rtilab.console.picture import Picture, Tool
from rtilab.console.views import Views
from rtilab.core.progress import announcing
from rtilab.core.text import as_flags, printable
from rtilab.segment.live import MapUpdate
from rtilab.segment.options import Options
from rtilab.segment.result import Segmentation
from rtilab.segment.worker import AnalysisFailed, AnalysisProgress, Probe
from rtilab.stack.frame_preview import FramePreview
from rtilab.stack.region import Region
from rtilab.workbench.editor import Editor

if TYPE_CHECKING:
    from rtilab.workbench.workbench import Workbench

PAN_SHARE = 0.2


@dataclass
class Happened(Message):
    event: object


class Edited(Message):
    """The editor has changed, perhaps from the browser."""


class BaseApp(App[None]):
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]  # noqa: RUF012

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.editor, self.views = editor, Views(editor)
        self.frame, self.map = self.views.frame, self.views.map
        self.dome, self.histogram, self.table = DomeMap(), Histogram(), ClassTable()
        self.heading, self.details = Static(id="heading"), Static(id="details")
        self.status, self.settling = Static(id="status"), Static(id="settling")
        self.bar = ProgressBar(1, show_eta=False, show_percentage=False)
        self.workbench: Workbench | None = None
        self._notes_shown: set[str] = set()
        self._drawn = 0, 0
        self.closing = ExitStack()

    @property
    def options(self) -> Options:
        return self.editor.options

    @property
    def result(self) -> Segmentation | None:
        return self.editor.result

    @abstractmethod
    def probe(self, x: int, y: int) -> None: ...

    @abstractmethod
    def results_folder(self) -> Path: ...

    def compose(self) -> ComposeResult:
        yield self.heading
        with Horizontal(id="middle"):
            yield Vertical(self.dome, self.histogram, self.details, id="side")
            yield self.views
        with VerticalScroll(id="classes", can_focus=False):
            yield self.table
        yield Horizontal(self.bar, self.status, self.settling, id="progress")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.closing.enter_context(announcing(self.tell))
        self.editor.listeners.append(lambda: self.post_message(Edited()))
        self._show_options()

    def release(self) -> None:
        """Stop background work. Call it however the app ended."""
        self.editor.listeners.clear()
        self.closing.close()

    def post(self, event: object) -> None:
        """Hand an event to the screen, from any thread."""
        self.post_message(Happened(event))

    def tell(self, message: str, *, is_error: bool = False) -> None:
        text, timeout = printable(as_flags(message)), 12 if is_error else 6
        self.notify(text, severity="error" if is_error else "information", timeout=timeout, markup=False)

    def say(self, message: str, style: str = "") -> None:
        self.status.update(Text(printable(as_flags(message)), style))

    def on_happened(self, message: Happened) -> None:
        self.handle(message.event)

    def handle(self, event: object) -> None:
        self.editor.take(event)
        match event:
            case FramePreview() if self.views.take(event):
                self.histogram.show(event)
            case MapUpdate():
                self.map.outline([])
                self.table.show(event.classes, event.lights)
                change = "" if event.change is None else f"{event.change:.1%} changed"
                self.settling.update(Text(f"settled, {change}", "#3fb98a") if event.is_settled else change)
            case Segmentation():
                self.table.show(event.classes, event.stack.lights)
                odd = f", {len(event.spots)} odd spots" if event.spots else ""
                self.settling.update(Text(f"full resolution{odd}", "#3fb98a"))
                for note in set(event.notes) - self._notes_shown:
                    self._notes_shown.add(note)
                    self.tell(note)
            case Probe():
                self.table.show_probe(event)
            case AnalysisProgress():
                self.settling.update(Text(f"{event.task} {event.done / max(event.total, 1):.0%}"))
            case AnalysisFailed():
                self.tell(event.message, is_error=True)

    def on_edited(self) -> None:
        if self._drawn != (drawn := (self.editor.map_number, self.editor.edit_number)):
            self._drawn = drawn
            self._show_options()
            self.views.draw()

    def on_views_loaded(self, message: Views.Loaded) -> None:
        if isinstance(message.outcome, str):
            self.tell(message.outcome, is_error=True)
        elif message.outcome is None:
            self.views.draw()
        elif self.views.paged is not None:
            self.handle(message.outcome)

    def begin_object(self, options: Options, title: str) -> None:
        """Leave nothing of the last one on the screen."""
        self.editor.begin(options, title)
        self.views.clear()
        self.views.draw()
        self.frame.border_title = "Latest frame"
        self.map.outline([])
        self.histogram.show(None)
        self.table.show([])
        self.table.show_probe(None)
        self.settling.update("")
        self._show_options()

    def _show_options(self) -> None:
        options = self.options
        method = options.method if options.by == "material" else f"by {options.by}"
        classes = "taught" if options.model or options.teach else options.classes or "auto"
        self.map.border_title = " · ".join([method, f"classes: {classes}"])
        excluded: list[tuple[Tool, Region]] = [("exclude", rectangle) for rectangle in options.exclude]
        self.frame.outline([*excluded, ("region", options.roi)] if options.roi else excluded)

    def on_picture_probed(self, message: Picture.Probed) -> None:
        self.probe(message.x, message.y)

    def action_zoom(self, ratio: float) -> None:
        self.views.zoom(ratio)

    def action_pan(self, right: int, down: int) -> None:
        if window := self.views.window:
            self.views.pan(right * PAN_SHARE * window.box.width, down * PAN_SHARE * window.box.height)

    def action_fit(self) -> None:
        self.views.fit()

    def action_turn(self, step: int) -> None:
        self.views.turn(step)
        if self.views.paged is not None and not self.frame.display:
            self.say(f"Frame {self.views.paged + 1}")

    def action_bare(self) -> None:
        self.views.is_bare = not self.views.is_bare
        self.views.draw()

    def action_style(self) -> None:
        self.views.style, self.views.is_bare = "outlines" if self.views.style == "tints" else "tints", False
        self.views.draw()

    def action_view(self) -> None:
        if self.frame.display and self.map.display:
            self.views.set_classes("-only-map")
        else:
            self.views.set_classes("-only-frame" if self.map.display else "")

    def action_workbench(self) -> None:
        from rtilab.workbench.workbench import Workbench

        if self.workbench is None:
            self.workbench = Workbench(self.editor, self.results_folder)
            self.closing.callback(self.workbench.close)
        self.workbench.open_browser()
        address = self.workbench.server.address
        words = (
            "The workbench is open at\n",
            (address, f"bold link {address}"),
            "\nShift-drag selects. Esc closes.",
        )
        self.push_screen(Notice(Text.assemble(*words)))

    def offers(self, action: str) -> bool:
        """Whether the action is of any use with this kind of object."""
        return True

    def action_help(self) -> None:
        described = [
            key for key in Binding.make_bindings(self.BINDINGS) if key.tooltip and self.offers(key.action)
        ]
        keys: dict[str, str] = {}
        for key in described:
            keys.setdefault(key.tooltip, self.get_key_display(key))
        self.push_screen(Help([(key, meaning) for meaning, key in keys.items()]))
