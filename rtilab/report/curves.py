"""Each class's signal against light, as coordinates for the page's SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.classes import ClassInfo
from rtilab.stack.lights import angles, display_order, rings

WIDTH, HEIGHT = 400, 110
_MOST_RINGS_NAMED = 7


@dataclass(frozen=True)
class Curve:
    top: float
    """The linear light at the top of its chart."""
    line: str
    band: str
    """SVG paths of the mean, and of one standard deviation either side."""


@dataclass(frozen=True)
class Charts:
    curves: list[Curve]
    ticks: list[tuple[float, str]]
    axis: str


def signal_charts(classes: Sequence[ClassInfo], directions: Array) -> Charts:
    order, groups = display_order(directions), rings(directions)
    azimuth, elevation = angles(directions)
    xs = np.empty(len(order))
    xs[order] = (np.arange(len(order)) + 0.5) * WIDTH / len(order)
    if len(groups) == 1:
        axis = "Azimuth of the lamp"
        ticks = [(xs[i], f"{azimuth[i]:.0f}°") for i in order[:: 1 + len(order) // 7]]
    else:
        axis = "Elevation of the lamp; each stretch goes once round"
        named = [ring for ring in groups if len(ring) >= len(order) / (2 * _MOST_RINGS_NAMED)]
        ticks = [(xs[ring].mean(), f"{elevation[ring].mean():.0f}°") for ring in named]
    stretches = [ring[np.argsort(xs[ring])] for ring in groups]
    return Charts([_curve(each, xs, stretches) for each in classes], ticks, axis)


def _curve(each: ClassInfo, xs: Array, stretches: list[Array]) -> Curve:
    above, below = each.signal + each.spread, each.signal - each.spread
    highest = max(float(above.max()), 1e-4)
    step = 10 ** np.floor(np.log10(highest)) / 2.5
    top = float(np.ceil(highest / step) * step)

    def points(values: Array, lights: Array) -> str:
        return " ".join(f"{xs[i]:.1f},{HEIGHT * (1 - max(values[i], 0) / top):.1f}" for i in lights)

    # "h0" draws a dot for a ring of one light.
    line = "".join(f"M{points(each.signal, ring)}h0" for ring in stretches)
    return Curve(
        top, line, "".join(f"M{points(above, ring)} {points(below, ring[::-1])}Z" for ring in stretches)
    )
