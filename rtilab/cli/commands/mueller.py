from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from rtilab.cli.analyses import register_analyses
from rtilab.cli.arguments import EncodingOption, Json, OutFile, Seed
from rtilab.cli.classifier_arguments import ModelOut, Results
from rtilab.cli.output import progress_shown, show_json, show_notes, show_table
from rtilab.core.text import printable

IMAGE_HELP = "A .npy or TIFF file with a mueller.yaml beside it, its folder, a capture or a .pbsdf table."
Folder = Annotated[
    Path, Argument(metavar="FOLDER", help="A subfolder, or a .pbsdf table, for each material.")
]
CaptureArgument = Annotated[Path, Argument(metavar="CAPTURE", help="A polarimeter's capture folder.")]
PhaseAngle = Annotated[
    str | None, Option(metavar="DEG", help="The phase angle to use; for tables, 40 by default.")
]


def train(
    folder: Folder,
    out: ModelOut,
    method: Annotated[
        str | None, Option(metavar="NAME", help="network (default) or the paper's forest.")
    ] = None,
    elements: Annotated[
        str | None,
        Option(metavar="NAME", help="full, linear, circular, diagonal, off-diagonal, unpolarised or upper."),
    ] = None,
    wavelengths: Annotated[str | None, Option(metavar="NM,...", help="Use only these.")] = None,
    phase_angle: PhaseAngle = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Learn materials and normals from Mueller images."""
    from rtilab.polarimetry.train import train_mueller

    with progress_shown():
        model = train_mueller(
            folder, out, method=method, elements=elements, wavelengths=wavelengths,
            phase_angle=phase_angle, seed=seed,
        )  # fmt: skip
    if json:
        show_json(model.summary())
    else:
        header = model.header
        learnt = f"{len(header.classes)} materials, {len(header.with_normals)} with normals"
        print(printable(f"{out}: {learnt}, from {header.pixels} pixels"))


def evaluate(
    folder: Folder,
    out: Results = None,
    full: Annotated[
        bool, Option("--full", help="Grow the paper's forests at full size; much slower.")
    ] = False,
    phase_angle: PhaseAngle = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Run the paper's experiments, and find the shortest acquisition that serves."""
    from rtilab.polarimetry.advice import in_words
    from rtilab.polarimetry.evaluate import evaluate_mueller

    with progress_shown():
        result = evaluate_mueller(folder, out, full=full, phase_angle=phase_angle, seed=seed)
    if json:
        show_json(result.summary())
        return
    show_notes(result.notes)
    for table, title in [
        ("scores", "All materials (the random split flatters)"),
        ("conditions", "The default model under other conditions, pixel by pixel"),
        ("single_material", "Error of normals in radians, with a model for each material"),
        ("leave_one_out", "Error of normals in radians, on a material left out"),
        ("subsets", "Forests on subsets"),
        ("phase_angles", "Forests by phase angle"),
    ]:
        if rows := result.flat(table):
            print(title)
            show_table(rows)
            print()
    print(*map(in_words, result.tables["advice"]), sep="\n")


def show(
    image: Annotated[Path, Argument(metavar="IMAGE", help=IMAGE_HELP)],
    out: OutFile,
    wavelength: Annotated[str | None, Option(metavar="NM", help="By default, the middle one.")] = None,
    phase_angle: PhaseAngle = None,
    json: Json = False,
) -> None:
    """Draw the 4 × 4 elements as a PNG picture."""
    from rtilab.polarimetry.pictures import show_mueller

    shown = show_mueller(image, out, wavelength=wavelength, phase_angle=phase_angle)
    if json:
        show_json(shown.summary())


def calibrate(
    capture: CaptureArgument, out: OutFile, encoding: EncodingOption = None, json: Json = False
) -> None:
    """Fit a polarimeter's errors to a capture of air."""
    from rtilab.polarimetry.captures import calibrate_mueller

    with progress_shown():
        calibration = calibrate_mueller(capture, out, encoding=encoding)
    if json:
        show_json(calibration.summary())
    else:
        show_table(calibration.rows())


def reduce(
    capture: CaptureArgument,
    out: Annotated[Path | None, Option("-o", "--out", metavar="DIR", help="The folder to write.")] = None,
    calibration: Annotated[Path | None, Option(metavar="FILE", help="Instead of the capture's own.")] = None,
    encoding: EncodingOption = None,
    json: Json = False,
) -> None:
    """Turn a capture's frames into a Mueller image, by default in its results folder."""
    from rtilab.polarimetry.captures import reduce_mueller

    with progress_shown():
        image = reduce_mueller(capture, out, calibration=calibration, encoding=encoding)
    if json:
        show_json(image.summary())
    else:
        show_notes(image.notes)
        show_table(image.rows())


def register(app: Typer) -> None:
    group = Typer(no_args_is_help=True, rich_markup_mode=None)
    for command in (train, evaluate, show, calibrate, reduce):
        group.command()(command)
    register_analyses(group, "mueller")
    app.add_typer(group, name="mueller", help="Mueller matrices: materials and normals from polarisation.")
