"""An editor, served to a browser."""

import os
import sys
import threading
import webbrowser
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rtilab.core.errors import RtilabError
from rtilab.core.text import printable
from rtilab.learning.label_maps import Key
from rtilab.stack.stack import Stack
from rtilab.workbench.editor import Editor
from rtilab.workbench.pages import Pages, Query
from rtilab.workbench.requests import Edit, SphereEdit, parsed
from rtilab.workbench.server import Handler, Server
from rtilab.workbench.sketch import Stroke

if TYPE_CHECKING:
    from rtilab.segment.result import Segmentation

LONGEST_POLL_S = 20
Answer = dict[str, Any]


class Workbench:
    """`out()` is the folder of the present object's results. `other` is another visit, to compare with."""

    def __init__(
        self, editor: Editor, out: Callable[[], Path], *, port: int = 0, other: Stack | None = None
    ) -> None:
        self.editor, self._out, self._other, self._is_closed = editor, out, other, False
        self.pages = pages = Pages(editor, can_compare=other is not None)
        self._decoding = threading.Lock()
        reads: dict[str, Handler] = {
            "": pages.page,
            "workbench.js": pages.script,
            "state": self._state,
            **{name: getattr(pages, name) for name in ("photo", "normals", "labels", "paint", "confidence")},
        }
        writes: dict[str, Handler] = {
            "edit": self._edit,
            "overlay": self._overlay,
            "spheres": self._check_spheres,
            "save/results": self._save_results,
            "save/model": self._save_model,
            "save/figure": self._save_figure,
            "save/lights": self._save_lights,
        }
        handlers = {("GET", name): each for name, each in reads.items()}
        self.server = Server(handlers | {("POST", name): each for name, each in writes.items()}, port)

    def open_browser(self) -> None:
        # With no desktop, a text browser would take over the terminal.
        if sys.platform in ("win32", "darwin") or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
            threading.Thread(target=webbrowser.open, args=(self.server.address,), daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self.editor.announce()
        self.server.close()

    def _state(self, query: Query, _body: bytes) -> Answer:
        """Waits for a version other than the one that the page has `seen`."""
        editor = self.editor
        with editor.changed:
            editor.changed.wait_for(
                lambda: str(editor.version) != query.get("seen") or self._is_closed, LONGEST_POLL_S
            )
        if editor.result and self._decoding.acquire(blocking=False):
            threading.Thread(target=self._decode_the_rest, daemon=True).start()
        return self.pages.state()

    def _decode_the_rest(self) -> None:
        """While the analysis is idle, so that the light then moves freely."""
        frames = self.editor.frames
        try:
            for index in frames.offered:
                if self.editor.result and not self._is_closed:
                    frames.decode(index)
        except (RtilabError, OSError):
            return  # The page hears of it when it asks for that frame.
        self._decoding.release()

    def _finished(self) -> "Segmentation":
        editor = self.editor
        with editor.changed:
            editor.changed.wait_for(lambda: editor.result or editor.failure or self._is_closed, 120)
            return editor.finished()

    def _edit(self, _query: Query, body: bytes) -> Answer:
        edit, editor = parsed(Edit, body), self.editor
        label, points = edit.label, tuple((int(x), int(y)) for x, y in edit.points)
        if len(points) < {"paint": 1, "keep": 3, "leave out": 3}.get(edit.action, 0):
            raise RtilabError("a stroke needs a point, and a polygon three")
        with editor.changed:
            if edit.action in ("rename", "merge", "split", "aside", "count") and not editor.options.teach:
                self._finished()
            if edit.object_number != editor.object_number:
                raise RtilabError("the console has gone on to the next object")
            match edit.action:
                case "paint":
                    label = editor.paint(Stroke(label, points, edit.width), edit.name)
                case "keep" | "leave out":
                    editor.outline(points, keeps=edit.action == "keep")
                case "clear":
                    editor.choose(roi=None, exclude=(), mask=None)
                case "undo":
                    editor.undo()
                case "redo":
                    editor.redo()
                case "rename":
                    editor.rename({label: edit.name})
                case "merge":
                    editor.merge(edit.other, label)
                case "split":
                    editor.split(label)
                case "aside":
                    editor.toggle_aside(label)
                case "count":
                    editor.count(label or None)
            return {"label": label, "state": self.pages.state()}

    def _overlay(self, query: Query, _body: bytes) -> Answer:
        from rtilab.condition.compare import compared
        from rtilab.condition.cracks import find_cracks

        number, result = self.editor.object_number, self._finished()
        if (name := query.get("name")) == "changes" and self._other:
            found: Any = compared([result.stack, self._other], result.options, result)
        else:
            name, found = "cracks", find_cracks(result.stack, roi=result.region)
        self.pages.overlays[number, name] = labelled = found.label_map()
        return {
            "mode": name,
            "classes": [key._asdict() for key in labelled.keys],
            "caption": f"{found.heading()}.",
        }

    def _check_spheres(self, _query: Query, body: bytes) -> Answer:
        from rtilab.workbench.spheres import check_spheres

        edit = parsed(SphereEdit, body)
        return check_spheres(self.editor.frames.first, edit.circles, edit.highlights)

    def _save_results(self, _query: Query, _body: bytes) -> Answer:
        self._finished().save(out := self._out())
        return _saved(out)

    def _save_model(self, _query: Query, _body: bytes) -> Answer:
        self._finished().save_model(path := self._out() / "materials.model")
        return _saved(path)

    def _save_lights(self, _query: Query, body: bytes) -> Answer:
        from rtilab.workbench.spheres import save_calibration

        edit, out = parsed(SphereEdit, body), self._out() / "calibration"
        save_calibration(self.editor.frames.first, out, edit.circles, edit.highlights)
        return _saved(out, ". Its lights.lp takes effect once it is copied beside the frames.")

    def _save_figure(self, query: Query, body: bytes) -> Answer:
        """The body is the view without its overlay, as RGBA bytes."""
        from rtilab.publish.figure import Figure

        (look, window), editor = self.pages.look(query), self.editor
        if len(body) != window.width * window.height * 4:
            raise RtilabError("the picture is not of the size stated")
        picture = np.frombuffer(body, np.uint8).reshape(window.height, window.width, 4)[..., :3].copy()
        labels, scale = self.pages.labels_in(look, window), editor.frames.first.scale_mm
        if overlay := self.pages.overlays.get((editor.object_number, look.overlay or "")):
            keys = list(overlay.keys)
        else:
            classes = editor.map.classes if editor.map else []
            keys = [Key(each.label, each.name, each.display_colour) for each in classes if not each.is_aside]
        keys = [key for key in keys if (labels == key.label).any()]
        path = next(path for n in count(1) if not (path := self._out() / f"figure-{n}.png").exists())
        mm_per_pixel, is_numbered = scale and scale * window.step, overlay is None
        Figure(picture, mm_per_pixel, labels, keys, look.style, editor.title, is_numbered, window.step).save(
            path
        )
        return _saved(path)


def _saved(path: Path, remark: str = "") -> Answer:
    return {"message": printable(f"Saved {path}{remark}")}
