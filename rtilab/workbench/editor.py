"""Corrections to one object's map, with undo. The console and the browser act on the same editor."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.learning.label_maps import PALETTE
from rtilab.segment.options import Anchor, Options
from rtilab.stack.pixels import as_rgb
from rtilab.stack.region import ArrayImage
from rtilab.workbench.choices import Choices
from rtilab.workbench.class_map import ClassMap, own_name
from rtilab.workbench.frames import Frames
from rtilab.workbench.seeds import seeds_of, without_contradicted
from rtilab.workbench.sketch import ERASED, Sketch, Stroke
from rtilab.workbench.window import Window

if TYPE_CHECKING:
    from rtilab.segment.classes import ClassInfo
    from rtilab.segment.result import Segmentation

Use = Callable[[Options], None]


class Editor:
    """Any thread may call any method. Each change goes to `analyse`, and then to `store`."""

    def __init__(self, options: Options, analyse: Use, store: Use = lambda _: None) -> None:
        self._analyse, self._store = analyse, store
        self.changed = threading.Condition()
        """Guards the state, and is notified whenever `version` rises."""
        self.listeners: list[Callable[[], object]] = []
        self.version = self.object_number = self.map_number = self.edit_number = 0
        self.begin(options)

    def begin(self, options: Options, title: str = "") -> None:
        """Forget the last object."""
        with self.changed:
            self.title, self.options, self.frames = title, options, Frames()
            self._done, self._undone = [Choices(options)], list[Choices]()
            self.map: ClassMap | None = None
            self.result: Segmentation | None = None
            """The full-resolution map of the present choices, once there is one."""
            self._photograph: tuple[Array, Window] | None = None
            self.activity = self.failure = ""
            self.is_stored = True
            self.object_number += 1
            self.announce()

    def announce(self) -> None:
        with self.changed:
            self.version += 1
            self.changed.notify_all()
        for listener in self.listeners:
            listener()

    def take(self, event: object) -> None:
        """Follow the analysis."""
        from rtilab.segment.live import MapUpdate
        from rtilab.segment.result import Segmentation
        from rtilab.segment.worker import AnalysisFailed, AnalysisProgress

        with self.changed:
            match event:
                case MapUpdate():
                    self.result = None
                    self._show(ClassMap(event.region, event.labels, event.classes))
                case Segmentation():
                    self.result, found = event, event.labelling
                    self.frames.follow(event.stack)
                    covers = Window(event.region, *event.photograph.shape[1::-1])
                    self._photograph = as_rgb(event.photograph), covers
                    self._show(ClassMap(event.region, found.labels, event.classes, found.confidence))
                case AnalysisProgress():
                    self.activity = event.task
                case AnalysisFailed():
                    self.activity, self.failure = "", event.message
                case _:
                    return
            self.announce()

    def _show(self, shown: ClassMap) -> None:
        self.map, self.activity, self.failure = shown, "", ""
        self.map_number += 1
        if self.frames.offered and (self._done[-1].options.teach or self._done[-1].options.mask):
            self._done[-1] = self._done[-1].with_files_read(self.frames.info)
            self.options = self._done[-1].applied(Choices(self.options), self.options)
            self.edit_number += 1

    @property
    def painted(self) -> Array | None:
        """The strokes, at the frame's size."""
        teach = self.options.teach
        return teach.values if isinstance(teach, ArrayImage) else None

    @property
    def can_undo(self) -> bool:
        return len(self._done) > 1

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def _go(self, done: list[Choices], undone: list[Choices]) -> None:
        options = done[-1].applied(self._done[-1], self.options)
        self._analyse(options)
        self.options, self._done, self._undone, self.result = options, done, undone, None
        self.is_stored, self.failure, self.edit_number = False, "", self.edit_number + 1
        try:
            self._store(options)
            self.is_stored = True
        finally:
            self.announce()

    def _push(self, choices: Choices) -> None:
        self._go([*self._done, choices], [])

    def undo(self) -> None:
        with self.changed:
            if not self.can_undo:
                raise RtilabError("there is nothing to undo")
            self._go(self._done[:-1], [*self._undone, self._done[-1]])

    def redo(self) -> None:
        with self.changed:
            if not self.can_redo:
                raise RtilabError("there is nothing to redo")
            self._go([*self._done, self._undone[-1]], self._undone[:-1])

    def choose(self, **changes: Any) -> None:
        """Change some options."""
        with self.changed:
            self._use(self.options.overridden(**changes))

    def _use(self, options: Options) -> None:
        if options == self.options:
            return
        now = self._done[-1]
        paint = now.paint if options.teach is self.options.teach else None
        area = now.area if options.mask is self.options.mask else None
        drawn: dict[str, Any] = {"teach": None} if paint else {}
        self._push(Choices(options.changed(**drawn, **{"mask": None} if area else {}), paint, area))

    def _current_map(self) -> ClassMap:
        if self.map is None:
            raise RtilabError("there is no map to correct yet")
        return self.map

    def _class(self, label: int) -> "ClassInfo":
        if not 1 <= label <= len(classes := self._current_map().classes):
            raise RtilabError(f"the map has no class {label}")
        return classes[label - 1]

    def finished(self) -> "Segmentation":
        if self.result is None:
            raise RtilabError("that needs the full-resolution map, which is not ready yet")
        return self.result

    def paint(self, stroke: Stroke, name: str = "") -> int:
        """A value above the last class's starts a new class, called `name`. Returns the stroke's class."""
        with self.changed:
            shown, now = self._current_map(), self._done[-1]
            paint, classes = now.paint, list(now.options.anchors)
            if paint is None:
                if stroke.value == ERASED:
                    raise RtilabError("there is no paint to erase")
                paint, classes = Sketch(self._shape, 0, seeds_of(shown)), shown.anchors()
            if stroke.value > len(classes):
                taken = {each.colour for each in classes}
                classes.append(Anchor(name=name.strip(), colour=next(c for c in PALETTE if c not in taken)))
                stroke = replace(stroke, value=len(classes))
            if stroke.value != ERASED and self._photograph:
                paint = without_contradicted(paint, stroke, *self._photograph)
            self._push(choices := now.painted(paint.plus(stroke), classes))
            return choices.paint.strokes[-1].value if choices.paint else ERASED

    def outline(self, corners: Sequence[tuple[int, int]], *, keeps: bool) -> None:
        """Work only inside a polygon, or leave it out."""
        with self.changed:
            self._current_map()
            self._push(self._done[-1].outlined(Stroke(int(keeps), tuple(corners), None), self._shape))

    @property
    def _shape(self) -> tuple[int, int]:
        return self.frames.info.height, self.frames.info.width

    def _change_painted(self, changes: Mapping[int, dict[str, Any]]) -> bool:
        """Change the anchors of painted classes, by label. Returns whether the classes are painted."""
        if paint := (now := self._done[-1]).paint:
            numbered = enumerate(now.options.anchors, 1)
            self._push(now.painted(paint, [each.model_copy(update=changes.get(n)) for n, each in numbered]))
        return paint is not None

    def rename(self, names: Mapping[int, str]) -> None:
        """New names for some classes. Those given the same become one."""
        from rtilab.segment.edits import with_names

        with self.changed:
            if not self._change_painted({n: {"name": own_name(name, n)} for n, name in names.items()}):
                result = self.finished()
                self._use(with_names(result, [names.get(each.label, each.name) for each in result.classes]))

    def toggle_aside(self, label: int) -> None:
        from rtilab.segment.edits import with_aside

        with self.changed:
            is_aside = not self._class(label).is_aside
            if not self._change_painted({label: {"aside": is_aside}}):
                self._use(with_aside(self.finished(), label, is_aside))

    def merge(self, kept: int, other: int) -> None:
        from rtilab.segment.edits import with_merged

        with self.changed:
            now, labels = self._done[-1], [self._class(kept).label, self._class(other).label]
            if now.paint is None:
                self._use(with_merged(self.finished(), labels))
            elif max(labels) in (values := range(1, len(now.options.anchors) + 1)):
                paint = now.paint.renumbered([kept if value == other else value for value in values])
                self._push(now.painted(paint, now.options.anchors))
            else:
                raise RtilabError("paint that area with the class that it belongs to")

    def split(self, label: int) -> None:
        from rtilab.segment.edits import with_split

        with self.changed:
            self._check_unpainted()
            self._use(with_split(self.finished(), self._class(label).label))

    def count(self, classes: int | None) -> None:
        """None lets the method choose, and drops any paint."""
        from rtilab.segment.edits import with_count

        with self.changed:
            if classes:
                self._check_unpainted()
            if self.result:
                self._use(with_count(self.result, classes))
            else:
                self.choose(classes=classes, split=(), model=None, teach=None, names=())

    def _check_unpainted(self) -> None:
        if self.options.teach:
            raise RtilabError("the strokes decide the classes: paint a new class, or merge two")
