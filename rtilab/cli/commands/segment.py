from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from rtilab.cli.arguments import EncodingOption, Json, Mask, OutFolder, Roi, Scale, Seed, StackArgument
from rtilab.cli.output import progress_shown, show_json, show_notes, show_table


def segment(
    stack: StackArgument,
    out: OutFolder,
    method: Annotated[
        str | None, Option(metavar="NAME", help="materials (default), som or kmeans-std.")
    ] = None,
    classes: Annotated[int | None, Option(metavar="N", help="How many classes to find.")] = None,
    by: Annotated[
        str | None, Option(metavar="WHAT", help="material (default), or finish: gloss alone.")
    ] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Apply the classes of a saved model.")] = None,
    teach: Annotated[
        Path | None, Option(metavar="FILE", help="Learn the classes from an image with some of each painted.")
    ] = None,
    names: Annotated[
        str | None, Option(metavar="A,B,...", help="Name the classes; equal names merge.")
    ] = None,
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
            names=names.split(",") if names else None, save_model=save_model,
        )  # fmt: skip
    if json:
        show_json(result.summary())
    else:
        show_notes(result.notes)
        show_table(each.row() for each in result.classes)


def register(app: Typer) -> None:
    app.command()(segment)
