"""One visit's frames at the size at which visits are compared, and the normals found in them."""

from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.shape.lamp_distance import with_distances
from rtilab.shape.normals import solve_rows
from rtilab.stack.encoding import SRGB, to_display
from rtilab.stack.illumination import Illumination
from rtilab.stack.pixels import to_grey
from rtilab.stack.planes import Planes

TO_LINEAR = SRGB.table(np.dtype(np.uint8))


@dataclass(frozen=True, eq=False)
class Visit:
    planes: Planes
    """With a display layer, whose pixels all maps here share."""
    illumination: Illumination
    normals: Array
    albedo: Array
    uncertainty: Array

    @classmethod
    def of(cls, planes: Planes) -> "Visit":
        """With the same allowance for near lamps as `rtilab normals` makes."""
        illumination = with_distances(Illumination.of(planes.stack), planes).after_flat_field()

        def grey(rows: slice) -> Array:
            block = planes.display.block(rows)
            return to_grey(block.reshape(-1, *block.shape[2:])).reshape(block.shape[:3])

        factor = planes.layers.display or 1
        return cls(
            planes, illumination, *solve_rows(grey, TO_LINEAR, planes.region, illumination, factor=factor)
        )

    @property
    def factor(self) -> int:
        return self.planes.layers.display or 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.albedo), self.albedo.shape[1]

    def picture(self, light: Array, gain: float) -> Array:
        """8-bit sRGB: the frames lit from near that direction, mixed."""
        nearness = self.planes.lights.directions @ light
        chosen = np.argsort(-nearness)[:3]
        frames = [TO_LINEAR.take(self.planes.display.view(self.planes.indices[index])) for index in chosen]
        return to_display(np.mean(frames, axis=0) * np.float32(gain))
