"""Dabs that hold a map's classes in place, so that the first stroke corrects it and does not restart it."""

import math
from dataclasses import replace

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.workbench.class_map import ClassMap
from rtilab.workbench.sketch import Sketch, Stroke
from rtilab.workbench.window import Window

WORKING_SIDE = 400
WIDEST_DAB, DAB_SPACING = 7, 30
"""In working pixels."""
MOST_DABS_PER_CLASS = 10
SAME_COLOUR = 7.0
"""In CIELAB, with lightness at half weight because relief shades it."""
KEPT_SHARE = 0.25


def seeds_of(shown: ClassMap) -> tuple[Stroke, ...]:
    """Deep inside each class, where the map is most likely right."""
    step = math.ceil(max(shown.labels.shape) / WORKING_SIDE)
    labels, pixels, dabs = np.pad(shown.labels[::step, ::step], 1), step * shown.factor, []
    for label in np.unique(labels[labels > 0]).tolist():
        depths = cv2.distanceTransform((labels == label).astype(np.uint8), cv2.DIST_L2, 3)
        shallowest = depths.max() / 3
        for _ in range(MOST_DABS_PER_CLASS):
            _, depth, _, (x, y) = cv2.minMaxLoc(depths)
            if depth < shallowest:
                break
            middle = shown.region.x + (x - 1) * pixels, shown.region.y + (y - 1) * pixels
            dabs.append(Stroke(label, (middle,), max(int(min(depth, WIDEST_DAB) * pixels), 1), is_seed=True))
            cv2.circle(depths, (x, y), DAB_SPACING, 0, cv2.FILLED)
    return tuple(dabs)


def _colour_under(mark: Stroke, photograph: Array, covers: Window) -> Array:
    points = ((np.array(mark.points) - covers.box[:2]) / covers.step).astype(int)
    width = math.ceil((mark.width or 1) / covers.step)
    (left, top), (right, bottom) = (points.min(0) - width).clip(0), (points.max(0) + width + 1).clip(0)
    if not (part := photograph[top:bottom, left:right]).size:
        return np.full(3, np.nan)
    small = Stroke(1, tuple(map(tuple, points - (left, top))), width)
    mean = cv2.mean(part, Sketch(part.shape[:2], 0, (small,)).image())[:3]
    return np.asarray(
        cv2.cvtColor(np.array([[mean]], np.float32) / 255, cv2.COLOR_RGB2Lab)[0, 0] * [0.5, 1, 1]
    )


def without_contradicted(paint: Sketch, stroke: Stroke, photograph: Array, covers: Window) -> Sketch:
    """Drop other classes' dabs that look like what `stroke` covers: they repeat the mistake that it corrects.

    A class that differs only in its finish looks alike everywhere, so each keeps its least similar dabs.
    """
    painted, doomed = _colour_under(stroke, photograph, covers), set[Stroke]()
    seeds = [each for each in paint.strokes if each.is_seed]
    for value in {dab.value for dab in seeds} - {stroke.value}:
        dabs = [dab for dab in seeds if dab.value == value]
        gaps = np.linalg.norm([_colour_under(dab, photograph, covers) - painted for dab in dabs], axis=1)
        most_similar = np.argsort(gaps)[: int((1 - KEPT_SHARE) * len(dabs))]
        doomed |= {dabs[index] for index in most_similar if gaps[index] < SAME_COLOUR}
    return replace(paint, strokes=tuple(each for each in paint.strokes if each not in doomed))
