"""The console on stored frames."""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from rtilab.console.base_app import SHARED_KEYS, BaseApp
from rtilab.core.errors import RtilabError, explain
from rtilab.core.text import printable
from rtilab.segment.live import MapUpdate
from rtilab.segment.options import Options, stored_options
from rtilab.segment.result import Segmentation
from rtilab.segment.review import Review
from rtilab.stack.stack import Stack


class ReviewApp(BaseApp):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "save", "Save", tooltip="Write the full-resolution map and its tables"),
        *SHARED_KEYS,
    ]

    def __init__(self, stack: Stack, home: Path) -> None:
        super().__init__(stored_options(stack.path) if stack.is_capture else Options())
        self.stack, self._home = stack, home

    @property
    def analysis(self) -> Review:
        return self._review

    def on_mount(self) -> None:
        self._review = Review(self.stack, self.options, self.post)
        self.closing.callback(self._review.close)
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

    def action_save(self) -> None:
        try:
            out, saving = self._review.save(self._home)
        except (RtilabError, OSError) as error:
            self.tell(explain(error), is_error=True)
        else:
            saving.add_done_callback(lambda done: None if done.exception() else self.tell(f"Saved in {out}"))
