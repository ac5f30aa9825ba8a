import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option, Typer

from rtilab.cli.arguments import Json, OutFolder, number
from rtilab.cli.output import progress_shown, show_json, show_notes
from rtilab.core.text import printable

_HELP = "Run an analysis over a whole collection, into one table and an index page."


def _run(
    analysis: str,
    tree: Annotated[Path, Argument(metavar="TREE", help="A folder, searched to any depth.")],
    out: OutFolder,
    match: Annotated[
        str | None, Option(metavar="PATTERN", help="Only items whose path in the tree fits, as in '*.x3p'.")
    ] = None,
    redo: Annotated[bool, Option("--redo", help="Also analyse the items that are up to date.")] = False,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Items at once (default: a small one per core, or one large).")
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", parser=number, help="Give up on an item after this.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    from rtilab.batch.api import run_batch
    from rtilab.batch.result import INDEX

    with progress_shown():
        result = run_batch(
            analysis, tree, out, match=match, redo=redo, jobs=jobs, timeout=timeout, scheduler=scheduler,
            **options,
        )  # fmt: skip
    for item in result.failed:
        print(printable(f"rtilab: {item.name}: {item.error}"), file=sys.stderr)
    if json:
        show_json(result.summary())
    else:
        show_notes(result.notes)
        counts = ", ".join(f"{count} {status}" for status, count in result.counts.items())
        print(printable(f"{counts}: {out / INDEX}"))
    raise Exit(1 if result.failed else 0)


def _height_options(
    format: Annotated[str | None, Option(metavar="NAME", help="tif (default) or x3p.")] = None,
) -> None:
    """What the name of its output file tells `rtilab height`."""


def _over_a_tree(analysis: str, *commands: Callable[..., None]) -> Callable[..., None]:
    """A command with the options of the analysis's own command, and those of a batch."""
    from rtilab.batch.checks import FOR_ONE_ITEM

    _, tree, out, *shared, _ = inspect.signature(_run).parameters.values()
    _, *own = (each for command in commands for each in inspect.signature(command).parameters.values())
    own = [each for each in own if each.name not in ("out", "json", *FOR_ONE_ITEM)]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (tree, out, *own, *shared)]

    def command(**given: Any) -> None:
        _run(analysis, **given)

    command.__doc__ = commands[0].__doc__
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


def batch(context: Context) -> None:
    # Built only now, so that other commands do not pay for these copies of their options.
    from rtilab.cli.commands import capture, export, mueller, normals, report, segment, texture, topo

    commands: dict[str, list[Callable[..., None]]] = {
        "segment": [segment.segment],
        "normals": [normals.normals],
        "height": [normals.height, _height_options],
        "export": [export.export],
        "report": [report.report],
        "verify": [capture.verify],
        "topo params": [topo.params],
        "topo classify": [topo.classify],
        "texture classify": [texture.classify],
        "mueller classify": [mueller.classify],
    }
    groups = {
        "": Typer(help=_HELP, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    }
    for analysis, sources in commands.items():
        group, _, verb = analysis.rpartition(" ")
        if group not in groups:
            verbs = " or ".join(f"'{name}'" for name in commands if name.startswith(group))
            groups[group] = Typer(help=f"Run {verbs}.", rich_markup_mode=None)
            groups[""].add_typer(groups[group], name=group)
        groups[group].command(verb)(_over_a_tree(analysis, *sources))
    status = groups[""](
        context.args or ["--help"], prog_name="rtilab batch", standalone_mode=False,
        help_option_names=context.help_option_names,
    )  # fmt: skip
    raise Exit(status or 0)


def register(app: Typer) -> None:
    settings = {"allow_extra_args": True, "ignore_unknown_options": True, "allow_interspersed_args": False}
    app.command(help=_HELP, context_settings=settings, add_help_option=False)(batch)
