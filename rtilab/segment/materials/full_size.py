"""Decide every pixel of the full frame from its own signal, guided by a map made at a coarser level.

Near a coarse border, the classes on both sides compete on equal terms. Elsewhere another class needs far more
evidence than relief and noise ever gave it there, which a hairline scratch has.
"""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.segment.materials.classifier import Classifier, Maps, odd_misfit_of, sample_classes
from rtilab.segment.materials.features import Describer
from rtilab.segment.materials.neighbours import classes_meet, thinned
from rtilab.segment.materials.smoothing import decide
from rtilab.segment.materials.tiles import label_in_tiles
from rtilab.segment.spots import ODD_LEVEL
from rtilab.stack.planes import Planes

SAMPLED_PIXELS = 24_000
UNITS_PER_CLASS = 3
# Evidence for a class that fills the 3 × 3 coarse pixels around, over one that is barely there.
GUIDANCE = 9.0
LEAST_BARRIER = 8.0


@kernel
def _add_guidance(
    evidence: Array, presence: Array, barriers: Array, top: int, left: int, factor: int
) -> None:
    """Interpolates `presence`, which has one extra coarse pixel on every side."""
    count, height, width = evidence.shape
    first, last = left // factor, (left + width - 1) // factor + 3
    between = np.empty(last - first, np.float32)
    cells, fractions = np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        place = (left + x + 0.5) / factor + 0.5
        cells[x], fractions[x] = int(place) - first, place - int(place)
    for k in range(count):
        barrier = np.float32(barriers[k])
        for y in range(height):
            place = (top + y + 0.5) / factor + 0.5
            above, below = presence[k, int(place), first:last], presence[k, int(place) + 1, first:last]
            for i in range(len(between)):
                between[i] = above[i] + (place - int(place)) * (np.float32(below[i]) - above[i])
            row = evidence[k, y]
            for x in range(width):
                here = between[cells[x]] + fractions[x] * (between[cells[x] + 1] - between[cells[x]])
                row[x] += here * np.float32(GUIDANCE / 9) if here > 0 else -barrier


def _presence(labels: Array, present: Array) -> Array:
    """How many of the 3 × 3 pixels around each belong to each class."""
    own = (np.pad(labels, 2, mode="edge") == present[:, None, None]).astype(np.uint8)
    rows = own[:, :-2] + own[:, 1:-1] + own[:, 2:]
    counts: Array = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    return counts


def label_full_size(
    planes: Planes,
    inside: Array,
    describer: Describer,
    guide: Maps,
    factor: int,
    strokes: Array | None = None,
) -> Maps:
    coarse, ordinary = guide.labels, guide.labels * (guide.anomaly < ODD_LEVEL)
    present = np.unique(coarse[coarse > 0])
    presence = _presence(coarse, present)
    is_inland = ~classes_meet(ordinary)
    classifier, barriers = _refit(
        planes, describer, coarse, is_inland & (ordinary > 0), present, factor, strokes
    )
    leniency = _border_leniency(planes, describer, classifier, (coarse > 0) & ~is_inland, factor)
    strictness = np.where(is_inland, 1, 1 / leniency).astype(np.float32)
    names, ceiling = (
        np.append(0, present).astype(np.uint8),
        np.where(coarse > 0, guide.confidence, np.uint8(255)),
    )

    def label(rows: slice, columns: slice) -> Maps:
        mask = inside[rows, columns]
        scores = classifier.score(describer.of_planes(planes, 1, rows, columns))
        evidence = scores.evidence().reshape(-1, *mask.shape)
        boxes = np.arange(rows.start, rows.stop) // factor, np.arange(columns.start, columns.stop) // factor
        scores.misfits[:] *= strictness[boxes[0]].take(boxes[1], axis=1).ravel()
        _add_guidance(evidence, presence, barriers, rows.start, columns.start, factor)
        labels, margins = decide(evidence, mask, rounds=1)
        maps = classifier.maps(labels if names[-1] == len(present) else names[labels], margins, scores)
        # Where classes blend, the guidance makes a pixel's lead look safer than it is.
        np.minimum(maps.confidence, ceiling[boxes[0]].take(boxes[1], axis=1), out=maps.confidence)
        return maps

    return label_in_tiles(inside, 2, label, "Labelling")


def _one_pixel_of_each(planes: Planes, describer: Describer, boxes: Array, factor: int) -> Array:
    """Features of a random pixel in each box, given by its flat index in the coarse map."""
    corners = np.array(np.divmod(boxes, -(-planes.shape[1] // factor))) * factor
    pixels = corners + np.random.default_rng(0).integers(0, factor, corners.shape)
    return describer.of_raster(planes.points(*np.minimum(pixels, np.array(planes.shape)[:, None] - 1)))[:, 0]


def _border_leniency(
    planes: Planes, describer: Describer, classifier: Classifier, is_border: Array, factor: int
) -> float:
    """How much worse pixels fit near borders, where materials mix and walls are steep, without being odd."""
    if not is_border.any():
        return 1
    boxes = np.resize(thinned(np.flatnonzero(is_border), 4000), 4000)
    misfits = classifier.score(_one_pixel_of_each(planes, describer, boxes, factor)).misfits
    return max(odd_misfit_of(misfits) / classifier.odd_misfit, 1)


def _refit(
    planes: Planes,
    describer: Describer,
    coarse: Array,
    is_inland: Array,
    present: Array,
    factor: int,
    strokes: Array | None,
) -> tuple[Classifier, Array]:
    """Single pixels are noisier than boxes of them, so they need units, and barriers, of their own."""
    teaching = np.zeros_like(coarse)
    for index, label in enumerate(present):
        own = coarse == label
        inner = own & is_inland
        teaching[inner if 4 * inner.sum() > own.sum() else own] = index + 1
    each = max(SAMPLED_PIXELS // len(present), 4000)
    boxes = sample_classes(teaching, each)
    sizes = np.bincount(teaching.ravel()[boxes])
    boxes = np.sort(np.repeat(boxes, np.minimum(each // sizes[teaching.ravel()[boxes]], factor**2)))
    features, classes = _one_pixel_of_each(planes, describer, boxes, factor), teaching.ravel()[boxes] - 1
    for index, label in enumerate(present if strokes is not None else ()):
        # A class too thin to fill a box is known only from the very pixels that were painted.
        is_thin = 4 * np.count_nonzero(is_inland & (coarse == label)) <= np.count_nonzero(coarse == label)
        if is_thin and len(painted := thinned(np.flatnonzero(strokes == label), each)):
            own = describer.of_raster(planes.points(*np.divmod(painted, planes.shape[1])))[:, 0]
            features[:, classes == index] = own[
                :, np.resize(np.arange(len(painted)), (classes == index).sum())
            ]
    classifier = Classifier.fit(features, classes, UNITS_PER_CLASS)
    evidence = classifier.score(features).evidence()
    rival_leads = evidence - evidence[classes, np.arange(len(classes))]
    barriers = 1.5 * np.quantile(rival_leads, 0.999, axis=1) - GUIDANCE
    return classifier, np.maximum(barriers, LEAST_BARRIER - GUIDANCE).clip(0).astype(np.float32)
