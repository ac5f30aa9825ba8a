"""The operator's choices, as given on the command line or kept in analysis.yaml."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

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


Rectangle = Annotated[Region, BeforeValidator(_region)]


class Options(Document):
    format: FormatOne = 1
    method: Annotated[Literal["materials", "som", "kmeans-std"], one_of(*METHODS)] = "materials"
    classes: int | None = Field(None, ge=1, le=MAX_CLASSES)
    """None lets `materials` find the count; the paper's methods then use four."""
    roi: Rectangle | None = None
    exclude: tuple[Rectangle, ...] = ()
    mask: Path | None = None
    names: tuple[str, ...] = ()
    seed: int = Field(0, ge=0, lt=2**32)

    def changed(self, **changes: Any) -> "Options":
        return validated(Options, dict(self) | changes)

    def overridden(self, **changes: Any) -> "Options":
        """Like `changed`, but names are dropped if the classes that they named will not be the same."""
        fresh = self.changed(**changes)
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
