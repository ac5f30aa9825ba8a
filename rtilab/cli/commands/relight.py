from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from rtilab.cli.arguments import OutFile
from rtilab.cli.output import progress_shown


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
    app.command()(relight)
