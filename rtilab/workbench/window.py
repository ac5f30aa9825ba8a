"""The part of the frame that a screen shows."""

from typing import NamedTuple

import cv2
import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.region import Region


class Window(NamedTuple):
    """A `box` of the frame, drawn `width` × `height` pixels large."""

    box: Region
    width: int
    height: int

    @property
    def step(self) -> float:
        """Pixels of the frame to one of the screen."""
        return self.box.width / self.width

    def _middles(self, corner: tuple[int, int], factor: float) -> tuple[Array, Array]:
        """The screen's columns and rows, in pixels of a layer that starts at `corner`."""
        xs, ys = (
            (start - origin + (np.arange(count) + 0.5) * length / count) / factor
            for start, origin, length, count in zip(self.box[:2], corner, self.box[2:], self[1:], strict=True)
        )
        return xs, ys

    def picked(self, layer: Array, corner: tuple[int, int] = (0, 0), factor: float = 1) -> Array:
        """The nearest values of a layer that is `factor` times smaller than the frame; 0 outside it."""
        xs, ys = (np.floor(middles).astype(int) for middles in self._middles(corner, factor))
        values = layer.take(ys, 0, mode="clip").take(xs, 1, mode="clip")
        values[(ys < 0) | (ys >= layer.shape[0])] = 0
        values[:, (xs < 0) | (xs >= layer.shape[1])] = 0
        return values

    def resampled(self, picture: Array, corner: tuple[int, int] = (0, 0), factor: float = 1) -> Array:
        """As `picked`, but smooth, unless single pixels show."""
        xs, ys = self._middles(corner, factor)
        across, down = self.step / factor, self.box.height / self.height / factor
        matrix = np.array([[across, 0, xs[0] - 0.5], [0, down, ys[0] - 0.5]])
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if self.step <= 1 else cv2.INTER_LINEAR)
        return cv2.warpAffine(picture, matrix, self[1:], flags=flags, borderMode=cv2.BORDER_REPLICATE)
