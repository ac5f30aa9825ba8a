"""The console on stored frames."""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from rtilab.console.editing_app import EditingApp
from rtilab.console.keys import SHARED_KEYS
from rtilab.core.text import printable
from rtilab.segment.live import MapUpdate
from rtilab.segment.result import Segmentation
from rtilab.stack.stack import Stack
from rtilab.workbench.stored import StoredAnalysis, usual_results


class ReviewApp(EditingApp):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "save", "Save", tooltip="Write the full-resolution map and its tables"),
        *SHARED_KEYS,
    ]

    def __init__(self, stack: Stack, home: Path) -> None:
        self.stack, self._stored = stack, StoredAnalysis(stack, usual_results(stack, home), is_keeping=False)
        super().__init__(self._stored.editor)

    def probe(self, x: int, y: int) -> None:
        self._stored.start().probe(x, y)

    def results_folder(self) -> Path:
        return self._stored.out

    def on_mount(self) -> None:
        self.views.turn_to(self.editor.frames.usual)
        self._stored.start(self.post)
        self.closing.callback(self._stored.close)
        stack = self.stack
        self.heading.update(Text.assemble((" rtilab ", "bold reverse"), " ", printable(str(stack.path))))
        self.details.border_title = "Stack"
        self.details.update(
            Text(printable(f"{stack.info.layout}, {stack.info.encoding.name}; {stack.lights.source}"))
        )
        self.dome.plan(stack.lights.directions, "done")
        self.bar.update(total=len(stack))
        self.say("Reading frames")

    def handle(self, event: object) -> None:
        super().handle(event)
        if isinstance(event, MapUpdate | Segmentation):
            count = len(event.lights if isinstance(event, MapUpdate) else event.stack)
            self.bar.update(progress=count)
            self.say(f"{count}/{len(self.stack)} frames")

    def action_workbench(self) -> None:
        with self.trying():
            self._stored.keep()
            super().action_workbench()

    def action_save(self) -> None:
        with self.trying():
            message = f"Saved in {self._stored.out}"
            self._stored.save().add_done_callback(
                lambda done: None if done.exception() else self.tell(message)
            )
