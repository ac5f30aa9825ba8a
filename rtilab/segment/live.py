"""The class map of a stack that is still growing."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from rtilab.core.arrays import Array
from rtilab.core.threads import serial_blas
from rtilab.learning.label_maps import PALETTE
from rtilab.segment.bands import BandPictures, split_by_bands
from rtilab.segment.classes import ClassInfo, describe_classes
from rtilab.segment.classes import painted as paint
from rtilab.segment.methods import Labelling, load_method
from rtilab.segment.naming import name_classes
from rtilab.segment.options import MAX_CLASSES, Options
from rtilab.segment.overview import Overview
from rtilab.stack.lights import Lights
from rtilab.stack.pictures import brightened
from rtilab.stack.planes import Planes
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
        self.overview, self._source = Overview(self.planes), planes
        self.factor = self.overview.factor
        self._preview = load_method(options).preview(self.planes, options)
        self.bands: BandPictures | None = None
        self._painted: Array | None = None
        self._frames_seen = self._calm_frames = 0

    def follows(self, planes: Planes, options: Options) -> bool:
        return self._source is planes and self.options == options

    def continue_from(self, older: "LiveMap") -> None:
        """Keep the colours of a map of the same region."""
        if older.planes.region == self.planes.region:
            self._painted = older._painted
            if older._source is self._source:
                self.overview, self.bands = older.overview, older.bands

    def update(self) -> MapUpdate | None:
        """None until there are enough frames."""
        frames, inside = self.planes.indices, self.inside[:: self.factor, :: self.factor]
        if len(frames) < FEWEST_FRAMES or not inside.any():
            return None
        with serial_blas:
            found = split_by_bands(self._preview.update(self.overview, inside), self.bands, self.options)
        raster = self.overview.raster()
        # A painted class keeps its colour, however much of the map it wins or loses.
        is_numbered = bool(self.options.teach or found.names)
        slots = list(range(found.count)) if is_numbered else match_colours(found, self._painted)
        found = replace(found, colours=found.colours or tuple(PALETTE[slot] for slot in slots))
        naming = name_classes(found, self._naming(found), self.planes.region, self.factor, strict=False)
        labelling = naming.labelling
        painted = np.array([0, *(slot + 1 for slot in slots)], np.uint8)[found.labels]
        change = None if self._painted is None else float((painted != self._painted)[inside].mean())
        is_calm = change is not None and change < SETTLED_CHANGE
        self._calm_frames = self._calm_frames + len(frames) - self._frames_seen if is_calm else 0
        self._painted, self._frames_seen = painted, len(frames)
        scale = self._scale_mm and self._scale_mm * self.factor
        classes = describe_classes(labelling, raster.points, scale, self.planes.info.encoding.primaries)
        overlay = paint(brightened(raster.signals.mean(axis=0)), labelling.labels, classes)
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

    def look_ahead(self) -> None:
        """Call while the next frame is awaited: its update then comes sooner."""
        inside = self.inside[:: self.factor, :: self.factor]
        if FEWEST_FRAMES <= len(self.planes.indices) < self.planes.planned and inside.any():
            with serial_blas:
                self._preview.look_ahead(self.overview, inside)

    def _naming(self, found: Labelling) -> Options:
        """Numbers mean the classes of the final map, unless paint or a model has fixed them."""
        options = self.options
        return options if options.teach or found.names else options.changed(names=(), merge=(), aside=())

    def follow(self, final: Labelling) -> None:
        """Let later previews keep the colours of a full-resolution map."""
        slots = [PALETTE.index(each) + 1 if each in PALETTE[:MAX_CLASSES] else 0 for each in final.colours]
        self._painted = np.array([0, *slots], np.uint8)[final.labels[:: self.factor, :: self.factor]]

    def colours_for(self, final: Labelling) -> list[str]:
        """Display colours under which a full-resolution map looks like the latest preview."""
        small = Labelling(final.labels[:: self.factor, :: self.factor], final.count)
        return [PALETTE[slot] for slot in match_colours(small, self._painted)]
