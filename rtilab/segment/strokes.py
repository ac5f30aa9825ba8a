"""Read strokes as paint programs save them: soft or lossy, on any plain or transparent ground."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.learning.label_maps import PALETTE, LabelMap
from rtilab.segment.options import MAX_CLASSES
from rtilab.stack.images import ImageInfo
from rtilab.stack.region import ArrayImage, read_drawn

# A colour that covers this much is the ground, unless what lies on it is too broad for strokes.
GROUND_SHARE, BROADEST_STROKE = 0.6, 0.2
# In 8-bit levels: JPEG rings no further than this from the ground.
RINGING = 40
# Shades of one paint lie within this angle, seen from the ground's colour. Greys must also be as strong.
SAME_HUE_DEG, SAME_GREY = 20, 0.12
_REMEDY = "paint flat colours on a plain or transparent layer of their own, and save that layer as PNG"


def read_painted(source: Path | ArrayImage, info: ImageInfo) -> Array:
    """Frame-sized uint8: 0 unpainted, and classes from 1 by rising grey, or by red, then green, then blue."""
    return _read(source, info, source.stat().st_mtime_ns if isinstance(source, Path) else 0)


@lru_cache(2)
def _read(source: Path | ArrayImage, info: ImageInfo, _changed: int) -> Array:
    drawn = read_drawn(source, info.width, info.height, info.orientation)
    values = _own_labels(source, drawn.values)
    if drawn.alpha is not None:
        labels = _numbered(source, _codes(values), drawn.alpha > drawn.alpha.max() // 2)
    elif values.ndim == 2 and (isinstance(source, ArrayImage) or values.max() <= MAX_CLASSES):
        labels = _numbered(source, values)
    else:
        labels = _on_a_ground(source, values)
    if not labels.any():
        raise RtilabError(f"{source} has no strokes; {_REMEDY}")
    return labels


def _own_labels(source: Path | ArrayImage, shown: Array) -> Array:
    """The numbers of a labels.tif, whose palette would put its classes in another order."""
    if isinstance(source, Path) and source.suffix.lower() in (".tif", ".tiff") and shown.ndim == 3:
        with suppress(RtilabError):
            if (labels := LabelMap.read(source).labels).max() <= MAX_CLASSES + 1 and not shown[
                labels == 0
            ].any():
                return labels
    return shown


def _codes(values: Array) -> Array:
    """One number for each colour, in their order."""
    if values.ndim == 2:
        return values
    red, green, blue = np.moveaxis(_in_bytes(values), 2, 0).astype(np.int32)
    return np.asarray(red << 16 | green << 8 | blue)


def _in_bytes(values: Array) -> Array:
    top = 1 if values.dtype.kind == "f" and values.max() <= 1 else 65535 if values.max() > 255 else 255
    return values if values.dtype == np.uint8 else (values.clip(0) * (255 / top) + 0.5).astype(np.uint8)


def _numbered(source: object, codes: Array, is_painted: Array | None = None) -> Array:
    places = np.flatnonzero(codes > 0 if is_painted is None else is_painted)
    paint = codes.ravel()[places]
    present = np.flatnonzero(np.bincount(paint)) if paint.dtype == np.uint8 else np.unique(paint)
    if len(present) > MAX_CLASSES:
        raise RtilabError(
            f"{source} has {len(present)} colours, and {MAX_CLASSES} classes is the most; {_REMEDY}"
        )
    labels = np.zeros(codes.shape, np.uint8)
    labels.ravel()[places] = np.searchsorted(present, paint) + 1
    return labels


def _on_a_ground(source: Path | ArrayImage, values: Array) -> Array:
    is_lossy = isinstance(source, Path) and source.suffix.lower() in (".jpg", ".jpeg")
    codes, colours = _codes(values), np.atleast_3d(_in_bytes(values))
    sparse = np.s_[:: 1 + len(codes) // 300, :: 1 + codes.shape[1] // 300]
    seen, first, counts = np.unique(codes[sparse], return_index=True, return_counts=True)
    commonest, ground = (
        seen[counts.argmax()],
        colours[sparse].reshape(-1, colours.shape[2])[first[counts.argmax()]],
    )
    is_blurred = is_lossy or len(seen) > MAX_CLASSES + 1
    is_marked = abs(colours[sparse].astype(int) - ground).max(axis=2) > RINGING * is_blurred
    marks = np.pad(is_marked, 1).view(np.uint8)
    are_strokes = 2 * cv2.distanceTransform(marks, cv2.DIST_L2, 3).max() < BROADEST_STROKE * min(marks.shape)
    is_paper = commonest == 0 or (ground.min() == 255 and (are_strokes or seen[0] > 0))
    is_ours = f"#{int(commonest):06x}" in PALETTE[:MAX_CLASSES]
    if 1 - is_marked.mean() < GROUND_SHARE or is_ours or not (is_paper or are_strokes):
        if is_blurred:
            raise RtilabError(f"{source} has no plain ground: is it painted over a picture? Please {_REMEDY}")
        return _numbered(source, codes)
    places = np.flatnonzero(codes != commonest)
    offsets = colours.reshape(codes.size, -1)[places] - ground.astype(np.float32)
    strength = np.zeros(codes.shape, np.uint8)
    strength.ravel()[places] = abs(offsets).max(axis=1)
    paints, kinds = np.unique(codes.ravel()[places], return_inverse=True)
    if len(paints) <= MAX_CLASSES and not is_lossy:
        # A smoothed edge is never as strong as the stroke beside it, and never lies flat.
        highest, lowest = (
            each(strength, np.ones((3, 3))).ravel()[places] for each in (cv2.dilate, cv2.erode)
        )
        own = strength.ravel()[places]
        is_paint = np.bincount(kinds, (own == highest) | (own == lowest)) > 0.25 * np.bincount(kinds)
        is_painted = np.zeros(codes.shape, bool)
        is_painted.ravel()[places] = is_paint[kinds]
        return _numbered(source, codes, is_painted)
    strongest = cv2.dilate(strength, np.ones((9, 9))).ravel()[places]
    is_core = strength.ravel()[places] >= np.maximum(0.8 * strongest, RINGING)
    labels = np.zeros(codes.shape, np.uint8)
    labels.ravel()[places[is_core]] = _clustered(source, offsets[is_core], ground)
    return _numbered(source, _without_fringes(labels))


def _without_fringes(labels: Array) -> Array:
    """JPEG bleeds other hues along a stroke. They lie nowhere but beside a far commoner paint."""
    sizes = np.bincount(labels[labels > 0], minlength=1)
    for label in np.flatnonzero(sizes < sizes.max() / 3)[1:]:
        is_common, is_own = (sizes > 3 * sizes[label])[labels], labels == label
        if cv2.dilate(is_common.view(np.uint8), np.ones((5, 5)))[is_own].mean() > 0.9:
            labels[is_own] = 0
    return labels


def _clustered(source: object, offsets: Array, ground: Array) -> Array:
    """Labels for the middles of soft strokes, from how their colours differ from the ground's."""
    lengths = np.linalg.norm(offsets, axis=1)
    owners, paints = np.zeros(len(offsets), np.uint8), list[Array]()
    is_left, least = np.ones(len(offsets), bool), 4.0
    while is_left.sum() >= least and len(paints) <= MAX_CLASSES:
        shades, kinds = np.unique(
            offsets[is_left] // 16 @ 64.0 ** np.arange(offsets.shape[1]), return_inverse=True
        )
        paint = np.median(
            offsets[is_left][kinds == np.bincount(kinds, minlength=len(shades)).argmax()], axis=0
        )
        size = np.linalg.norm(paint)
        is_alike = is_left & (offsets @ paint > np.cos(np.radians(SAME_HUE_DEG)) * lengths * size)
        if np.ptp(paint + ground) < RINGING:
            is_alike &= abs(lengths / size - 1) < SAME_GREY + 12 / size
            is_left &= ~(
                (offsets @ paint > 0.94 * lengths * size) & (lengths > 0.75 * size) & (lengths < size)
            )
        if is_alike.sum() < least:
            break
        paints.append(paint + ground)
        owners[is_alike], is_left, least = len(paints), is_left & ~is_alike, max(least, 0.02 * is_alike.sum())
    greys = sum(np.ptp(paint) < RINGING for paint in paints)
    if len(paints) > MAX_CLASSES or is_left.sum() > 0.05 * len(offsets) + 4 or greys > 3:
        raise RtilabError(f"{source} has shades that could be one paint or several; {_REMEDY}")
    # Soft strokes blur a paint's levels, so levels that are nearly equal rank alike.
    levels = np.array(paints).reshape(len(paints), len(ground))
    order = np.lexsort((levels[:, None] > levels + RINGING).sum(axis=1).T[::-1])
    return np.asarray(np.append(0, np.argsort(order) + 1)[owners])
