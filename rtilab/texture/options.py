"""The choices of the three verbs, checked in one place. Angles are in degrees."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from rtilab.core.analysis import Flag
from rtilab.core.documents import Document, Number, one_of
from rtilab.stack.options import EncodingName
from rtilab.stack.region import parse_region

LEAST_SIDE = 64
PAPER_SLANT = 50.0

Slant = Annotated[Number, Field(ge=0, le=85)]
Kind = Annotated[Literal["quadratic", "linear"], one_of("quadratic", "linear")]
Shrink = Annotated[int, Field(ge=1, le=32)]


class TrainOptions(Document):
    discriminant: Kind = "quadratic"
    window: int = Field(512, ge=LEAST_SIDE, le=2048)
    """The side of the central square that is learned from, in pixels after shrinking."""
    shrink: Shrink | None = None
    roi: Annotated[tuple[int, int, int, int], BeforeValidator(parse_region)] | None = None
    encoding: str | None = None
    seed: int = 0


class EvaluateOptions(TrainOptions):
    lights: int = Field(3, ge=3)
    """How many frames each surface is recovered from."""
    slant: Slant = PAPER_SLANT
    """The test frames are those nearest this slant."""


class ClassifyOptions(Document):
    tilt: Annotated[
        Number | None, Flag("DEG", "Where the light is: 0 right, 90 top of the picture (default: estimated).")
    ] = None
    slant: Annotated[Slant | None, Flag("DEG", "The light's angle from the camera (default: estimated).")] = (
        None
    )
    rotation: Annotated[
        Number | None, Flag("DEG", "How far samples are turned anticlockwise (default: any).")
    ] = None
    encoding: EncodingName = None
    seed: Annotated[int, Flag("N", "Seed of the random choices.")] = 0
