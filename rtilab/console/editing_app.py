"""The keys that change the analysis. Each goes through the editor, and so can be undone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.text import Text

from rtilab.console.base_app import BaseApp
from rtilab.console.charts import badge
from rtilab.console.dialogs import Ask, Pick
from rtilab.console.graphics import CELL_PIXELS
from rtilab.console.picture import BRUSHES, Picture, Tool
from rtilab.console.relight_screen import RelightScreen
from rtilab.console.viewport import Viewport
from rtilab.core.errors import RtilabError, explain
from rtilab.segment.methods import check_model
from rtilab.segment.options import MAX_CLASSES, METHODS
from rtilab.stack.region import Region
from rtilab.workbench.sketch import ERASED, Stroke

WIDEST_BRUSH_CELLS = 16
SPOT_MARGIN = 8


class EditingApp(BaseApp):
    brush_cells = 1.0

    @contextmanager
    def trying(self) -> Iterator[None]:
        try:
            yield
        except (RtilabError, OSError) as error:
            self.tell(explain(error), is_error=True)

    def choose(self, **changes: Any) -> None:
        with self.trying():
            self.editor.choose(**changes)

    def action_undo(self) -> None:
        with self.trying():
            self.editor.undo()

    def action_redo(self) -> None:
        with self.trying():
            self.editor.redo()

    def action_tool(self, tool: Tool) -> None:
        if self.frame.is_empty:
            self.tell("There is no frame to point at yet.")
            return
        for picture in self.views.shown:
            picture.take_tool(tool)
        self.views.shown[-1 if tool in BRUSHES else 0].focus()

    def on_picture_drawn(self, message: Picture.Drawn) -> None:
        if message.tool == "region":
            self.choose(roi=message.rectangle)
        else:
            self.choose(exclude=(*self.options.exclude, message.rectangle))

    def on_picture_stroked(self, message: Picture.Stroked) -> None:
        if window := self.views.window:
            # The view would otherwise follow the object as the strokes change it.
            self.views.hold()
            width = max(round(self.brush_cells * CELL_PIXELS[0] * window.step), 1)
            label = self.table.picked if message.tool == "brush" else ERASED
            with self.trying():
                if label := self.editor.paint(Stroke(label, message.points, width), self.table.new_name):
                    self.table.pick(label, self.table.new_name)

    def action_brush_size(self, ratio: float) -> None:
        self.brush_cells = min(max(self.brush_cells * ratio, 0.25), WIDEST_BRUSH_CELLS)
        self.say(f"The brush is {self.brush_cells:g} cells wide")

    def action_pick(self, label: int) -> None:
        if label <= len(self.table.entries):
            self.table.pick(label)

    def action_pick_next(self) -> None:
        self.table.pick(self.table.picked % max(len(self.table.entries), 1) + 1)

    def action_new_class(self) -> None:
        def take(answers: list[str] | None) -> None:
            if answers:
                self.table.pick(len(self.table.entries) + 1, answers[0])
                self.action_tool("brush")

        self.push_screen(Ask("New class", {"Name": ""}), take)

    def action_split(self) -> None:
        with self.trying():
            self.editor.split(self.table.picked)

    def action_aside(self) -> None:
        with self.trying():
            self.editor.toggle_aside(self.table.picked)

    def action_merge(self) -> None:
        picked = self.table.picked
        others = [each for each in self.table.entries if each.label != picked]

        def take(index: int | None) -> None:
            if index is not None:
                with self.trying():
                    self.editor.merge(others[index].label, picked)

        if others:
            choices = [f"{each.label}  {each.name}: {each.description}" for each in others]
            self.push_screen(Pick(f"Join class {picked} to", choices), take)

    def action_clear(self) -> None:
        self.table.show_probe(None)
        self.map.outline([])
        self.choose(roi=None, exclude=(), mask=None)

    def action_classes(self, step: int) -> None:
        count = (self.result is None and self.options.classes) or len(self.table.entries) or 2
        with self.trying():
            self.editor.count(min(max(count + step, 1), MAX_CLASSES) if step else None)

    def action_method(self) -> None:
        self.choose(method=METHODS[(METHODS.index(self.options.method) + 1) % len(METHODS)])

    def action_by_gloss(self) -> None:
        self.choose(
            method="materials", by="material" if self.options.by == "finish" else "finish", model=None
        )

    def action_name_classes(self) -> None:
        def take(names: list[str] | None) -> None:
            if names:
                with self.trying():
                    self.editor.rename(dict(enumerate(names, 1)))

        with self.trying():
            classes = self.editor.finished().classes
            fields = {
                f" class {each.label}: {each.share:.0%}, {each.description}": each.name for each in classes
            }
            marks = [badge(each.label, each.display_colour) + Text(" ██", each.colour) for each in classes]
            self.push_screen(Ask("Classes: one name merges them", fields, marks), take)

    def action_save_model(self) -> None:
        def take(path: Path) -> None:
            if path.exists():
                raise RtilabError(f"{path} exists already; choose another name")
            self.editor.finished().save_model(path)
            self.use_model(path)
            self.tell(f"Saved {path}. The next objects get these classes too.")

        with self.trying():
            self.editor.finished()
            self._ask_for_model("Save the model", take)

    def use_model(self, path: Path) -> None:
        """One that was just saved. Strokes stay with their object: it is the next that needs the model."""
        if not self.options.teach:
            self.editor.choose(model=path)

    def action_load_model(self) -> None:
        def take(path: Path) -> None:
            check_model(path)
            self.editor.choose(method="materials", model=path)

        self._ask_for_model("Load a model", take)

    def _ask_for_model(self, title: str, use: Callable[[Path], None]) -> None:
        def take(answers: list[str] | None) -> None:
            if answers:
                with self.trying():
                    use(Path(answers[0]).expanduser())

        self.push_screen(Ask(title, {"File": "materials.model"}), take)

    def action_spots(self) -> None:
        def show(index: int | None) -> None:
            if index is not None:
                box = Region((spot := spots[index]).x, spot.y, spot.width, spot.height)
                self.map.outline([("probe", box)])
                self.views.look_at(Viewport.of(box, SPOT_MARGIN))
                self.probe(spot.x + spot.width // 2, spot.y + spot.height // 2)

        with self.trying():
            if spots := self.editor.finished().spots:
                choices = [f"{spot.pixels} pixels at {spot.x}, {spot.y}" for spot in spots]
                self.push_screen(Pick("Spots that fit no class", choices), show)
            else:
                self.tell("No spot stands out from the classes.")

    def action_relight(self) -> None:
        with self.trying():
            self.push_screen(RelightScreen(self.editor.finished().stack))
