"""Arguments that several commands share, so that like things have like names."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option


def number(text: str) -> float:
    """As in a profile, a decimal comma will do."""
    from rtilab.core.documents import with_decimal_point

    try:
        return float(str(with_decimal_point(text)))
    except ValueError as error:
        raise BadParameter(str(error)) from None


OutFolder = Annotated[Path, Option("-o", "--out", metavar="DIR", help="The folder to write.")]
OutFile = Annotated[Path, Option("-o", "--out", metavar="FILE", help="The file to write.")]
RigOption = Annotated[str, Option("--rig", metavar="RIG", help="A rig profile, 'simulated' or replay:STACK.")]
Roi = Annotated[str | None, Option("--roi", metavar="X,Y,W,H", help="Work on this rectangle only.")]
EncodingOption = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="srgb, linear or a gamma; overrides the files' own."),
]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Seed of the random choices.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
