"""One state of an analysis, which undo can go back to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rtilab.core.errors import RtilabError
from rtilab.learning.label_maps import PALETTE
from rtilab.segment.options import MAX_CLASSES, Anchor, Options
from rtilab.stack.images import ImageInfo
from rtilab.stack.region import ArrayImage, read_mask
from rtilab.workbench.sketch import Sketch, Stroke, places_of_values

ANCHOR_PLACES = 7


@dataclass(frozen=True, eq=False)
class Choices:
    """`paint` stands for the options' `teach`, and has an anchor for each value; `area` for their `mask`."""

    options: Options
    paint: Sketch | None = None
    area: Sketch | None = None

    def with_files_read(self, info: ImageInfo) -> "Choices":
        """Stored strokes and masks are replaced as work goes on, so undo must not depend on their files."""
        from rtilab.segment.strokes import read_painted

        choices, options, shape = self, self.options, (info.height, info.width)
        if options.mask:
            area = Sketch(
                shape, read_mask(options.mask, info.width, info.height, info.orientation).view("u1")
            )
            choices = replace(choices, options=options.changed(mask=None), area=area)
        if options.teach:
            painted = read_painted(options.teach, info)
            names, classes = [*options.names, *[""] * MAX_CLASSES][: painted.max()], list(options.anchors)
            if [each.name for each in classes] != names:
                classes = [Anchor(name=name, colour=each) for name, each in zip(names, PALETTE, strict=False)]
            choices = choices.painted(Sketch(shape, painted), classes)
        return choices

    def painted(self, paint: Sketch, classes: Sequence[Anchor]) -> "Choices":
        """Classes of one name become one and those with no paint go, so a value is its class's number.

        Each is anchored on its own paint, and so keeps its colour and state whatever area it wins or loses.
        """
        keys = [each.name.casefold() or value for value, each in enumerate(classes, 1)]
        kept: dict[str | int, Anchor] = {}
        for value, places in places_of_values(paint.image(), ANCHOR_PLACES).items():
            kept.setdefault(keys[value - 1], classes[value - 1].model_copy(update={"at": places}))
        if len(kept) > MAX_CLASSES:
            raise RtilabError(f"a map has at most {MAX_CLASSES} classes")
        numbers = [list(kept).index(key) + 1 if key in kept else 0 for key in keys]
        if numbers != list(range(1, len(classes) + 1)):
            paint = paint.renumbered(numbers)
        options = self.options.deciding().changed(
            method="materials", classes=None, split=(), model=None, teach=None,
            anchors=list(kept.values()), names=[each.name for each in kept.values()],
        )  # fmt: skip
        return replace(self, options=options, paint=paint if kept else None)

    def outlined(self, polygon: Stroke, shape: tuple[int, int]) -> "Choices":
        """The first polygon to keep leaves out all else; later ones add to it."""
        area = self.area or Sketch(shape, 1)
        if polygon.value and isinstance(area.ground, int):
            area = replace(area, ground=0)
        area = area.plus(polygon)
        if not area.image().any():
            raise RtilabError("that would leave nothing to segment")
        return replace(self, area=area)

    def applied(self, before: "Choices", in_use: Options) -> Options:
        """With the sketches as images. Those that are as `before` are taken from the options `in_use`."""
        images = {
            key: getattr(in_use, key) if sketch is old else ArrayImage(sketch.image())
            for key, sketch, old in (("teach", self.paint, before.paint), ("mask", self.area, before.area))
            if sketch
        }
        return self.options.changed(**images)
