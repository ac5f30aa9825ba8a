"""Tell the backdrop from the object: it runs round the frame, and things with a rim lie on it."""

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.materials.survey import Survey

# The backdrop holds this much of the frame's edge, and each of its classes at least the second share.
EDGE_SHARE, CLASS_EDGE_SHARE = 0.85, 0.03
# Objects fill this much of their convex hulls, and each covers at least the second share of the frame.
COMPACT, SMALLEST_OBJECT = 0.7, 0.005
# In log steepness: how much a rim and its shadow exceed the backdrop. Paint on a ground has neither.
RIM = 0.3
# Among the folds of a cloth with less chroma than this, it is enough that the outline is steep.
NEUTRAL, STEEP = 12, -0.5
# In CIELAB: objects stand out this much from what they are put on.
CONTRAST = 15
# And the classes of one backdrop differ in tint by less than this.
SAME_TINT = 5


def backdrop_classes(labels: Array, survey: Survey) -> tuple[int, ...]:
    """The labels of the backdrop in a map of the survey's size, if it shows one."""
    inside = (labels > 0).view(np.uint8)
    # Holes in the mask, such as those left for spheres, are no edge of the picture.
    outlines = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.fillConvexPoly(np.zeros_like(inside), cv2.convexHull(np.vstack(outlines)), (1,))
    edge = labels[(hull > cv2.erode(hull, np.ones((7, 7)), borderValue=(0,))) & (labels > 0)]
    shares = np.bincount(edge) / max(len(edge), 1)
    first, *others = np.argsort(-shares, kind="stable")[:4]
    # An object that the frame cuts has classes at the edge too, but they have a colour of their own.
    others = [k for k in others if shares[k] >= CLASS_EDGE_SHARE and _are_alike(labels, first, k, survey)]
    order = np.array([first, *others])
    for count in range(len(order), 0, -1):
        if shares[order[:count]].sum() >= EDGE_SHARE and _holds_objects(labels, order[:count], survey):
            return tuple(order[:count].tolist())
    return ()


def _are_alike(labels: Array, one: int, other: int, survey: Survey) -> bool:
    """Whether they may be one surface, under more and less light."""
    colours = np.array([np.median(survey.lab[:, labels == each][:, ::7], axis=1) for each in (one, other)])
    levels = colours[:, :1] + 16
    tints = colours[:, 1:] / levels * levels.mean()
    return bool(np.linalg.norm(tints[0] - tints[1]) < SAME_TINT)


def _holds_objects(labels: Array, classes: Array, survey: Survey) -> bool:
    is_backdrop = np.isin(labels, classes)
    rest = cv2.morphologyEx(((labels > 0) & ~is_backdrop).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    objects = np.zeros_like(rest)
    for outline in cv2.findContours(rest, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        area = cv2.contourArea(outline)
        if area > max(SMALLEST_OBJECT * labels.size, COMPACT * cv2.contourArea(cv2.convexHull(outline))):
            cv2.drawContours(objects, [outline], 0, (1,), cv2.FILLED)
    # A class that also makes up much of the object is not just what it lies on.
    within = is_backdrop[objects > 0]
    if not within.size or within.mean() > 0.15 or (rest * objects).sum() < 0.85 * rest.sum():
        return False
    inner, near, far = (
        op(objects, np.ones((side, side))) > 0
        for op, side in ((cv2.erode, 5), (cv2.dilate, 3), (cv2.dilate, 7))
    )
    edge, beside = inner & ~(cv2.erode(objects, np.ones((9, 9))) > 0), far & ~near & is_backdrop
    if not (edge.any() and beside.any()):
        return False
    ground, rim = np.median(survey.lab[:, beside], axis=1), survey.steepness[far & ~inner]
    contrast = np.median(np.linalg.norm(survey.lab[:, edge] - ground[:, None], axis=0))
    has_rim = np.quantile(rim, 0.75) > np.quantile(survey.steepness[is_backdrop], 0.75) + RIM
    lies_on_cloth = np.median(rim) > STEEP and np.hypot(*ground[1:]) < NEUTRAL
    return bool(contrast > CONTRAST and (has_rim or lies_on_cloth))
