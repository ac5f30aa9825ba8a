"""What one sample's features would be under any light and at any rotation, from renderings of it."""

from functools import cache

import numpy as np

from rtilab.core.arrays import Array
from rtilab.texture.discriminant import Gaussian
from rtilab.texture.gabor import FEATURES, ORIENTATIONS, texture_features
from rtilab.texture.samples import middle
from rtilab.texture.surface import Surface, light_from

# The features hardly change with a half turn, of the light or of the sample.
HALF_CIRCLE = tuple(np.arange(0, 180, 22.5).tolist())
# Renderings to either side cover lamps that are near or badly measured, and a sample that is laid askew.
_TILT_SPREAD = (-25, 0, 25)
_MOST_NOISE_GAIN = 3.0
_SKETCH_SIDE = 256


class Simulation:
    """Filters are turned in place of pictures, which blurs nothing."""

    def __init__(self, label: int, surface: Surface) -> None:
        self.label, self.surface = label, surface
        self._centre = surface.crop(
            *(middle(side, _SKETCH_SIDE) for side in surface.scaled_normals.shape[1:])
        )
        self._view = cache(self._render_view)

    def in_full(self, tilt: float, slant: float, turn: float) -> Gaussian:
        """From the whole surface, rendered under this very light and beside it."""
        lights = [self._sides(tilt - turn + offset, slant)[0] for offset in _TILT_SPREAD]
        if self.surface.noise_gain(other := self._sides(tilt - turn, slant)[1]) < _MOST_NOISE_GAIN:
            lights.append(other)
        return Gaussian.of(
            self.label, [texture_features(self.surface.render(each), -turn) for each in lights]
        )

    def sketch(self, tilt: float, slant: float, turn: float, spread: float) -> Gaussian:
        """For searches: blended from kept renderings of the centre, within `spread` of the tilt."""
        # Turning by the angle between two filters only exchanges features.
        steps, rest = divmod(turn, ORIENTATIONS[1])
        order = np.roll(np.arange(FEATURES).reshape(-1, len(ORIENTATIONS)), int(steps), axis=1).ravel()
        nearness = {each: spread - abs((tilt - turn - each + 90) % 180 - 90) for each in HALF_CIRCLE}
        views = [(self._view(each, slant, rest), weight) for each, weight in nearness.items() if weight > 0]
        weights = np.array([weight for _, weight in views]) / sum(weight for _, weight in views)
        means = np.array([view.mean for view, _ in views])
        offsets = means - weights @ means
        covariance = sum(weight * view.covariance for weight, (view, _) in zip(weights, views, strict=True))
        covariance = covariance + offsets.T * weights @ offsets
        return Gaussian(self.label, (weights @ means)[order], covariance[order][:, order])

    def _render_view(self, tilt: float, slant: float, turn: float) -> Gaussian:
        image = self._centre.render(self._sides(tilt, slant)[0])
        return Gaussian.of(self.label, [texture_features(image, -turn)])

    def _sides(self, tilt: float, slant: float) -> tuple[Array, Array]:
        """A light and its opposite show the same contrast. First comes the one that renders more truly."""
        light, opposite = light_from(tilt, slant), light_from(tilt + 180, slant)
        is_steadier = self.surface.noise_gain(opposite) < 0.8 * self.surface.noise_gain(light)
        return (opposite, light) if is_steadier else (light, opposite)
