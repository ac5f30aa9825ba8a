"""A command for each analysis in the registry, with the flags that its options model declares.

Typer makes commands only from functions' signatures, so it hands the words on to a Click command.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context, Exit, Typer, TyperException

from rtilab.cli.output import progress_shown, show_json, show_notes, show_table
from rtilab.core.text import printable
from rtilab.registry import ANALYSES, load_analysis

if TYPE_CHECKING:
    import click

    from rtilab.core.analysis import Analysis

_SOURCES = {
    "stacks": ("STACK", "a capture folder, a folder of images with a light list, or a light list"),
    "visits": ("STACK", "each visit's stack, the earliest first, or one folder that holds them"),
    "label maps": ("MAP", "labels.tif, cracks.tif, change.tif or another 8-bit map of labels"),
    "capture folders": ("DIR", "a capture folder, or a deposit as a .zip or unpacked"),
    "height maps": ("FILE", "a height map or a stack"),
    "photographs": ("PHOTO", "a photograph under one light"),
    "Mueller images": (
        "IMAGE",
        "a .npy or TIFF file beside its mueller.yaml, its folder, a capture or a .pbsdf",
    ),
}
_OUTPUTS = {
    "DIR": "The folder to write.",
    "FILE": "The file to write.",
    "OUT": "The folder or file to write.",
}


def hand_on(app: Typer, name: str, help: str, build: Callable[[], "click.Command"]) -> None:
    """Add a command that is built only when it is called."""

    def call(context: Context) -> None:
        import click

        try:
            with build().make_context(
                context.command_path, context.args, help_option_names=["-h", "--help"]
            ) as own:
                own.command.invoke(own)
        except click.exceptions.Exit as done:
            raise Exit(done.exit_code) from None
        except click.ClickException as error:
            raise TyperException(error.format_message()) from None

    settings = {"allow_extra_args": True, "ignore_unknown_options": True, "allow_interspersed_args": False}
    app.command(name, help=help, context_settings=settings, add_help_option=False)(call)


def option_flags(analysis: "Analysis", *, for_batch: bool = False) -> list["click.Parameter"]:
    """They take text, which the options model checks as it does for Python."""
    import click

    from rtilab.core.analysis import flags_of

    fields = analysis.options.model_fields
    flags: list[click.Parameter] = [
        click.Option(
            [f"--{name.replace('_', '-')}"], metavar=flag.metavar or None, help=flag.help,
            # With False, Click makes the value optional, and takes -45 for the next option.
            is_flag=None if flag.metavar else True,
            multiple=flag.repeats, required=fields[name].is_required(),
            type=click.INT if flag.metavar in ("N", "PIXELS") else None,
        )
        for name, flag in flags_of(analysis.options)
        if not (for_batch and flag.is_for_one_item)
    ]  # fmt: skip
    return [*flags, click.Option(["--json"], is_flag=True, help="Print one JSON document and nothing else.")]


def given_only(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in options.items() if not (value is None or value is False or value == ())
    }


def _command(name: str) -> "click.Command":
    import click

    analysis = load_analysis(name)

    def run(source: Path | Sequence[Path], json: bool, **options: Any) -> None:
        with progress_shown():
            result = analysis.run(source, **given_only(options))
        if json:
            show_json(result.summary())
            return
        show_notes(result.notes)
        if heading := result.heading():
            print(printable(heading))
        if rows := result.rows():
            show_table(rows)

    (metavar, meaning), count = _SOURCES[analysis.takes], -1 if analysis.takes_several else 1
    shown, path = metavar + "..." * analysis.takes_several, click.Path(path_type=Path)
    parameters: list[click.Parameter] = [
        click.Argument(["source"], True, nargs=count, metavar=shown, type=path)
    ]
    if kind := analysis.writes:
        parameters.append(
            click.Option(
                ["-o", "--out"], metavar=kind, help=_OUTPUTS[kind], required=analysis.must_write, type=path
            )
        )
    help = f"{ANALYSES[name][1]}\n\n{metavar} is {meaning}."
    return click.Command(name, callback=run, params=parameters + option_flags(analysis), help=help)


def register_analyses(app: Typer, group: str = "") -> None:
    for name, (_, help) in ANALYSES.items():
        if name.rpartition(" ")[0] == group:
            hand_on(app, name.rpartition(" ")[2], help, partial(_command, name))
