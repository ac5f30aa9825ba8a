"""What the page may ask for, and within which limits."""

import json
from typing import Annotated, Literal, TypeVar

from pydantic import Field

from rtilab.core.documents import Document, validated
from rtilab.core.errors import RtilabError
from rtilab.segment.options import MAX_CLASSES
from rtilab.stack.light_list import MAX_LIGHTS
from rtilab.stack.region import Region, region_in_frame
from rtilab.workbench.window import Window

MOST_SCREEN_SIDE = 4096
MOST_POINTS = 20_000
MOST_EDIT_BYTES = 1 << 20

D = TypeVar("D", bound=Document)
Coordinate = Annotated[float, Field(ge=-100_000, le=100_000)]
Label = Annotated[int, Field(ge=0, le=MAX_CLASSES + 2)]
Name = Annotated[str, Field(max_length=200)]
Side = Annotated[int, Field(ge=1, le=MOST_SCREEN_SIDE)]


class Look(Document):
    """A part of the frame, and what to show of it."""

    box: str
    width: Side
    height: Side
    frame: int | None = None
    u: float = Field(0, ge=-1, le=1)
    v: float = Field(0, ge=-1, le=1)
    """The light's x and y, if no frame is given."""
    overlay: Literal["classes", "cracks", "changes"] | None = None
    style: Literal["tint", "outline"] = "tint"

    def window(self, frame: Region) -> Window:
        return Window(region_in_frame(self.box, frame.width, frame.height), self.width, self.height)


class Edit(Document):
    action: Literal[
        "paint", "keep", "leave out", "clear", "undo", "redo", "rename", "merge", "split", "aside", "count"
    ]
    object_number: int
    """The console may have gone on to the next object since the page was drawn."""
    label: Label = 0
    other: Label = 0
    name: Name = ""
    points: list[tuple[Coordinate, Coordinate]] = Field([], max_length=MOST_POINTS)
    width: int = Field(1, ge=1, le=5000)


class SphereEdit(Document):
    """With no `circles`, the spheres are looked for."""

    circles: list[tuple[Coordinate, Coordinate, Coordinate]] = Field([], max_length=8)
    highlights: dict[str, tuple[Coordinate, Coordinate]] = Field({}, max_length=MAX_LIGHTS)


def parsed(model: type[D], body: bytes) -> D:
    if len(body) > MOST_EDIT_BYTES:
        raise RtilabError(f"an edit is at most {MOST_EDIT_BYTES >> 20} MiB")
    try:
        return validated(model, json.loads(body))
    except (ValueError, RecursionError):
        raise RtilabError("the request is not JSON") from None
