from typing import Annotated

from typer import Option, Typer

from rtilab.cli.arguments import (
    By,
    Classes,
    EncodingOption,
    Json,
    Mask,
    Method,
    Model,
    Names,
    OutFile,
    Roi,
    Scale,
    Seed,
    StackArgument,
)
from rtilab.cli.output import progress_shown, show_json, show_notes


def report(
    stack: StackArgument,
    out: OutFile,
    name: Annotated[str | None, Option(metavar="TEXT", help="The object's name, as the title.")] = None,
    notes: Annotated[str | None, Option(metavar="TEXT", help="Notes on the object.")] = None,
    size: Annotated[
        int | None, Option(metavar="PIXELS", help="The longest side of the viewer's picture (default 2400).")
    ] = None,
    method: Method = None,
    classes: Classes = None,
    by: By = None,
    model: Model = None,
    names: Names = None,
    roi: Roi = None,
    mask: Mask = None,
    encoding: EncodingOption = None,
    scale: Scale = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Write one web page, with a movable light, the classes and the capture's record."""
    from rtilab.report.api import report_stack

    with progress_shown():
        summary = report_stack(
            stack, out, name=name, notes=notes, size=size, method=method, classes=classes, roi=roi, mask=mask,
            encoding=encoding, scale=scale, seed=seed, by=by, model=model,
            names=names,
        )  # fmt: skip
    if json:
        show_json(summary)
    else:
        show_notes(summary["notes"])


def register(app: Typer) -> None:
    app.command()(report)
