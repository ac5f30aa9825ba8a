"""Keep calibration spheres out of the classes."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.shape.spheres import find_spheres
from rtilab.stack.planes import Raster

# The margin takes in the sphere's rim and the darkest of its shadow.
MARGIN = 1.35
# A ball that fills more of the picture's shorter side than this is the object itself.
LARGEST_SHARE = 0.5


def without_spheres(raster: Raster, factor: int, inside: Array) -> tuple[Array, tuple[str, ...]]:
    """`inside` less the spheres in a raster `factor` times smaller, and a note on each."""
    notes = []
    for sphere in find_spheres(raster.signals, raster.lights.directions):
        x, y, radius = (sphere.x + 0.5) * factor, (sphere.y + 0.5) * factor, sphere.radius * factor
        if 2 * radius < LARGEST_SHARE * min(inside.shape):
            rows, columns = np.ogrid[: inside.shape[0], : inside.shape[1]]
            half_chords = np.sqrt(np.maximum((MARGIN * radius) ** 2 - (rows - y) ** 2, 0))
            clear = inside & (abs(columns - x) >= half_chords)
            if clear.any():
                inside = clear
                notes.append(f"a calibration sphere at {x:.0f}, {y:.0f} of the region was left out")
    return inside, tuple(notes)
