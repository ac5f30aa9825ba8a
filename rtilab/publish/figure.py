"""A picture with its legend and scale bar, laid out for print."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rtilab.core.analysis import Result
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike
from rtilab.core.outputs import writing
from rtilab.core.ownership import FIGURE_MARK
from rtilab.core.text import printable
from rtilab.learning.label_maps import Key, LabelMap, number_places
from rtilab.stack.pixels import as_rgb

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KIND = "figure"
SUFFIXES = (".png", ".pdf", ".svg")
_SIDE_INCHES, _LEAST_DPI = 6.5, 300
_TINT = 0.6
# Words stay words in the file, and are never read as mathematics.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "rtilab"}
_UNDATED: dict[str, dict[str, Any]] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def scale_bar(width: float, mm_per_pixel: float | None) -> tuple[float, str]:
    """The share of a picture's width, and the text, of a bar of round length."""
    seen = width * (mm_per_pixel or 1)
    decade = 10 ** math.floor(math.log10(seen / 4))
    length = decade * max(step for step in (1, 2, 5) if step == 1 or step * decade <= seen / 4)
    return length / seen, f"{length:g} {'mm' if mm_per_pixel else 'pixels'}"


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise RtilabError(f"{path}: {unknown('kind of figure', path.suffix, SUFFIXES)}")


@dataclass(frozen=True, eq=False)
class Figure(Result):
    """A picture, with an optional map over it, that `save` lays out with a legend and a scale bar."""

    image: Array
    """8-bit sRGB."""
    mm_per_pixel: float | None = None
    labels: Array | None = None
    """Of the image's size."""
    keys: Sequence[Key] = ()
    style: Literal["tint", "outline"] = "tint"
    title: str = ""
    is_numbered: bool = True
    """Whether each label is printed on its areas, as suits classes."""
    factor: float = 1
    """How many of the frame's pixels lie along one of the image's."""
    notes: Sequence[str] = ()

    def figures(self) -> dict[str, Any]:
        return {"width": self.image.shape[1], "height": len(self.image), "scale_bar": self._bar()[1]}

    def summary(self) -> dict[str, Any]:
        legend = [key._asdict() for key in self.keys]
        return {
            "format": 1,
            "title": self.title,
            **self.figures(),
            "legend": legend,
            "notes": list(self.notes),
        }

    def _bar(self) -> tuple[float, str]:
        return scale_bar(self.image.shape[1] * (1 if self.mm_per_pixel else self.factor), self.mm_per_pixel)

    def picture(self) -> Array:
        """Tinted, without the legend."""
        shown = as_rgb(self.image).copy()
        if self.labels is not None:
            is_marked = np.isin(self.labels, [key.label for key in self.keys])
            tints = LabelMap(self.labels, self.keys).palette()[self.labels[is_marked]]
            shown[is_marked] = _TINT * tints + (1 - _TINT) * shown[is_marked].mean(axis=1, keepdims=True)
        return shown

    def save(self, out: PathLike) -> None:
        """As PNG, PDF or SVG, by the suffix."""
        check_suffix(path := Path(out))
        with writing(path, KIND) as scratch:
            scratch.write_bytes(self.encoded(path.suffix.lower()[1:]))

    def encoded(self, kind: str) -> bytes:
        import matplotlib.figure

        from rtilab.learning.fonts import add_fallback_fonts

        height, width = self.image.shape[:2]
        per_inch = max(height, width) / _SIDE_INCHES
        with matplotlib.rc_context(_STYLE):
            page = matplotlib.figure.Figure((width / per_inch, height / per_inch))
            axes = page.add_axes((0, 0, 1, 1))
            axes.set_axis_off()
            shown = self.picture() if self.style == "tint" else as_rgb(self.image)
            axes.imshow(shown, extent=(0, width, height, 0), interpolation="none")
            axes.set_autoscale_on(False)
            axes.set_title(textwrap.fill(printable(self.title), 70, max_lines=3), loc="left", fontsize=11)
            self._draw_bar(axes)
            if self.labels is not None and self.keys:
                self._draw_labels(axes, self.labels)
            metadata = {"Creator": FIGURE_MARK, **_UNDATED[kind]}
            file, dpi = io.BytesIO(), max(per_inch, _LEAST_DPI)
            if kind != "svg" and (missing := add_fallback_fonts(page)):
                raise RtilabError(
                    f"no installed font has the letters {missing[:20]}; write an .svg, or install one"
                )
            with warnings.catch_warnings():
                # An SVG takes its letters from the reader's fonts.
                warnings.filterwarnings("ignore", "Glyph .* missing")
                page.savefig(file, format=kind, dpi=dpi, bbox_inches="tight", metadata=metadata)
        return file.getvalue()

    def _draw_bar(self, axes: "Axes") -> None:
        """Under the picture, where it hides nothing."""
        from matplotlib.transforms import offset_copy

        share, text = self._bar()
        below = offset_copy(axes.transAxes, axes.get_figure(), y=-11, units="points")  # type: ignore[arg-type]
        bar = {
            "color": "black",
            "linewidth": 4,
            "solid_capstyle": "butt",
            "clip_on": False,
            "gid": "scale-bar",
        }
        axes.plot([0, share], [0, 0], transform=below, **bar)  # type: ignore[arg-type]
        axes.text(share + 0.015, 0, text, transform=below, va="center", fontsize=10)

    def _draw_labels(self, axes: "Axes", labels: Array) -> None:
        from matplotlib.collections import LineCollection
        from matplotlib.patches import Patch

        from rtilab.publish.outlines import polygons_of

        places = number_places(labels) if self.is_numbered else {}
        for key in self.keys:
            if self.style == "outline":
                rings = [ring for _, each in polygons_of(labels == key.label) for ring in each]
                axes.add_collection(LineCollection(rings, colors=key.colour, linewidths=0.8))
            badge = {"boxstyle": "round,pad=0.25", "facecolor": "black", "edgecolor": key.colour}
            for x, y in places.get(key.label, ()):
                axes.text(
                    x, y, str(key.label), color="white", ha="center", va="center", bbox=badge, fontsize=9
                )
        names = [f"{key.label}  " * self.is_numbered + printable(key.name) for key in self.keys]
        axes.legend(
            [Patch(color=key.colour, fill=self.style == "tint") for key in self.keys],
            [textwrap.fill(name, 32, max_lines=3) for name in names],
            loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, frameon=False,
        )  # fmt: skip
