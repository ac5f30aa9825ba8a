"""Gather the commands, and turn every failure into one plain message."""

import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from rtilab.cli import commands
from rtilab.cli.analyses import register_analyses
from rtilab.core.errors import explain
from rtilab.core.text import as_flags, printable
from rtilab.core.version import VERSION
from rtilab.registry import ANALYSES

INTERRUPTED = 130


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rtilab {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Capture RTI stacks and see which material is where. Start with 'rtilab demo'."""


def build_app(first_word: str = "") -> typer.Typer:
    """Each module in `commands` has a `register(app)`, and imports heavy libraries only when it runs."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    # A command that has a module of its own name starts sooner without the others.
    register_analyses(app)
    for module in [first_word] if first_word in modules else [] if first_word in ANALYSES else modules:
        import_module(f"{commands.__name__}.{module}").register(app)
    return app


def run(arguments: Sequence[str]) -> int:
    """The exit status. Set RTILAB_DEBUG to see a traceback."""
    try:
        words = list(arguments) or ["--help"]
        status = build_app(words[0])(words, prog_name="rtilab", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        status = INTERRUPTED
    except Exception as error:
        if os.environ.get("RTILAB_DEBUG"):
            raise
        is_usage = isinstance(error, typer.TyperException)
        message = error.format_message() if isinstance(error, typer.TyperException) else explain(error)
        print(f"rtilab: {printable(as_flags(message))}", file=sys.stderr)
        return 2 if is_usage else 1
    if status == INTERRUPTED:
        print("rtilab: interrupted", file=sys.stderr)
    return status if isinstance(status, int) else 0
