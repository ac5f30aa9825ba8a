"""What a frame measures when both retarders stand at known angles."""

import numpy as np
from numpy.typing import ArrayLike

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.polarimetry.instrument import Optics

# Quarter-wave plates in 36 even steps reach 13. Far beyond that, noise decides the result.
WORST_CONDITION = 100


def _turned(retardance: float, axis: Array, polariser: float) -> Array:
    """The Stokes vector of light that passes a polariser and then a retarder. All in degrees."""
    delta, apart, twice = np.radians(retardance), np.radians(2 * (axis - polariser)), np.radians(2 * axis)
    along, across = np.cos(apart), np.sin(apart) * np.cos(delta)
    c, s = np.cos(twice), np.sin(twice)
    return np.stack(
        [np.ones_like(c), c * along + s * across, s * along - c * across, np.sin(apart) * np.sin(delta)], 1
    )


def instrument_matrix(angles: ArrayLike, optics: Optics) -> Array:
    """N × 16: frame k is row k times the flattened Mueller matrix. `angles` are the mounts', N × 2."""
    first, second = (np.reshape(angles, (-1, 2)) + np.array(optics.offsets)).T
    generated = _turned(optics.retardances[0], first, 0)
    # Met in the other order, the same two parts select the opposite handedness.
    analysed = _turned(-optics.retardances[1], second, optics.polariser) / 2
    return np.asarray(optics.gain * analysed[:, :, None] * generated[:, None, :]).reshape(-1, 16)


def reduction_matrix(angles: ArrayLike, optics: Optics) -> Array:
    """16 × N, from frames to matrix. Refuses angles that cannot determine all sixteen elements."""
    rows = instrument_matrix(angles, optics)
    left, strengths, right = np.linalg.svd(rows, full_matrices=False)
    if (rank := int((strengths > strengths[:1] / WORST_CONDITION).sum())) < 16:
        raise RtilabError(
            f"{len(rows)} pairs of angles determine only {rank} of the Mueller matrix's 16 unknowns at "
            f"{optics.wavelength_nm:g} nm (retardances {optics.retardances[0]:.0f}° and "
            f"{optics.retardances[1]:.0f}°); 25, 30 or 36 even steps do, with plates near a quarter wave"
        )
    return np.asarray(right.T / strengths @ left.T)
