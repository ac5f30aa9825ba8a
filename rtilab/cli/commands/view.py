from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Typer

from rtilab.cli.analyses import given_only, hand_on, option_flags

if TYPE_CHECKING:
    import click

HELP = "Look at a stack at full resolution and correct its map, in a browser."
OUT_HELP = "For strokes and results; by default a capture's own, or NAME-results."


def _command() -> "click.Command":
    import click

    from rtilab.core.analysis import Analysis
    from rtilab.workbench.api import ViewOptions, view_stack

    def run(**options: Any) -> Any:
        view_stack(**given_only(options))

    path = click.Path(path_type=Path)
    parameters = [
        click.Argument(["stack"], type=path),
        click.Option(["-o", "--out"], metavar="DIR", help=OUT_HELP, type=path),
        *(flag for flag in option_flags(Analysis(ViewOptions, run, ())) if flag.name != "json"),
    ]
    help = f"{HELP}\n\nIt prints its address and runs until Ctrl-C. Strokes are saved as you go."
    return click.Command("view", callback=run, params=parameters, help=help)


def register(app: Typer) -> None:
    hand_on(app, "view", HELP, _command)
