from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

Captures = Annotated[
    Path, Option("-o", "--out", metavar="DIR", help="Each object gets a folder in this one.")
]


def demo(out: Captures = Path("captures")) -> None:
    """Watch a capture on the simulated rig."""
    from rtilab.console import run_demo

    run_demo(out)


def console(
    stack: Annotated[
        Path | None, Argument(metavar="[STACK]", help="Stored frames to look at instead.")
    ] = None,
    rig: Annotated[
        str | None, Option(metavar="NAME", help="A rig profile, 'simulated' or replay:STACK.")
    ] = None,
    plan: Annotated[str | None, Option(metavar="NAME", help="A plan profile or a bundled name.")] = None,
    out: Captures = Path("captures"),
) -> None:
    """Shoot objects and watch them segment, in the terminal."""
    from rtilab.console import run_console

    run_console(stack, rig=rig, plan=plan, out=out)


def register(app: Typer) -> None:
    app.command()(demo)
    app.command()(console)
