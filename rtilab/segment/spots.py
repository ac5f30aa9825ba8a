"""Spots that fit no class."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.segment.slopes import apparent_slopes
from rtilab.stack.pictures import brightened, factor_for_side
from rtilab.stack.pixels import as_rgb
from rtilab.stack.planes import Planes

ODD_LEVEL = 128
"""The anomaly from which a pixel fits no class."""
MOST_SPOTS = 24
FEWEST_PIXELS = 6
THUMBNAIL_SIDE = 96
WALL_SLOPE = 0.7


@dataclass(frozen=True, eq=False)
class Spot:
    x: int
    y: int
    width: int
    height: int
    """The bounding box, in pixels of the frame."""
    pixels: int
    score: float
    """The anomaly summed over its pixels, in units of ODD_LEVEL. Spots are ranked by it."""
    thumbnail: Array
    """8-bit RGB: the mean photograph around it."""

    def row(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "thumbnail"}


def find_spots(anomaly: Array, planes: Planes) -> list[Spot]:
    """The most striking spots, first to last. Odd pixels that nearly touch count as one spot."""
    ys, xs = np.divmod(np.flatnonzero(anomaly >= ODD_LEVEL), anomaly.shape[1])
    if len(ys) < FEWEST_PIXELS:
        return []
    import cv2

    cell = factor_for_side(anomaly.shape, 1500)
    occupied = np.zeros([side // cell + 1 for side in anomaly.shape], bool)
    occupied[ys // cell, xs // cell] = True
    owners = cv2.connectedComponents(occupied.view(np.uint8))[1][ys // cell, xs // cell]
    sizes = np.bincount(owners)
    scores = np.bincount(owners, anomaly[ys, xs]) / ODD_LEVEL * (sizes >= FEWEST_PIXELS)
    spots: list[Spot] = []
    for owner in np.argsort(-scores, kind="stable")[: min(4 * MOST_SPOTS, np.count_nonzero(scores))]:
        rows, columns = ys[owners == owner], xs[owners == owner]
        if len(spots) == MOST_SPOTS or _is_wall(planes, rows, columns):
            continue
        x, y, width, height = (
            int(columns.min()),
            int(rows.min()),
            int(np.ptp(columns)) + 1,
            int(np.ptp(rows)) + 1,
        )
        picture = _thumbnail(planes, x + width // 2, y + height // 2, max(width, height, 12))
        place = planes.region.x + x, planes.region.y + y, width, height
        spots.append(Spot(*place, int(sizes[owner]), round(float(scores[owner]), 1), picture))
    return spots


def _is_wall(planes: Planes, rows: Array, columns: Array) -> bool:
    """Steep or shaded pixels are rare, but they are relief and not another material."""
    some = slice(None, None, 1 + len(rows) // 50)
    slopes = apparent_slopes(planes.points(rows[some], columns[some]).signals, planes.lights.directions)
    return bool(np.median(slopes) > WALL_SLOPE)


def _thumbnail(planes: Planes, x: int, y: int, reach: int) -> Array:
    window = slice(max(y - reach, 0), y + reach), slice(max(x - reach, 0), x + reach)
    factor = -(-2 * reach // THUMBNAIL_SIDE)
    mean = planes.colour(factor, *window)
    picture = as_rgb(
        brightened(planes.raster(factor, *window).signals.mean(axis=0) if mean is None else mean)
    )
    zoom = max(THUMBNAIL_SIDE // max(picture.shape[:2]), 1)
    return picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
