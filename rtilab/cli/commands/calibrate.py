from pathlib import Path
from statistics import mean
from typing import Annotated

from typer import Argument, Option, Typer

from rtilab.cli.arguments import EncodingOption, Json, number
from rtilab.cli.output import progress_shown, show_json, show_notes, show_table
from rtilab.core.text import printable


def calibrate(
    stack: Annotated[
        Path | None,
        Argument(metavar="[STACK]", help="Frames with a mirror sphere; a light list is not needed."),
    ] = None,
    rig: Annotated[
        str | None,
        Option("--rig", metavar="RIG", help="Store the result with this rig; without STACK, shoot now."),
    ] = None,
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="DIR", help="Where lights.lp and check.png go.")
    ] = None,
    circle: Annotated[
        list[str] | None, Option(metavar="X,Y,R", help="A sphere's outline in pixels; may be repeated.")
    ] = None,
    highlight: Annotated[
        list[str] | None,
        Option(metavar="FRAME,X,Y", help="Where one frame's highlight really is; may be repeated."),
    ] = None,
    sphere: Annotated[bool, Option(help="Measure directions from a mirror sphere.")] = True,
    card: Annotated[
        bool, Option("--card", help="Measure gain, fall-off and white balance: a white card fills the frame.")
    ] = False,
    white: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Take the white balance from this white or grey patch.")
    ] = None,
    chart: Annotated[
        bool, Option("--chart", help="Take the colour from a ColorChecker in the frame.")
    ] = False,
    length: Annotated[
        str | None, Option(metavar="X1,Y1,X2,Y2,MM", help="Take the scale from two points this far apart.")
    ] = None,
    sphere_mm: Annotated[
        float | None, Option(metavar="MM", parser=number, help="Take the scale from the sphere's diameter.")
    ] = None,
    focal: Annotated[
        float | None,
        Option(metavar="MM", parser=number, help="35 mm equivalent focal length, if the EXIF has none."),
    ] = None,
    encoding: EncodingOption = None,
    json: Json = False,
) -> None:
    """Measure light directions, gains, colour and the scale."""
    from rtilab.acquire.setup import calibrate as library

    with progress_shown() as advance:

        def follow(event: object) -> None:
            from rtilab.acquire.events import FrameSaved

            if isinstance(event, FrameSaved):
                advance("Shooting", event.saved, event.total)

        result = library.calibrate(
            stack, out, rig=rig, sphere=sphere, circles=circle or (), highlights=highlight or (), card=card,
            white=white, chart=chart, length=length,
            sphere_mm=sphere_mm, focal_mm=focal, encoding=encoding, on_event=follow,
        )  # fmt: skip
    if json:
        show_json(result.summary())
        return
    show_table(result.rows)
    for found in result.spheres:
        print(f"sphere at {found.x:.1f},{found.y:.1f} with radius {found.radius:.1f}")
    if moved := [row["moved"] for row in result.rows if "moved" in row]:
        print(f"the lights are {mean(moved):.2f}° from the listed directions on average")
    if result.scale_mm:
        print(f"scale {result.scale_mm:.5g} mm per pixel")
    for file in result.files:
        print(printable(f"wrote {file}"))
    show_notes(result.notes)


def register(app: Typer) -> None:
    app.command()(calibrate)
