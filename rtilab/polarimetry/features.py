"""What the models see of a pixel's matrices. Its position is never among it."""

from typing import NamedTuple

import numpy as np

from rtilab.core.arrays import Array


class Subset(NamedTuple):
    elements: tuple[int, ...]
    """Row-major places in the matrix. The first, which all are divided by, is always measured too."""
    frames: int
    """The fewest at one wavelength, given `optics`."""
    optics: str


_ANY_STATE = "a polariser and a retarder that both turn, on each side"
SUBSETS = {
    "full": Subset(tuple(range(1, 16)), 16, "two rotating retarders"),
    "unpolarised": Subset((4, 8, 12), 4, "unpolarised light, and a rotating retarder before the camera"),
    "diagonal": Subset((5, 10, 15), 8, _ANY_STATE),
    "off-diagonal": Subset((1, 2, 3, 4, 6, 7, 8, 9, 11, 12, 13, 14), 16, "two rotating retarders"),
    "linear": Subset((1, 2, 4, 5, 6, 8, 9, 10), 9, "two rotating polarisers and no retarders"),
    "circular": Subset((3, 12, 15), 4, "left and right circular polarisers on each side"),
    "upper": Subset((1, 2, 3, 5, 6, 7, 10, 11, 15), 16, "two rotating retarders"),
}
NEAR_ZERO_ELEMENTS = [3, 7, 12, 13]
"""These elements are nearly zero on most materials, and so show how noisy the others are."""
POOLED = 28
"""How many of the physical features come first and say nothing about colour. The last is the noise."""


def paper_features(matrices: Array, elements: tuple[int, ...]) -> Array:
    """The chosen elements over the first, wavelength by wavelength, of N × wavelengths × 16 matrices."""
    return np.ascontiguousarray((matrices[..., elements] / matrices[..., :1]).reshape(len(matrices), -1))


def _companded(values: Array, knee: float) -> Array:
    """Linear within the noise, a square root beyond it: weak polarisation matters as much as strong."""
    return np.asarray(values / np.sqrt(abs(values) + np.float32(knee)))


def _log_odds(share: Array) -> Array:
    return np.asarray(np.log((share + 0.005) / (abs(1 - share) + 0.005)))


def physical_features(matrices: Array) -> tuple[Array, Array]:
    """The networks' inputs, and the colour of the depolarised light; each with a column for every pixel.

    The inputs are POOLED means over wavelength, then two for each wavelength, then the paper's own.
    """
    planes = np.ascontiguousarray(matrices.reshape(len(matrices), -1).T).reshape(-1, 16, len(matrices))
    brightness = np.log(planes[:, 0])
    planes = planes / planes[:, :1]
    # Light that keeps its polarisation was mirrored at the surface; the rest came from beneath it.
    kept = abs(planes[:, 5::5]).mean(1)
    lost = np.maximum(1 - kept, 0.02)
    mean = planes.mean(0)
    # Refraction polarises the light from beneath: in the first row going in, in the first column going out.
    weights = lost / (lost * lost).sum(0)
    in_1, in_2, out_1, out_2 = ((planes[:, element] * weights).sum(0) for element in (1, 2, 4, 8))
    body = np.stack([in_1 - out_1, in_2 + out_2, in_2 - out_2, in_2, out_2])
    # The degree of linear polarisation each way, and its angle as a cosine and a sine.
    level, diagonal = mean[[1, 4]], mean[[2, 8]]
    degree = np.sqrt(level * level + diagonal * diagonal) + 0.002
    noise = np.sqrt(np.square(planes[:, NEAR_ZERO_ELEMENTS]).mean((0, 1)))[None]
    inputs = [
        *(_companded(mean[1:], 0.02), _companded(body, 0.02), _log_odds(kept.mean(0, keepdims=True))),
        *(np.sqrt(degree), level / degree, diagonal / degree, np.log(noise + 0.001)),
        *(_log_odds(kept), brightness - brightness.mean(0), planes[:, 1:].reshape(-1, len(matrices))),
    ]
    colour = brightness + np.log(np.maximum(lost, 0.1))
    return np.concatenate(inputs), colour - colour.mean(0)


def either_side(inputs: Array) -> Array:
    """Physical features, a row for each pixel, without the signs that say only which way it tilts.

    They flip across the plane of light and camera, where the material does not. M03 and M30 keep theirs,
    which can show a material's handedness.
    """
    flipping = np.isin(np.arange(1, 16), (2, 6, 7, 8, 9, 13))
    wavelengths = (inputs.shape[1] - POOLED) // 17
    columns = np.r_[
        flipping, [0, 1, 1, 1, 1], [0] * 5, [1, 1, 0], [0, 0] * wavelengths, np.tile(flipping, wavelengths)
    ]
    return np.asarray(np.maximum(inputs, inputs * (1 - 2 * columns).astype(np.float32)))
