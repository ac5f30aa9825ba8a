"""Learn classes from a picture in which someone has painted a little of each."""

from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.segment.batch_som import OnlineSom
from rtilab.segment.materials.borders import Borders
from rtilab.segment.materials.classifier import sample_classes
from rtilab.segment.materials.discovery import Discovery, MaterialMap
from rtilab.segment.materials.grouping import group_units
from rtilab.segment.materials.smoothing import decide
from rtilab.segment.materials.survey import Survey
from rtilab.segment.materials.units import FEWEST_PIXELS, Units
from rtilab.segment.options import MAX_CLASSES
from rtilab.stack.images import ImageInfo
from rtilab.stack.region import ArrayImage, read_frame_sized

UNITS_PER_PAINTED_CLASS = 3
# A soft brush leaves a rim of blended colours, each of them rare.
LEAST_SHARE_OF_PAINT = 0.005


def read_painted(path: Path | ArrayImage, info: ImageInfo) -> Array:
    """Labels from 1, in order of grey value or of colour. Black is unpainted, as is a white background."""
    image = np.atleast_3d(read_frame_sized(path, info.width, info.height))
    codes = np.zeros(image.shape[:2], np.int64)
    for channel in np.moveaxis(image, 2, 0):
        codes = codes * 65536 + channel.astype(np.int64)
    is_white = (image >= 255).all(axis=2)
    codes[is_white & (is_white.mean() > 0.5) & (codes.min() > 0)] = 0
    is_steady = (codes == np.roll(codes, 1, 0)) & (codes == np.roll(codes, 1, 1)) & (codes > 0)
    values, counts = np.unique(codes[is_steady], return_counts=True)
    values = values[counts >= min(LEAST_SHARE_OF_PAINT * counts.sum(), 200)]
    if not 0 < len(values) <= MAX_CLASSES:
        raise RtilabError(
            f"{path} has {len(values)} painted colours; paint 1 to {MAX_CLASSES} flat colours on black, "
            "and save as PNG or TIFF"
        )
    labels = np.zeros(codes.shape, np.uint8)
    for label, value in enumerate(values, 1):
        labels[codes == value] = label
    return labels


def spread_paint(survey: Survey, painted: Array, seed: int) -> Discovery:
    """Grow each painted class up to the real borders around it. What no paint reaches is labelled 0."""
    inside, count = survey.inside, int(painted.max())
    coordinates, units = MaterialMap(inside, count, seed).shaped_units(survey.features)
    owners, pins = units.score(coordinates).winners, np.full(len(units), -1)
    strokes = sample_classes(painted, 8000)
    for label in range(1, count + 1):
        own = strokes[painted.ravel()[strokes] == label]
        som = OnlineSom((1, min(UNITS_PER_PAINTED_CLASS, 1 + len(own) // (5 * FEWEST_PIXELS))), 0.3)
        owners[own] = len(pins) + som.update(coordinates[:, own])
        pins = np.append(pins, [label - 1] * len(som.prototypes))
    # The painted units join the others, and win from them the pixels that look like the paint.
    taught = owners[strokes]
    for _ in range(4):
        units = Units.fit(coordinates[:, inside.ravel()], owners[inside.ravel()], np.arange(len(pins)))
        owners = units.classes[units.regrouped(np.zeros(len(units))).score(coordinates).winners]
        owners[strokes] = taught
    grouping = group_units(Borders(coordinates, survey, owners, len(pins)), None, pins)
    evidence = units.regrouped(grouping.classes[units.classes]).score(coordinates).evidence()
    labels, _ = decide(evidence.reshape(-1, *inside.shape), inside)
    labels = np.where(painted > 0, painted, labels * (labels <= count))
    return Discovery(labels, np.zeros_like(inside), grouping)
