"""Pits and lifted flakes: compact patches whose slopes stand out from calm ground all round."""

from collections.abc import Iterator

import cv2
import numpy as np

from rtilab.condition.spread import local_spread
from rtilab.core.arrays import Array

GROUND = 31
"""The side of the square whose median slope is the ground's. A patch may fill about a third of it."""
HIGH_THRESHOLD, LOW_THRESHOLD = 6, 3
LEAST_SPREAD = 0.012
FEWEST_PIXELS = 12
_RIM = 5


def find_patches(slopes: Array, inside: Array) -> Iterator[tuple[bool, Array]]:
    """Whether each is a pit, and the corners of its outline."""
    in_bytes = (slopes * 127 + 128).astype(np.uint8)
    ground = np.dstack([cv2.medianBlur(part, GROUND) for part in cv2.split(in_bytes)])
    leans = cv2.GaussianBlur(slopes - (ground - np.float32(127.5)) / 127, (0, 0), 0.7)
    spread = np.maximum(np.hypot(*map(local_spread, cv2.split(leans))) / 2**0.5, LEAST_SPREAD)
    scores = np.hypot(leans[..., 0], leans[..., 1]) / spread
    scores[~inside] = np.inf
    likely = cv2.morphologyEx(
        (scores > LOW_THRESHOLD).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)
    )
    count, owners, boxes, _ = cv2.connectedComponentsWithStats(likely)
    is_sure = np.bincount(owners[scores > HIGH_THRESHOLD], minlength=count) >= FEWEST_PIXELS / 3
    is_compact = (boxes[:, 4] >= FEWEST_PIXELS) & (boxes[:, 2:4].max(axis=1) <= GROUND)
    for owner in np.flatnonzero((is_sure & is_compact)[1:]) + 1:
        x, y, width, height = boxes[owner, :4] + [-_RIM, -_RIM, 2 * _RIM, 2 * _RIM]
        window = slice(y, y + height), slice(x, x + width)
        if min(x, y) < 0 or owners[window].shape != (height, width) or not inside[window].all():
            continue
        ys, xs = np.nonzero(own := owners[window] == owner)
        outline = cv2.convexHull(points := np.column_stack([xs, ys]))
        narrow, wide = sorted(cv2.minAreaRect(outline)[1])
        is_solid = narrow >= max(3, wide / 2.5) and len(xs) >= 0.75 * cv2.contourArea(outline)
        if is_solid and likely[window][~own].mean() < 0.05:
            inwards, lean = points.mean(axis=0) - points, leans[window][own]
            sinking = np.vdot(inwards, lean) / (np.linalg.norm(inwards) * np.linalg.norm(lean))
            yield bool(sinking > 0.4), outline[:, 0] + np.array([x, y])
