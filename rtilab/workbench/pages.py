"""What the browser reads: the page, the state of the analysis, and pictures of any part of the frame."""

import json
import math
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse, Response

from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.core.text import as_flags, printable
from rtilab.learning.label_maps import PALETTE, LabelMap, number_places
from rtilab.workbench.editor import Editor
from rtilab.workbench.requests import Look
from rtilab.workbench.window import Window

_HERE = Path(__file__).parent
TEMPLATES = Environment(
    loader=FileSystemLoader([_HERE / "page", _HERE.parent / "report/page"]),
    autoescape=True,
    undefined=StrictUndefined,
)
SCRIPTS = ("renderer.js", "viewer.js", "link.js", "layers.js", "classes.js", "tools.js", "spheres.js")
WAITING = '<!doctype html><meta http-equiv="refresh" content="1"><title>rtilab</title>Waiting for a frame.'
Query = Mapping[str, str]


def _jpeg(picture: Array) -> Response:
    return Response(bytes(imagecodecs.jpeg8_encode(picture, 92, subsampling="444")), media_type="image/jpeg")


def _png(layer: Array, headers: Mapping[str, str] | None = None) -> Response:
    data = imagecodecs.png_encode(layer, level=1, strategy=3, filter=8)
    return Response(bytes(data), media_type="image/png", headers=headers)


class Pages:
    def __init__(self, editor: Editor, *, can_compare: bool) -> None:
        self.editor, self._can_compare = editor, can_compare
        self.overlays: dict[tuple[int, str], LabelMap] = {}
        """Cracks and changes, by object number."""
        self.has_shown = threading.Event()

    def page(self, _query: Query, _body: bytes) -> Response:
        editor, frames = self.editor, self.editor.frames
        if not frames.main:
            return HTMLResponse(WAITING)
        whole = frames.whole
        data = {
            "model": {"width": whole.width, "height": whole.height},
            "light": frames.lamps[frames.usual].tolist(),
            "exposure": frames.exposure(),
            "mmPerPixel": frames.first.scale_mm,
            "objectNumber": editor.object_number,
            "palette": PALETTE[:40],
            "origin": [0, 0],
            "factor": 1,
            "classes": [],
            "overlays": [],
        }
        template = TEMPLATES.get_template("workbench.html")
        return HTMLResponse(
            template.render(title=printable(editor.title), data=data, compares=self._can_compare)
        )

    def script(self, _query: Query, _body: bytes) -> Response:
        parts = (TEMPLATES.get_template(name).render() for name in SCRIPTS)
        return Response("\n".join(parts), media_type="text/javascript")

    def state(self) -> dict[str, Any]:
        editor = self.editor
        with editor.changed:
            classes = [
                {"label": each.label, "name": printable(each.name), "colour": each.display_colour}
                | {"appearance": each.colour, "description": each.description, "isAside": each.is_aside}
                | {"share": each.share, "pixels": each.pixels * editor.map.factor**2, "area": each.area_mm2}
                for each in (editor.map.classes if editor.map else [])
                if editor.map
            ]
            return {
                "version": editor.version,
                "objectNumber": editor.object_number,
                "mapNumber": editor.map_number,
                "editNumber": editor.edit_number,
                "framesNumber": editor.frames.version,
                "frames": [
                    {"index": index, "name": printable(frame.frames[0].name)}
                    | {"light": frame.lights.directions[0].tolist(), "remark": editor.frames.remarks[index]}
                    for index, frame in editor.frames.offered.items()
                ],
                "classes": classes,
                "isFinished": editor.result is not None,
                "isPainted": editor.painted is not None,
                "isStored": editor.is_stored,
                "canUndo": editor.can_undo,
                "canRedo": editor.can_redo,
                "activity": editor.activity,
                "failure": printable(as_flags(editor.failure)),
                "notes": [
                    printable(as_flags(note)) for note in (editor.result.notes if editor.result else [])
                ],
            }

    def look(self, query: Query) -> tuple[Look, Window]:
        look = validated(Look, dict(query))
        if not self.editor.frames.offered or look.frame not in (None, *self.editor.frames.offered):
            raise RtilabError("there is no such frame")
        return look, look.window(self.editor.frames.whole)

    def photo(self, query: Query, _body: bytes) -> Response:
        (look, window), frames = self.look(query), self.editor.frames
        if look.frame is not None:
            response = _jpeg(frames.picture(look.frame, window))
        else:
            height = math.sqrt(max(1 - look.u**2 - look.v**2, 0))
            response = _jpeg(frames.relit(np.array([look.u, look.v, height]), window))
        self.has_shown.set()
        return response

    def normals(self, query: Query, _body: bytes) -> Response:
        return _jpeg(self.editor.frames.normals(self.look(query)[1]))

    def labels_in(self, look: Look, window: Window) -> Array:
        if look.overlay == "classes" and (shown := self.editor.map):
            return shown.seen(shown.labels, window)
        if overlay := self.overlays.get((self.editor.object_number, look.overlay or "")):
            return overlay_in(overlay, window)
        return np.zeros((window.height, window.width), np.uint8)

    def labels(self, query: Query, _body: bytes) -> Response:
        """A header says where to print their numbers, and which map they are of."""
        number, (look, window) = self.editor.map_number, self.look(query)
        labels = self.labels_in(look, window)
        places = number_places(labels[::4, ::4]) if look.overlay == "classes" else {}
        x, y = window.box[:2]
        in_frame = {
            label: [(x + 4 * window.step * right, y + 4 * window.step * down) for right, down in each]
            for label, each in places.items()
        }
        return _png(labels, {"X-Facts": json.dumps({"places": in_frame, "mapNumber": number})})

    def paint(self, query: Query, _body: bytes) -> Response:
        window, painted = self.look(query)[1], self.editor.painted
        return _png(np.zeros((1, 1), np.uint8) if painted is None else window.picked(painted))

    def confidence(self, query: Query, _body: bytes) -> Response:
        window, shown = self.look(query)[1], self.editor.map
        if shown is None or shown.confidence is None:
            return _png(np.full((1, 1), 255, np.uint8))
        return _png(shown.seen(shown.confidence, window))


def overlay_in(overlay: LabelMap, window: Window) -> Array:
    """The highest label under each pixel of the screen, so that a hairline shows at any zoom."""
    import cv2

    reach = math.ceil(window.step)
    widened = cv2.dilate(overlay.labels[window.box.slices], np.ones((reach, reach), np.uint8))
    return window.picked(widened, window.box[:2])
