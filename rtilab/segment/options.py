"""The operator's choices, as given on the command line or kept in analysis.yaml."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from rtilab.core.arrays import Array
from rtilab.core.documents import Document, FormatOne, one_of, read_document, validated, write_document
from rtilab.core.errors import RtilabError
from rtilab.core.files import write_durably
from rtilab.stack.images import ImageInfo
from rtilab.stack.region import Region, parse_region, read_mask

ANALYSIS = "analysis.yaml"
RESULTS = "results"
MAX_CLASSES = 32
METHODS = ("materials", "som", "kmeans-std")


def _region(given: Any) -> Region:
    try:
        return parse_region(given)
    except RtilabError as error:
        raise ValueError(error) from None


def _listed(given: Any) -> Any:
    return given.split(",") if isinstance(given, str) else given


Rectangle = Annotated[Region, BeforeValidator(_region)]


class Options(Document):
    format: FormatOne = 1
    method: Annotated[Literal["materials", "som", "kmeans-std"], one_of(*METHODS)] = "materials"
    classes: int | None = Field(None, ge=1, le=MAX_CLASSES)
    """None lets `materials` find the count; the paper's methods then use four."""
    by: Annotated[Literal["material", "finish"], one_of("material", "finish")] = "material"
    """`finish` ignores colour and sorts by gloss alone."""
    model: Path | None = None
    """Apply these saved classes instead of finding new ones."""
    teach: Path | None = None
    """A frame-sized image with a little of each class painted in a colour of its own, on black."""
    roi: Rectangle | None = None
    exclude: tuple[Rectangle, ...] = ()
    mask: Path | None = None
    names: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    """For the classes in order. Classes with the same name are merged."""
    seed: int = Field(0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.method != "materials" and (self.model or self.teach or self.by != "material"):
            raise ValueError("by, model and teach work only with the materials method")
        if sum(map(bool, (self.model, self.teach, self.classes))) > 1:
            raise ValueError("give only one of model, teach and classes: each of them decides the classes")
        return self

    def changed(self, **changes: Any) -> "Options":
        return validated(Options, dict(self) | changes)

    def overridden(self, **changes: Any) -> "Options":
        """Like `changed`, but choices that the changes contradict or outdate are dropped."""
        dropped: dict[str, Any] = {}
        if any(changes.get(key) for key in ("model", "teach", "classes")):
            dropped |= {"model": None, "teach": None, "classes": None}
        if str(changes.get("method", "materials")).lower() != "materials":
            dropped |= {"model": None, "teach": None, "by": "material"}
        fresh = self.changed(**dropped | changes)
        same_classes = fresh.changed(names=()) == self.changed(names=())
        return fresh if same_classes or "names" in changes else fresh.changed(names=())

    def inside(self, region: Region, info: ImageInfo) -> Array:
        """Which pixels of the region take part."""
        if self.mask:
            inside = read_mask(self.mask, info.width, info.height)[region.slices].copy()
        else:
            inside = np.ones((region.height, region.width), bool)
        for rectangle in self.exclude:
            inside[rectangle.relative_to(region).slices] = False
        if not inside.any():
            raise RtilabError("the mask and the excluded areas leave nothing of the region")
        return inside


def stored_options(folder: Path) -> Options:
    """A capture folder's choices. Files named in them are relative to the folder."""
    if not (folder / ANALYSIS).exists():
        return Options()
    options = read_document(Options, folder / ANALYSIS)
    return options.changed(**{key: folder / path for key, path in options if isinstance(path, Path)})


def store_options(folder: Path, options: Options) -> None:
    """Files that the choices name are copied in, so that the folder stands alone."""
    copies = {}
    for key, path in options:
        if isinstance(path, Path):
            copies[key] = name = f"analysis-{key}{path.suffix}"
            if path.resolve() != (folder / name).resolve():
                write_durably(folder / name, path.read_bytes())
    write_document(folder / ANALYSIS, options.changed(**copies))
