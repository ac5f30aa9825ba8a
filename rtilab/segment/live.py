"""The class map of a stack that is still growing."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from rtilab.core.arrays import Array
from rtilab.core.threads import serial_blas
from rtilab.learning.label_maps import PALETTE, paint_classes
from rtilab.segment.classes import ClassInfo, describe_classes
from rtilab.segment.methods import Labelling, load_method
from rtilab.segment.options import MAX_CLASSES, Options
from rtilab.segment.overview import Overview
from rtilab.stack.lights import Lights
from rtilab.stack.pictures import brightened
from rtilab.stack.planes import Planes, Raster
from rtilab.stack.region import Region

FEWEST_FRAMES = 3
SETTLED_CHANGE = 0.02
SETTLED_RUN = 4
FEWEST_SETTLED_FRAMES = 10


@dataclass(frozen=True, eq=False)
class MapUpdate:
    """The map at preview size."""

    region: Region
    labels: Array
    overlay: Array
    classes: list[ClassInfo]
    lights: Lights
    """Of the frames used so far, in the order of each class's signal."""
    change: float | None
    """The share of pixels whose class changed with the latest frames."""
    is_settled: bool
    notes: tuple[str, ...] = ()


def match_colours(labelling: Labelling, painted: Array | None) -> list[int]:
    """A palette index per class, so that as many pixels as can keep the index + 1 that `painted` holds."""
    if painted is None:
        return list(range(labelling.count))
    slots = MAX_CLASSES + 3
    pairs = labelling.labels.astype(np.intp) * slots + painted
    overlap = np.bincount(pairs.ravel(), minlength=(labelling.count + 1) * slots).reshape(-1, slots)[1:, 1:]
    # The small slope gives a new class the first free colour.
    return list(linear_sum_assignment(overlap - 1e-3 * np.arange(slots - 1), maximize=True)[1])


class LiveMap:
    """Follows `planes` under one set of options. Call `update` after adding frames."""

    def __init__(self, planes: Planes, options: Options, scale_mm: float | None = None) -> None:
        region = options.region(planes.info)
        self.planes, self.options, self._scale_mm = planes.within(region), options, scale_mm
        self.inside = options.inside(planes.info)
        self.overview = Overview(self.planes)
        self.factor = self.overview.factor
        self._preview = load_method(options).preview(self.planes, options)
        self._painted: Array | None = None
        self._frames_seen = self._calm_frames = 0

    def continue_from(self, older: "LiveMap") -> None:
        """Keep the colours of a map of the same region."""
        if older.planes.region == self.planes.region:
            self._painted, self.overview = older._painted, older.overview

    def update(self) -> MapUpdate | None:
        """None until there are enough frames."""
        frames, inside = self.planes.indices, self.inside[:: self.factor, :: self.factor]
        if len(frames) < FEWEST_FRAMES or not inside.any():
            return None
        signals = self.overview.signals()
        # The mean colour is already free of noise, so a few pixels of each box will do.
        step = max(step for step in range(1, self.factor // 3 + 2) if self.factor % step == 0)
        colour = self.planes.colour(self.factor // step, slice(None, None, step), slice(None, None, step))
        raster = Raster(signals, colour, self.planes.lights)
        with serial_blas:
            labelling = self._preview.update(raster, inside)
        slots = match_colours(labelling, self._painted)
        painted = np.array([0, *(slot + 1 for slot in slots)], np.uint8)[labelling.labels]
        change = None if self._painted is None else float((painted != self._painted)[inside].mean())
        is_calm = change is not None and change < SETTLED_CHANGE
        self._calm_frames = self._calm_frames + len(frames) - self._frames_seen if is_calm else 0
        self._painted, self._frames_seen = painted, len(frames)
        colours = [PALETTE[slot] for slot in slots]
        scale = self._scale_mm and self._scale_mm * self.factor
        classes = describe_classes(
            labelling, raster.points, colours, scale, self.planes.info.encoding.primaries
        )
        overlay = paint_classes(brightened(signals.mean(axis=0)), labelling.labels, colours)
        is_settled = self._calm_frames >= SETTLED_RUN and len(frames) >= FEWEST_SETTLED_FRAMES
        return MapUpdate(
            self.planes.region,
            labelling.labels,
            overlay,
            classes,
            raster.lights,
            change,
            is_settled,
            labelling.notes,
        )

    def colours_for(self, final: Labelling) -> list[str]:
        """Display colours under which a full-resolution map looks like the latest preview."""
        small = Labelling(final.labels[:: self.factor, :: self.factor], final.count)
        return [PALETTE[slot] for slot in match_colours(small, self._painted)]
