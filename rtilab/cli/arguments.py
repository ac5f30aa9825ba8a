"""Arguments that several commands share, so that like things have like names."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def number(text: str) -> float:
    """As in a profile, a decimal comma will do."""
    from rtilab.core.documents import with_decimal_point

    try:
        return float(str(with_decimal_point(text)))
    except ValueError as error:
        raise BadParameter(str(error)) from None


StackArgument = Annotated[
    Path,
    Argument(
        metavar="STACK", help="A capture folder, a folder of images with a light list, or a light list."
    ),
]
OutFolder = Annotated[Path, Option("-o", "--out", metavar="DIR", help="The folder to write.")]
OutFile = Annotated[Path, Option("-o", "--out", metavar="FILE", help="The file to write.")]
RigOption = Annotated[str, Option("--rig", metavar="RIG", help="A rig profile, 'simulated' or replay:STACK.")]
Roi = Annotated[str | None, Option("--roi", metavar="X,Y,W,H", help="Work on this rectangle only.")]
Mask = Annotated[
    Path | None, Option("--mask", metavar="FILE", help="A frame-sized image, white where to work.")
]
EncodingOption = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="srgb, linear or a gamma; overrides the files' own."),
]
Scale = Annotated[float | None, Option("--scale", metavar="MM", parser=number, help="Millimetres per pixel.")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Seed of the random choices.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]

Method = Annotated[
    str | None, Option("--method", metavar="NAME", help="materials (default), som or kmeans-std.")
]
Classes = Annotated[int | None, Option("--classes", metavar="N", help="How many classes; found if left out.")]
By = Annotated[str | None, Option("--by", metavar="WHAT", help="material (default), or finish: gloss alone.")]
Model = Annotated[Path | None, Option("--model", metavar="FILE", help="Apply the classes of a saved model.")]
Names = Annotated[
    str | None, Option("--names", metavar="A,B,...", help="Name the classes; equal names merge.")
]
