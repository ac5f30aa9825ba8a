"""The frame and the class map, which zoom and pan together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from textual import work
from textual.containers import Horizontal
from textual.message import Message

from rtilab.console.charts import badge
from rtilab.console.overlay import Style, overlaid
from rtilab.console.picture import Picture
from rtilab.console.viewport import Viewport
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, explain
from rtilab.learning.label_maps import number_places
from rtilab.stack.frame_preview import FramePreview, preview_frame
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack
from rtilab.workbench.editor import Editor
from rtilab.workbench.window import Window


def preview_of(index: int, frame: Stack) -> FramePreview:
    return preview_frame(index, frame.read(0), frame.info)


class Views(Horizontal):
    @dataclass
    class Loaded(Message):
        """What a background read gave: a preview, a failure, or nothing after a frame to zoom into."""

        outcome: FramePreview | str | None

    def __init__(self, editor: Editor) -> None:
        # One may have a column more, but both are drawn at the size that they are given.
        self.frame, self.map = Picture("Latest frame", "frame", 1), Picture("Classes", "map", 1)
        super().__init__(self.frame, self.map, id="pictures")
        self.editor = editor
        self.style: Style = "tints"
        self.is_bare = False
        self.clear()

    def clear(self) -> None:
        self.preview: FramePreview | None = None
        self.paged: int | None = None
        """The frame that the operator turned to. None follows the capture."""
        self.chosen: Viewport | None = None
        """None follows the object."""
        self.window: Window | None = None
        self._sharpened: Stack | None = None

    @property
    def shown(self) -> list[Picture]:
        return [picture for picture in (self.frame, self.map) if picture.display]

    @property
    def _whole(self) -> Region:
        return (
            Region(0, 0, self.preview.info.width, self.preview.info.height)
            if self.preview
            else Region(0, 0, 1, 1)
        )

    @property
    def _viewport(self) -> Viewport:
        shown = self.editor.map
        return self.chosen or (Viewport.on_object(shown) if shown else Viewport.of(self._whole))

    def take(self, preview: FramePreview) -> bool:
        """Returns whether it is the frame to show."""
        if is_wanted := self.paged in (None, preview.index):
            self.preview = preview
            self.draw()
        return is_wanted

    def turn_to(self, index: int) -> None:
        self.paged, frame = index, self.editor.frames.offered[index]
        self._load(lambda: preview_of(index, frame))

    def turn(self, step: int) -> None:
        if self.preview and (indices := list(self.editor.frames.offered)):
            at = self.preview.index if self.paged is None else self.paged
            self.turn_to(indices[(int(np.searchsorted(indices, at)) + step) % len(indices)])

    @work(thread=True)
    def _load(self, read: Callable[[], FramePreview | None]) -> None:
        try:
            self.post_message(self.Loaded(read()))
        except (RtilabError, OSError) as error:
            self.post_message(self.Loaded(explain(error)))

    def look_at(self, viewport: Viewport | None) -> None:
        self.chosen = viewport
        self.draw()

    def hold(self) -> None:
        self.chosen = self._viewport

    def zoom(self, ratio: float, about: tuple[int, int] | None = None) -> None:
        if self.preview:
            self.look_at(self._viewport.zoomed(ratio, self._whole, about))

    def pan(self, right: float, down: float) -> None:
        if self.preview:
            self.look_at(self._viewport.moved(right, down))

    def fit(self) -> None:
        """The object, or if that is in view already the whole frame."""
        self.look_at(Viewport.of(self._whole) if self.chosen is None and self.preview else None)

    def on_picture_zoomed(self, message: Picture.Zoomed) -> None:
        self.zoom(message.ratio, message.about)

    def on_picture_panned(self, message: Picture.Panned) -> None:
        self.pan(message.right, message.down)

    def on_picture_resized(self) -> None:
        self.draw()

    def draw(self) -> None:
        sizes = [picture.content_size for picture in self.shown if picture.content_size.area]
        if self.preview is None or not sizes:
            for picture in (self.frame, self.map):
                picture.show(None)
            self.map.number([])
            return
        cells = min(size.width for size in sizes), min(size.height for size in sizes)
        inside, self.window = self._viewport.within(self._whole, cells)
        self.chosen, window = self.chosen and inside, self.window
        photo = self._photo(self.preview, window)
        self.frame.show(photo, window.box)
        (x, y, width, height), whole = window.box, self._whole
        place = "" if window.box == whole else f" at {x}, {y}"
        facts = f"Frame {self.preview.index + 1}", self.editor.frames.remarks.get(self.preview.index)
        self.frame.border_title = " · ".join([*filter(None, facts), f"{width} × {height}{place}"])
        if shown := self.editor.map:
            labels, strokes = shown.seen(shown.labels, window), self.editor.painted
            painted = None if strokes is None else window.picked(strokes)
            style: Style = "bare" if self.is_bare else self.style
            self.map.show(overlaid(photo, labels, painted, shown.classes, style), window.box)
            places = {} if self.is_bare else number_places(labels, most=1)
            self.map.number(
                [
                    (badge(each.label, each.display_colour), *place)
                    for each in shown.classes
                    for place in places.get(each.label, [])
                ]
            )

    def _photo(self, preview: FramePreview, window: Window) -> Array:
        """From the preview, until a zoom needs more and the frame has been decoded."""
        frames, factor = self.editor.frames, preview.info.width / preview.picture.shape[1]
        if window.step < factor and (frame := frames.offered.get(preview.index)):
            if frames.is_decoded(preview.index):
                return frames.picture(preview.index, window)
            if self._sharpened is not frame:
                self._sharpened = frame
                self._load(lambda: frames.decode(preview.index))
        (x, y, width, height), image = window.box, Image.fromarray(preview.picture)
        down = preview.info.height / image.height
        box = (
            x / factor,
            y / down,
            min((x + width) / factor, image.width),
            min((y + height) / down, image.height),
        )
        return np.asarray(image.resize(window[1:], Image.Resampling.BOX, box))
