"""The one error that users see, and helpers that word it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from traceback import extract_tb


class RtilabError(Exception):
    """A failure whose message tells the user the cause."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that a name is not valid, and which valid one is nearest."""
    choices = sorted(valid)
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.4)
    hint = f": did you mean '{nearest[0]}'?" if nearest else ""
    return f"unknown {kind} '{name}'{hint} (valid: {', '.join(choices) or 'none'})"


def some(items: Sequence[object], limit: int = 8, separator: str = ", ") -> str:
    """Join the first few items and count the rest."""
    shown = separator.join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def explain(error: BaseException) -> str:
    """One plain message for any failure."""
    if isinstance(error, RtilabError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory: close other programs or choose a smaller region"
    places = [f" ({Path(at.filename).name}, line {at.lineno})" for at in extract_tb(error.__traceback__)[-1:]]
    return f"unexpected {type(error).__name__}: {error}{''.join(places)}"
