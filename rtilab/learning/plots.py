"""The plots of `evaluate`. Names are drawn as they are, never read as mathematics."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from rtilab.core.text import printable
from rtilab.learning.fonts import add_fallback_fonts
from rtilab.learning.scores import Confusion

_MOST_ANNOTATED = 15
_LONGEST_NAME = 32


@contextmanager
def plotting(path: Path, title: str = "", size: tuple[float, float] = (7, 4.2)) -> Iterator[Axes]:
    """Yield axes, and save them to `path` after the block."""
    with rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.add_subplot(title=printable(title))
        yield axes
        add_fallback_fonts(figure)
        figure.savefig(path, dpi=120)


def _short(names: Sequence[str]) -> list[str]:
    return [printable(name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "…") for name in names]


def plot_confusion(path: Path, confusion: Confusion, title: str = "") -> None:
    names, shares = _short(confusion.classes), confusion.shares
    side = min(4 + 0.25 * len(names), 30)
    with plotting(path, title or f"Accuracy {confusion.accuracy:.1%}", (side + 1, side)) as axes:
        picture = axes.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100)
        axes.figure.colorbar(picture, label="% of the true class", shrink=0.8)
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Taken for", ylabel="True class")
        if len(names) <= _MOST_ANNOTATED:
            for row, column in np.argwhere(shares >= 0.005):
                share = shares[row, column]
                colour = "white" if share > 0.5 else "black"
                axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)


def plot_lines(
    path: Path,
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    x_label: str,
    y_label: str,
    title: str = "",
    log_x: bool = False,
) -> None:
    """A named line for each (x, y)."""
    with plotting(path, title) as axes:
        drawn = [axes.plot(x, y, marker="o", markersize=4)[0] for x, y in lines.values()]
        axes.set(xlabel=x_label, ylabel=y_label)
        if log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            # The default labels of a log axis are mathematics.
            axes.xaxis.set_major_formatter("{x:g}")
            axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.set_ylim(bottom=min(0, axes.dataLim.y0))
        axes.grid(alpha=0.3)
        axes.legend(drawn, _short(list(lines)))


def plot_bars(path: Path, values: Mapping[str, float], label: str, title: str = "") -> None:
    """A named horizontal bar for each value, the first at the top."""
    with plotting(path, title, (7, 1.5 + 0.3 * len(values))) as axes:
        bars = axes.barh(range(len(values)), list(values.values()), tick_label=_short(list(values)))
        axes.bar_label(bars, fmt="{:.3g}", padding=3)
        axes.margins(x=0.12)
        axes.invert_yaxis()
        axes.set_xlabel(label)
