import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from rtilab.cli.arguments import EncodingOption, number


def view(
    stack: Annotated[Path, Argument(metavar="STACK", help="A capture folder, or frames with a light list.")],
    out: Annotated[
        Path | None,
        Option(
            "-o", "--out", metavar="DIR", help="For strokes and results; a capture's own, or NAME-results."
        ),
    ] = None,
    port: Annotated[int, Option(metavar="N", help="Listen on this port, not on any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the address in a browser.")] = True,
    compare: Annotated[
        Path | None, Option(metavar="STACK", help="A later visit, whose changes can then be shown.")
    ] = None,
    scale: Annotated[float | None, Option(metavar="MM", parser=number, help="Millimetres per pixel.")] = None,
    encoding: EncodingOption = None,
) -> None:
    """Look at a stack at full resolution and correct its map, in a browser."""
    from rtilab.workbench.api import view_stack

    def show(address: str) -> None:
        print(address, flush=True)
        print("Open that address. Ctrl-C ends the workbench; strokes are saved as you go.", file=sys.stderr)

    view_stack(
        stack,
        out,
        browser=browser,
        on_address=show,
        port=port,
        compare=compare,
        scale=scale,
        encoding=encoding,
    )


def register(app: Typer) -> None:
    app.command()(view)
