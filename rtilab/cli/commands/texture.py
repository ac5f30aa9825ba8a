from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from rtilab.cli.analyses import register_analyses
from rtilab.cli.arguments import EncodingOption, Json, Roi, Seed
from rtilab.cli.classifier_arguments import ModelOut, Results
from rtilab.cli.output import progress_shown, show_json, show_notes, show_table

Folder = Annotated[Path, Argument(metavar="FOLDER", help="A subfolder for each class, holding its capture.")]
Kind = Annotated[str | None, Option("--discriminant", metavar="NAME", help="quadratic (default) or linear.")]
Window = Annotated[
    int | None, Option("--window", metavar="PIXELS", help="Side of the central square to learn from (512).")
]
Shrink = Annotated[
    int | None, Option("--shrink", metavar="N", help="Make photographs N times smaller (default: chosen).")
]


def train(
    folder: Folder,
    out: ModelOut,
    discriminant: Kind = None,
    window: Window = None,
    shrink: Shrink = None,
    roi: Roi = None,
    encoding: EncodingOption = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Learn each class's surface from a capture of three or more lights."""
    from rtilab.texture.train import train_texture

    with progress_shown():
        model = train_texture(
            folder, out, discriminant=discriminant, window=window, shrink=shrink, roi=roi,
            encoding=encoding, seed=seed,
        )  # fmt: skip
    if json:
        show_json(model.summary())
    else:
        show_notes(model.notes)
        show_table(model.rows())


def evaluate(
    folder: Folder,
    out: Results = None,
    lights: Annotated[
        int | None, Option(metavar="N", help="Recover each surface from up to N frames (3).")
    ] = None,
    slant: Annotated[
        str | None, Option(metavar="DEG", help="Test on the lights nearest this slant (50).")
    ] = None,
    discriminant: Kind = None,
    window: Window = None,
    shrink: Shrink = None,
    roi: Roi = None,
    encoding: EncodingOption = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Measure the error against tilt, on lights and regions left out of training."""
    from rtilab.texture.evaluate import evaluate_texture

    with progress_shown():
        result = evaluate_texture(
            folder, out, lights=lights, slant=slant, discriminant=discriminant, window=window, shrink=shrink,
            roi=roi, encoding=encoding, seed=seed,
        )  # fmt: skip
    if json:
        show_json(result.summary())
    else:
        rows: list[dict[str, Any]] = [
            *(each.row() for each in result.tilts),
            {"tilt": "all", **result.errors},
        ]
        show_notes(result.samples.notes)
        print("Share of the area labelled wrongly:")
        show_table(row | {arm: f"{row[arm]:.1%}" for arm in result.errors} for row in rows)


def register(app: Typer) -> None:
    group = Typer(no_args_is_help=True, rich_markup_mode=None)
    for command in (train, evaluate):
        group.command()(command)
    register_analyses(group, "texture")
    app.add_typer(group, name="texture", help="Tell textures apart in one photograph, under any light.")
