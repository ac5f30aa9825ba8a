from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from rtilab.cli.analyses import register_analyses
from rtilab.cli.arguments import Json, Seed
from rtilab.cli.classifier_arguments import ModelOut, Results
from rtilab.cli.output import progress_shown, show_json, show_notes, show_table
from rtilab.core.text import printable

_SETS = "default, statistics, modes, sa, multiscale-sa, iso, multiscale-iso"

# Numbers are taken as text, so that a decimal comma reaches the code that understands it.
Folder = Annotated[Path, Argument(metavar="FOLDER", help="A subfolder of height maps for each class.")]
PixelSize = Annotated[str | None, Option(metavar="UM", help="µm per pixel, or XxY; overrides the file's.")]
HeightScale = Annotated[str | None, Option(metavar="FACTOR", help="Multiply heights by this to get µm.")]
Unit = Annotated[
    str | None, Option("--unit", metavar="UNIT", help="nm, um, mm or m, for files that name none.")
]
Channel = Annotated[str | None, Option(metavar="NAME", help="Name or number of the channel (the heights).")]
Form = Annotated[str | None, Option(metavar="SHAPE", help="Form to remove: none, plane, 2 or 3 (default).")]
Scales = Annotated[int | None, Option(metavar="N", help="How many cut-offs the paper's features use (6).")]
Shortest = Annotated[str | None, Option(metavar="UM", help="The shortest of those cut-offs.")]
Longest = Annotated[str | None, Option(metavar="UM", help="The longest of those cut-offs.")]
Bits = Annotated[int | None, Option(metavar="N", help="Grey depth of the mode histogram: 8 (default) to 16.")]


def train(
    folder: Folder,
    out: ModelOut,
    features: Annotated[str | None, Option(metavar="SET", help=f"One of {_SETS}.")] = None,
    pixel_size: PixelSize = None,
    height_scale: HeightScale = None,
    unit: Unit = None,
    channel: Channel = None,
    form: Form = None,
    scales: Scales = None,
    shortest: Shortest = None,
    longest: Longest = None,
    bits: Bits = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Learn finishes or tool marks from labelled height maps."""
    from rtilab.topography.model import train_topography

    with progress_shown():
        model = train_topography(
            folder, out, features=features, pixel_size=pixel_size, height_scale=height_scale, form=form,
            unit=unit, channel=channel, scales=scales, shortest=shortest, longest=longest, bits=bits,
            seed=seed,
        )  # fmt: skip
    if json:
        show_json(model.summary())
    else:
        show_notes(model.notes)
        print(model.header.trained_on)
        print(printable(f"Wrote {out} ({model.header.view}; {model.header.machine.kernel} kernel)"))


def evaluate(
    folder: Folder,
    out: Results = None,
    features: Annotated[str | None, Option(metavar="SET,...", help=f"Only these of {_SETS}.")] = None,
    folds: Annotated[int | None, Option(metavar="N", help="How many folds (5).")] = None,
    pixel_size: PixelSize = None,
    height_scale: HeightScale = None,
    unit: Unit = None,
    channel: Channel = None,
    form: Form = None,
    scales: Scales = None,
    shortest: Shortest = None,
    longest: Longest = None,
    bits: Bits = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Score the feature sets at the same place, and at a new one."""
    from rtilab.topography.evaluation import evaluate_topography

    with progress_shown():
        result = evaluate_topography(
            folder, out, features=features, folds=folds, pixel_size=pixel_size, height_scale=height_scale,
            unit=unit, channel=channel, form=form, scales=scales, shortest=shortest, longest=longest,
            bits=bits, seed=seed,
        )  # fmt: skip
    if json:
        show_json(result.summary())
    else:
        show_notes(result.notes)
        print(result.samples)
        show_table(result.rows())
        print(*result.answered(), sep="\n")


def register(app: Typer) -> None:
    group = Typer(no_args_is_help=True, rich_markup_mode=None)
    for command in (train, evaluate):
        group.command()(command)
    register_analyses(group, "topo")
    app.add_typer(group, name="topo", help="Measure height maps and classify their finish or marks.")
