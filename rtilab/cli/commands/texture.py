from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from rtilab.cli.arguments import EncodingOption, Json, Roi, Seed
from rtilab.cli.output import progress_shown, show_json, show_table

Folder = Annotated[Path, Argument(metavar="FOLDER", help="A subfolder for each class, holding its capture.")]
Out = Annotated[Path | None, Option("-o", "--out", metavar="DIR", help="The folder to write.")]
Kind = Annotated[str | None, Option("--discriminant", metavar="NAME", help="quadratic (default) or linear.")]
Window = Annotated[
    int | None, Option("--window", metavar="PIXELS", help="Side of the central square to learn from (512).")
]
Shrink = Annotated[
    int | None, Option("--shrink", metavar="N", help="Make photographs N times smaller (default: chosen).")
]


def train(
    folder: Folder,
    out: Annotated[Path, Option("-o", "--out", metavar="MODEL", help="The model file to write.")],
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
        show_table(model.rows())


def classify(
    inputs: Annotated[list[Path], Argument(metavar="PHOTO...", help="Photographs under one light each.")],
    model: Annotated[Path, Option("--model", metavar="MODEL", help="A file written by 'texture train'.")],
    out: Out = None,
    tilt: Annotated[
        str | None,
        Option(
            metavar="DEG", help="Where the light is: 0 right, 90 top of the picture (default: estimated)."
        ),
    ] = None,
    slant: Annotated[
        str | None,
        Option(metavar="DEG", help="The light's angle from the camera (default: one of training's)."),
    ] = None,
    rotation: Annotated[
        str | None, Option(metavar="DEG", help="How far samples are turned anticlockwise (default: any).")
    ] = None,
    encoding: EncodingOption = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Label the textures in single photographs."""
    from rtilab.texture.classify import classify_texture

    with progress_shown():
        result = classify_texture(
            inputs, model, out, tilt=tilt, slant=slant, rotation=rotation, encoding=encoding, seed=seed
        )
    if json:
        show_json(result.summary())
    else:
        show_table(each.row() for each in result.results)


def evaluate(
    folder: Folder,
    out: Out = None,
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
        print("Share of the area labelled wrongly:")
        show_table(row | {arm: f"{row[arm]:.1%}" for arm in result.errors} for row in rows)


def register(app: Typer) -> None:
    group = Typer(
        help="Tell surface textures apart in one photograph, under any light.", no_args_is_help=True
    )
    for command in (train, classify, evaluate):
        group.command()(command)
    app.add_typer(group, name="texture")
