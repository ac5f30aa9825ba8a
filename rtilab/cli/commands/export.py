from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from rtilab.cli.arguments import EncodingOption, Json, OutFile, Roi, Scale, StackArgument
from rtilab.cli.output import progress_shown, show_json, show_notes


def export(
    stack: StackArgument,
    out: Annotated[Path, Option("-o", "--out", metavar="OUT", help="The web folder or the file to write.")],
    format: Annotated[
        str | None, Option(metavar="NAME", help="web, rti or ptm. Default: OUT's suffix, or else web.")
    ] = None,
    basis: Annotated[
        str | None, Option(metavar="NAME", help="For web: bilinear (default, most faithful), hsh or ptm.")
    ] = None,
    lrgb: Annotated[
        bool, Option("--lrgb", help="Store a PTM as colour and luminance: half the size.")
    ] = False,
    tiles: Annotated[bool, Option("--tiles", help="For web: write Deep Zoom tiles.")] = False,
    quality: Annotated[int | None, Option(metavar="N", help="For web: JPEG quality (default 95).")] = None,
    roi: Roi = None,
    encoding: EncodingOption = None,
    scale: Scale = None,
    json: Json = False,
) -> None:
    """Make a relightable image: a web folder, .rti or .ptm."""
    from rtilab.relight.api import export_stack

    with progress_shown():
        record = export_stack(
            stack, out, format=format, basis=basis, lrgb=lrgb, tiles=tiles, quality=quality, roi=roi,
            encoding=encoding, scale=scale,
        )  # fmt: skip
    if json:
        show_json(record)
    else:
        show_notes(record["notes"])


def relight(
    model: Annotated[Path, Argument(metavar="MODEL", help="A web folder, .rti or .ptm.")],
    light: Annotated[str, Option(metavar="X,Y,Z", help="Towards the lamp: x right, y up, z to the camera.")],
    out: OutFile,
) -> None:
    """Render a relightable image under one light, as a PNG."""
    from rtilab.relight.api import relight_image

    with progress_shown():
        relight_image(model, light, out)


def register(app: Typer) -> None:
    app.command()(export)
    app.command()(relight)
