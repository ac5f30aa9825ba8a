from pathlib import Path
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
    OutFolder,
    Roi,
    Scale,
    Seed,
    StackArgument,
)
from rtilab.cli.output import progress_shown, show_json, show_notes, show_table


def segment(
    stack: StackArgument,
    out: OutFolder,
    method: Method = None,
    classes: Classes = None,
    by: By = None,
    model: Model = None,
    teach: Annotated[
        Path | None, Option(metavar="FILE", help="Learn the classes from an image with some of each painted.")
    ] = None,
    names: Names = None,
    save_model: Annotated[Path | None, Option(metavar="FILE", help="Save the classes for --model.")] = None,
    roi: Roi = None,
    mask: Mask = None,
    plots: Annotated[bool, Option("--plots", help="Also plot each class's signal against light.")] = False,
    encoding: EncodingOption = None,
    scale: Scale = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Sort a stack's pixels into materials."""
    from rtilab.segment.api import segment_stack

    with progress_shown():
        result = segment_stack(
            stack, out, method=method, classes=classes, roi=roi, mask=mask, plots=plots,
            encoding=encoding, scale=scale, seed=seed, by=by, model=model, teach=teach,
            names=names, save_model=save_model,
        )  # fmt: skip
    if json:
        show_json(result.summary())
    else:
        show_notes(result.notes)
        show_table(each.row() for each in result.classes)


def register(app: Typer) -> None:
    app.command()(segment)
