import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context, Exit, Typer

from rtilab.cli.analyses import given_only, hand_on, option_flags
from rtilab.cli.output import progress_shown, show_json, show_notes
from rtilab.core.text import as_flags, printable
from rtilab.registry import ANALYSES, load_analysis

if TYPE_CHECKING:
    import click


def _run(analysis: str, tree: Path, out: Path, json: bool, **options: Any) -> None:
    from rtilab.batch.api import run_batch
    from rtilab.batch.result import INDEX

    with progress_shown():
        result = run_batch(analysis, tree, out, **given_only(options))
    for item in result.failed:
        print(printable(as_flags(f"rtilab: {item.name}: {item.error}")), file=sys.stderr)
    if json:
        show_json(result.summary())
    else:
        show_notes(result.notes)
        counts = ", ".join(f"{count} {status}" for status, count in result.counts.items())
        print(printable(f"{counts}: {out / INDEX}"))
    raise Exit(1 if result.failed else 0)


def _over_a_tree(name: str) -> "click.Command":
    """A command with the options of the analysis's own command, and those of a batch."""
    import click
    from click import Option

    path = click.Path(path_type=Path)
    parameters = [
        click.Argument(["tree"], type=path),
        Option(["-o", "--out"], metavar="DIR", required=True, type=path, help="The folder to write."),
        Option(["--match"], metavar="PATTERN", help="Only items whose path in the tree fits, as in '*.x3p'."),
        Option(["--redo"], is_flag=True, help="Also analyse the items that are up to date."),
        Option(["--jobs"], metavar="N", type=int, help="Items at once (default: a small one per core)."),
        Option(["--timeout"], metavar="SECONDS", help="Give up on an item after this."),
        Option(["--scheduler"], metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
        *option_flags(load_analysis(name), for_batch=True),
    ]
    help = f"{ANALYSES[name][1]}\n\nTREE is a folder, searched to any depth."
    return click.Command(name, callback=partial(_run, name), params=parameters, help=help)


def register(app: Typer) -> None:
    help = "Run an analysis over a whole collection, into one table and an index page."
    groups = {"": Typer(help=help, rich_markup_mode=None, invoke_without_command=True)}
    for name, (_, help) in ANALYSES.items():
        group, _, verb = name.rpartition(" ")
        if group not in groups:
            verbs = " or ".join(f"'{each}'" for each in ANALYSES if each.startswith(group))
            groups[group] = Typer(help=f"Run {verbs}.", rich_markup_mode=None)
            groups[""].add_typer(groups[group], name=group)
        hand_on(groups[group], verb, help, partial(_over_a_tree, name))

    @groups[""].callback()
    def help_if_bare(context: Context) -> None:
        if context.invoked_subcommand is None:
            print(context.get_help())

    app.add_typer(groups[""], name="batch")
