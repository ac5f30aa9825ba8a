from typing import Annotated

from typer import Option, Typer

from rtilab.cli.arguments import (
    EncodingOption,
    Json,
    Mask,
    OutFile,
    OutFolder,
    Roi,
    Scale,
    StackArgument,
    number,
)
from rtilab.cli.output import progress_shown, show_json, show_notes, show_table

DomeRadius = Annotated[
    float | None,
    Option(
        metavar="MM",
        parser=number,
        help="From the object to the lamps, or inf. By default the rig's, else estimated.",
    ),
]


def normals(
    stack: StackArgument,
    out: OutFolder,
    roi: Roi = None,
    mask: Mask = None,
    png: Annotated[bool, Option("--png", help="Also write the normals as a 16-bit PNG.")] = False,
    colour: Annotated[bool, Option("--colour", help="Write the albedo in colour.")] = False,
    dome_radius: DomeRadius = None,
    encoding: EncodingOption = None,
    scale: Scale = None,
    json: Json = False,
) -> None:
    """Find which way each pixel faces, with its albedo and uncertainty."""
    from rtilab.shape.api import compute_normals

    with progress_shown():
        result = compute_normals(
            stack, out, roi=roi, mask=mask, png=png, colour=colour, dome_radius=dome_radius,
            encoding=encoding, scale=scale,
        )  # fmt: skip
    _show(result.summary(), result.notes, json, "frames", "encoding", "lamps", "median_uncertainty_deg")


def height(
    stack: StackArgument,
    out: OutFile,
    roi: Roi = None,
    mask: Mask = None,
    dome_radius: DomeRadius = None,
    encoding: EncodingOption = None,
    scale: Scale = None,
    json: Json = False,
) -> None:
    """Integrate the normals into a height map, as .tif or .x3p."""
    from rtilab.shape.api import compute_heights

    with progress_shown():
        result = compute_heights(
            stack, out, roi=roi, mask=mask, dome_radius=dome_radius, encoding=encoding, scale=scale
        )
    _show(result.summary(), result.notes, json, "frames", "encoding", "lamps", "lowest", "highest", "unit")


def _show(summary: dict[str, object], notes: tuple[str, ...], json: bool, *columns: str) -> None:
    if json:
        show_json(summary)
    else:
        show_notes(notes)
        show_table([{key: summary[key] for key in columns}])


def register(app: Typer) -> None:
    app.command()(normals)
    app.command()(height)
