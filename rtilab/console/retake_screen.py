"""Choose a frame to shoot again, by its picture."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import OptionList

from rtilab.console.dialogs import Pick
from rtilab.console.picture import Picture
from rtilab.console.views import Views, preview_of
from rtilab.core.errors import RtilabError
from rtilab.stack.frame_preview import FramePreview
from rtilab.stack.stack import Stack


class RetakeScreen(Pick):
    def __init__(self, choices: Sequence[str], frames: Mapping[int, Stack], highlighted: int) -> None:
        super().__init__("Retake", choices, highlighted)
        self._frames, self.picture = frames, Picture("", "retaken")
        self.picture.can_focus = False

    def compose(self) -> ComposeResult:
        self._list.border_title, self._list.border_subtitle = self._title, "Enter shoots · Esc cancels"
        yield Horizontal(self._list, self.picture)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        self.picture.show(None)
        self.picture.border_title = "No picture"
        if event.option_index in self._frames:
            self._load(event.option_index)

    @work(thread=True)
    def _load(self, index: int) -> None:
        # A frame that cannot be read is the very one to shoot again.
        with suppress(RtilabError, OSError):
            self.post_message(Views.Loaded(preview_of(index, self._frames[index])))

    def on_views_loaded(self, message: Views.Loaded) -> None:
        message.stop()
        if isinstance(preview := message.outcome, FramePreview) and preview.index == self._list.highlighted:
            self.picture.show(preview.picture)
            self.picture.border_title = f"Frame {preview.index + 1} · {preview.clipped:.1%} clipped"

    def on_picture_probed(self, message: Picture.Probed) -> None:
        message.stop()
