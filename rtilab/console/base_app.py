"""The screen that capturing and reviewing share: pictures, classes, and the analysis keys."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Footer, ProgressBar, Static

from rtilab.console.charts import ClassTable, DomeMap, Histogram
from rtilab.console.dialogs import Ask, Help, Pick
from rtilab.console.picture import Picture, Tool
from rtilab.console.relight_screen import RelightScreen
from rtilab.core.errors import RtilabError, explain
from rtilab.core.progress import announcing
from rtilab.core.text import as_flags, printable
from rtilab.segment.live import MapUpdate
from rtilab.segment.methods import check_model
from rtilab.segment.options import MAX_CLASSES, METHODS, Options
from rtilab.segment.result import Segmentation
from rtilab.segment.worker import AnalysisFailed, AnalysisProgress, Probe
from rtilab.stack.frame_preview import FramePreview
from rtilab.stack.region import Region

SHARED_KEYS: list[BindingType] = [
    Binding("question_mark", "help", "Keys", tooltip="This list"),
    Binding("q,ctrl+c", "quit", "Quit", tooltip="Leave; the dome goes dark and saved frames stay"),
    Binding("r", "tool('region')", "Region", tooltip="Draw the region: drag, or arrows and Enter"),
    Binding("x", "tool('exclude')", "Exclude", tooltip="Draw an area to leave out"),
    Binding("c", "clear", "Clear", tooltip="Forget the region, the excluded areas and the names"),
    Binding("i", "tool('probe')", "Probe", tooltip="Show a pixel's signal; a click does it too"),
    Binding("plus,equals_sign", "classes(1)", "More", tooltip="One class more"),
    Binding("minus", "classes(-1)", "Fewer", tooltip="One class fewer"),
    Binding("0", "classes(0)", "Auto", tooltip="Let the method choose the number of classes"),
    Binding("m", "method", "Method", tooltip="Next method: " + ", ".join(METHODS)),
    Binding("f", "finish", "Finish", tooltip="Sort by gloss alone, or by material again"),
    Binding("e", "name_classes", "Names", tooltip="Name the classes; those given one name are merged"),
    Binding("k", "keep_model", "Keep", tooltip="Save the classes as a model, and use it from now on"),
    Binding("o", "open_model", "Open", tooltip="Label with a saved model; 0 finds classes afresh"),
    Binding("w", "spots", "Spots", tooltip="List the spots that fit no class, and show one"),
    Binding("l", "relight", "Relight", tooltip="Move the light over the finished stack"),
    Binding("v", "view", "View", tooltip="Show one picture large, the other, or both"),
]


class Analysis(Protocol):
    def choose(self, options: Options) -> None: ...
    def probe(self, x: int, y: int) -> None: ...
    def close(self) -> None: ...


@dataclass
class Happened(Message):
    event: object


class BaseApp(App[None]):
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]  # noqa: RUF012

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.result: Segmentation | None = None
        self.frame, self.map = Picture("Latest frame", "frame"), Picture("Classes", "map")
        self.dome, self.histogram, self.table = DomeMap(), Histogram(), ClassTable()
        self.heading, self.details = Static(id="heading"), Static(id="details")
        self.status, self.settling = Static(id="status"), Static(id="settling")
        self.bar = ProgressBar(1, show_eta=False, show_percentage=False)
        self._pictures = Horizontal(self.frame, self.map, id="pictures")
        self._notes_shown: set[str] = set()
        self.closing = ExitStack()

    @property
    @abstractmethod
    def analysis(self) -> Analysis: ...

    def compose(self) -> ComposeResult:
        yield self.heading
        with Horizontal(id="middle"):
            yield Vertical(self.dome, self.histogram, self.details, id="side")
            yield self._pictures
        with VerticalScroll(id="classes", can_focus=False) as box:
            box.border_title = "Share, and signal round the dome"
            yield self.table
        yield Horizontal(self.bar, self.status, self.settling, id="progress")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.closing.enter_context(announcing(self.tell))
        self._show_options()

    def release(self) -> None:
        """Stop background work. Call it however the app ended."""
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
        match event:
            case FramePreview():
                self.frame.show(event.picture, Region(0, 0, event.info.width, event.info.height))
                self.frame.border_title = (
                    f"Frame {event.index + 1} · {event.info.width} × {event.info.height}"
                )
                self.histogram.show(event)
            case MapUpdate():
                self.result = None
                self.map.outline([])
                self.map.show(event.overlay, event.region)
                self.table.show(event.classes, event.lights)
                change = "" if event.change is None else f"{event.change:.1%} changed"
                self.settling.update(Text(f"settled, {change}", "#3fb98a") if event.is_settled else change)
            case Segmentation():
                self.result = event
                self.map.show(event.picture(), event.region)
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

    def clear_results(self) -> None:
        self.result = None
        for picture in (self.frame, self.map):
            picture.show(None)
        self.histogram.show(None)
        self.table.show([])
        self.table.show_probe(None)
        self.settling.update("")

    def choose(self, **changes: Any) -> None:
        try:
            options = self.options.overridden(**changes)
            if options != self.options:
                self.analysis.choose(options)
                self.options = options
        except (RtilabError, OSError) as error:
            self.tell(explain(error), is_error=True)
        self._show_options()

    def _show_options(self) -> None:
        options = self.options
        method = "by finish" if options.by == "finish" else options.method
        classes = "taught" if options.model or options.teach else options.classes or "auto"
        self.map.border_title = " · ".join([method, f"classes: {classes}"])
        excluded: list[tuple[Tool, Region]] = [("exclude", rectangle) for rectangle in options.exclude]
        self.frame.outline([*excluded, ("region", options.roi)] if options.roi else excluded)

    def on_picture_probed(self, message: Picture.Probed) -> None:
        self.analysis.probe(message.x, message.y)

    def on_picture_drawn(self, message: Picture.Drawn) -> None:
        if message.tool == "region":
            self.choose(roi=message.rectangle)
        else:
            self.choose(exclude=(*self.options.exclude, message.rectangle))

    def action_tool(self, tool: Tool) -> None:
        if self.frame.is_empty:
            self.tell("There is no frame to point at yet.")
            return
        shown = [picture for picture in (self.frame, self.map) if picture.display]
        for picture in shown:
            picture.take_tool(tool)
        shown[0].focus()

    def action_clear(self) -> None:
        self.table.show_probe(None)
        self.map.outline([])
        self.choose(roi=None, exclude=(), names=())

    def action_classes(self, step: int) -> None:
        count = self.options.classes or len(self.table.entries) or 2
        self.choose(classes=min(max(count + step, 1), MAX_CLASSES) if step else None, model=None, teach=None)

    def action_method(self) -> None:
        self.choose(method=METHODS[(METHODS.index(self.options.method) + 1) % len(METHODS)])

    def action_finish(self) -> None:
        self.choose(
            method="materials", by="material" if self.options.by == "finish" else "finish", model=None
        )

    def _finished_map(self) -> Segmentation | None:
        if self.result is None:
            self.tell("That needs the full-resolution map, which follows the last frame.")
        return self.result

    def action_name_classes(self) -> None:
        def take(names: list[str] | None) -> None:
            if names:
                self.choose(names=names)

        if result := self._finished_map():
            shown = {each.name: each for each in result.classes}
            fields = {
                f"{number}: {shown[name].share:.0%}, {shown[name].description}": name
                for number, name in enumerate(result.found_names, 1)
            }
            colours = [shown[name].display_colour for name in result.found_names]
            self.push_screen(Ask("Classes: one name merges them", fields, colours), take)

    def action_keep_model(self) -> None:
        def take(result: Segmentation, path: Path) -> None:
            if path.exists():
                raise RtilabError(f"{path} exists already; choose another name")
            result.save_model(path)
            self.choose(model=path)
            self.tell(f"Saved {path}. The next objects get these classes too.")

        if result := self._finished_map():
            self._ask_for_model("Save the model", lambda path: take(result, path))

    def action_open_model(self) -> None:
        def take(path: Path) -> None:
            check_model(path)
            self.choose(method="materials", model=path)

        self._ask_for_model("Open a model", take)

    def _ask_for_model(self, title: str, use: Callable[[Path], None]) -> None:
        def take(answers: list[str] | None) -> None:
            try:
                if answers:
                    use(Path(answers[0]).expanduser())
            except (RtilabError, OSError) as error:
                self.tell(explain(error), is_error=True)

        self.push_screen(Ask(title, {"File": "materials.model"}), take)

    def action_spots(self) -> None:
        def show(index: int | None) -> None:
            if index is not None:
                spot = spots[index]
                self.map.outline([("probe", Region(spot.x, spot.y, spot.width, spot.height))])
                self.analysis.probe(spot.x + spot.width // 2, spot.y + spot.height // 2)

        if result := self._finished_map():
            if spots := result.spots:
                choices = [f"{spot.pixels} pixels at {spot.x}, {spot.y}" for spot in spots]
                self.push_screen(Pick("Spots that fit no class", choices), show)
            else:
                self.tell("No spot stands out from the classes.")

    def action_relight(self) -> None:
        if result := self._finished_map():
            self.push_screen(RelightScreen(result.stack))

    def action_view(self) -> None:
        if self.frame.display and self.map.display:
            self._pictures.set_classes("-only-map")
        else:
            self._pictures.set_classes("-only-frame" if self.map.display else "")

    def offers(self, action: str) -> bool:
        """Whether the action is of any use with this kind of object."""
        return True

    def action_help(self) -> None:
        described = [
            key for key in Binding.make_bindings(self.BINDINGS) if key.tooltip and self.offers(key.action)
        ]
        keys = {key.tooltip: self.get_key_display(key) for key in reversed(described)}
        self.push_screen(Help([(key, meaning) for meaning, key in reversed(keys.items())]))
