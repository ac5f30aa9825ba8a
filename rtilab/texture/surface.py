"""A training sample's surface: recovered once from a capture, then rendered under any light."""

from dataclasses import dataclass, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.lights import direction, spread_order

MOST_RESIDUALS = 12
_EVENING_PIXELS = 65
_AMBIENT = 0.02


def light_from(tilt: float, slant: float) -> Array:
    """Tilt runs anticlockwise from the right of the picture; slant is measured from the camera's axis."""
    return direction(tilt, 90 - slant)


def slants_of(directions: Array) -> Array:
    return np.asarray(np.degrees(np.arccos(directions[..., 2].clip(-1, 1))))


@dataclass(frozen=True, eq=False)
class Surface:
    scaled_normals: Array
    """3 × H × W: the normal times the albedo."""
    lights: Array
    """N × 3: where it was lit from, the best spread first."""
    residuals: Array
    """What a matte rendering lacks under each of the first lights: gloss, shadows and the camera's noise.

    Three lights are always explained in full, and leave none.
    """

    def render(self, light: Array) -> Array:
        image = np.tensordot(light.astype(np.float32), self.scaled_normals, 1)
        if len(self.residuals):
            nearest = (self.lights[: len(self.residuals)] @ light).argmax()
            image = np.maximum(image, 0, out=image) + self.residuals[nearest]
        # No real shadow is quite black.
        return np.asarray(np.maximum(image, _AMBIENT * self.scaled_normals[2], out=image))

    def noise_gain(self, light: Array) -> float:
        """The variance of a rendering's errors over that of a frame's. Large far from the lights it had."""
        return float(light @ np.linalg.solve(self.lights.T @ self.lights, light))

    def crop(self, rows: slice, columns: slice) -> "Surface":
        normals, residuals = (
            layers[:, rows, columns].copy() for layers in (self.scaled_normals, self.residuals)
        )
        return replace(self, scaled_normals=normals, residuals=residuals)


def three_light_normals(frames: Array, directions: Array) -> Array:
    """3 × H × W normals times albedo. For tilts of 0°, 90° and 180° this is the paper's formula."""
    return np.tensordot(np.linalg.inv(directions).astype(np.float32), frames, 1)


def _evened(frames: Array, directions: Array) -> Array:
    """As if the lamps were far and equally bright, which a sample that is flat on the whole reveals."""
    from scipy.ndimage import uniform_filter

    flat = directions[:, 2, None, None].astype(np.float32).clip(0.05)
    strengths = uniform_filter(frames, _EVENING_PIXELS, axes=(1, 2)) / flat
    strengths = np.maximum(strengths, 1e-3 * strengths.mean(axis=(1, 2), keepdims=True))
    return np.asarray(frames / strengths * (strengths.mean(axis=0) / strengths.mean()))


def recover(frames: Array, directions: Array) -> Surface:
    """From N × H × W frames in linear light."""
    order = spread_order(directions)
    frames, directions = _evened(frames[order], directions[order]), directions[order]
    if len(frames) == 3:
        normals, residuals = three_light_normals(frames, directions), frames[:0]
    else:
        from rtilab.shape.solver import solve

        # The solver takes values near 1 for clipped ones.
        units = np.moveaxis(solve(frames / 4, directions).normals, -1, 0)
        # Its own albedo leaves out gloss, and so renders metal and varnish nearly black.
        shading = sum(np.maximum(np.tensordot(light, units, 1), 0) for light in directions.astype(np.float32))
        normals = units * frames.sum(axis=0) / np.maximum(shading, 0.1)
        matte = np.maximum(np.tensordot(directions[:MOST_RESIDUALS], normals, 1), 0)
        residuals = frames[:MOST_RESIDUALS] - matte
    # Rounded as in the file, so that a saved model gives the same labels as a fresh one.
    normals, residuals = (each.clip(-6e4, 6e4).astype(np.float16, order="C") for each in (normals, residuals))
    return Surface(normals.astype(np.float32), directions, residuals)
