"""Each class's signal against light."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rtilab.segment.classes import ClassInfo
from rtilab.stack.lights import Lights, angles, display_order


def plot_signals(path: Path, classes: list[ClassInfo], lights: Lights) -> None:
    order = display_order(lights.directions)
    azimuth, elevation = (angle[order] for angle in angles(lights.directions))
    figure = Figure(figsize=(9, 1 + 1.6 * len(classes)), layout="constrained")
    panels = figure.subplots(len(classes), sharex=True, sharey=True, squeeze=False)[:, 0]
    places = np.arange(len(order))
    for panel, each in zip(panels, classes, strict=True):
        mean, spread = each.signal[order], each.spread[order]
        panel.fill_between(
            places, (mean - spread).clip(0), mean + spread, color=each.display_colour, alpha=0.3
        )
        panel.plot(places, mean, ".-", color=each.display_colour)
        panel.set_title(f"{each.name} ({each.share:.1%})", loc="left", fontsize=10, parse_math=False)
    ticks = places[:: 1 + len(places) // 14]
    panels[-1].set_xticks(ticks, [f"{azimuth[i]:.0f}°\n{elevation[i]:.0f}°" for i in ticks])
    panels[-1].set_xlabel("light: azimuth above elevation")
    figure.supylabel("linear light: mean ± standard deviation", fontsize=10)
    figure.savefig(path, dpi=110)
