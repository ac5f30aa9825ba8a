"""Progress on standard error, results on standard output."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from rtilab.core.progress import Listener, announcing, reporting
from rtilab.core.text import as_flags, printable


@contextmanager
def progress_shown() -> Iterator[Listener]:
    """Show the library's progress as a bar, if standard error is a terminal. Yields a way to add to it."""
    with ExitStack() as closing:
        listener = _bar(closing) if sys.stderr.isatty() else lambda *_: None
        closing.enter_context(announcing(lambda message: print(printable(message), file=sys.stderr)))
        closing.enter_context(reporting(listener))
        yield listener


def _bar(closing: ExitStack) -> Listener:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    bar = closing.enter_context(
        Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    )
    row = bar.add_task("Starting", total=None)
    return lambda task, done, total: bar.update(row, description=printable(task), completed=done, total=total)


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=str))


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {printable(as_flags(note))}", file=sys.stderr)


def show_table(rows: Iterable[Mapping[str, object]]) -> None:
    """Plain aligned columns, leaving out those that are empty throughout."""

    def cell(value: object) -> str:
        return "" if value is None else f"{value:.4g}" if isinstance(value, float) else printable(str(value))

    rows = list(rows)
    keys = [key for key in (rows[0] if rows else ()) if any(row.get(key) is not None for row in rows)]
    lines = [keys, *([cell(row.get(key)) for key in keys] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())
