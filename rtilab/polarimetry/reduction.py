"""From frames to Mueller matrices, and from frames of air to the instrument's errors."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.threads import row_bands, thread_map
from rtilab.polarimetry.instrument import Optics
from rtilab.polarimetry.optics import instrument_matrix, reduction_matrix

# A band of all the frames then stays in the processor's cache.
BAND_PIXELS = 1 << 13
# Starting threads costs as much as this many bands.
FEWEST_THREADED_BANDS = 32
WORST_MISFIT = 0.2


def weigh_frames(frames: Sequence[Array] | Array, weights: Array, out: Array, *, add: bool = False) -> None:
    """Write, or add, sixteen weighted sums of H × W frames into `out`, which is H × W × 16."""
    columns = np.ascontiguousarray(weights.T, out.dtype)

    def weigh(rows: slice) -> None:
        # One array's rows are multiplied where they lie.
        parts = frames[:, rows] if isinstance(frames, np.ndarray) else [frame[rows] for frame in frames]
        band = np.asarray(parts, out.dtype).reshape(len(frames), -1).T
        if out.flags.c_contiguous and not add:
            np.matmul(band, columns, out=out[rows].reshape(-1, 16))
        else:
            out[rows] = (band @ columns).reshape(out[rows].shape) + (out[rows] if add else 0)

    bands = row_bands(len(out), out.shape[1], BAND_PIXELS)
    if len(bands) < FEWEST_THREADED_BANDS:
        for rows in bands:
            weigh(rows)
    else:
        thread_map(weigh, bands)


def reduce_frames(frames: Sequence[Array] | Array, angles: ArrayLike, optics: Optics | None = None) -> Array:
    """Solve frames at one wavelength for each pixel's Mueller matrix, by least squares.

    Parameters
    ----------
    frames : (N, H, W) array, or N arrays of (H, W)
        Linear and dark-subtracted.
    angles : (N, 2) array
        Of the generator and the analyser for each frame, in degrees.
    optics : Optics, optional
        By default, ideal quarter-wave plates between parallel polarisers.

    Returns
    -------
    (H, W, 4, 4) array
        float64 if the frames are, and otherwise float32.
    """
    weights = reduction_matrix(angles, optics or Optics(wavelength_nm=550))
    if len(frames) != weights.shape[1] or any(f.ndim != 2 or f.shape != frames[0].shape for f in frames):
        raise RtilabError(f"give {weights.shape[1]} grey frames of one size, one for each pair of angles")
    out = np.empty((*frames[0].shape, 16), np.float64 if frames[0].dtype == np.float64 else np.float32)
    weigh_frames(frames, weights, out)
    return out.reshape(*out.shape[:2], 4, 4)


def calibrate_air(intensities: ArrayLike, angles: ArrayLike, nominal: Optics) -> Optics:
    """Fit both retardances, both axes, the polariser and the gain at one wavelength.

    Parameters
    ----------
    intensities : (N,) array
        Linear and dark-subtracted, with no sample.
    angles : (N, 2) array
        Of the generator and the analyser for each frame, in degrees.
    nominal : Optics
        The design. Air cannot tell a plate's fast axis from its slow one, so each is taken to be within 45°
        of this.

    Returns
    -------
    Optics
        The fitted instrument, with angles in degrees.
    """
    from scipy.optimize import least_squares

    reduction_matrix(angles, nominal)
    measured = np.asarray(intensities, float)
    if measured.shape != np.shape(angles)[:1] or not 0 < measured.mean() < np.inf:
        raise RtilabError(
            f"air at {nominal.wavelength_nm:g} nm needs one lit intensity for each pair of angles"
        )

    def optics(values: Array, **more: float) -> Optics:
        a, b, c, d, polariser = map(float, values)
        fitted = {"retardances": (a, b), "offsets": (c, d), "polariser": polariser, "gain": 1.0}
        return nominal.model_copy(update=fitted | more)

    def fit(values: Array) -> tuple[Array, float]:
        predicted = instrument_matrix(angles, optics(values)) @ np.eye(4).ravel()
        gain = float(predicted @ measured / (predicted @ predicted))
        return (gain * predicted - measured) / measured.mean(), gain

    def misses(values: Array) -> Array:
        return fit(values)[0]

    centre = np.array([*nominal.retardances, *nominal.offsets, nominal.polariser], float)
    reach = np.array([60, 60, 45, 45, 45])
    starts = [centre + np.array([0, 0, *turns, 0]) for turns in [(0, 0), *product((-25, 25), repeat=2)]]
    fits = (least_squares(misses, start, bounds=(centre - reach, centre + reach)) for start in starts)
    best = min(fits, key=lambda each: each.cost).x.round(4)
    misfit, gain = fit(best)
    residual = float(np.sqrt(np.mean(misfit**2)))
    # Against the swing, not the mean: a sample that depolarises gives a flat signal, which is easy to fit.
    if not residual < WORST_MISFIT * measured.std() / measured.mean():
        raise RtilabError(
            f"the frames at {nominal.wavelength_nm:g} nm miss those of air by {residual:.0%}: check that no "
            "sample is in the beam, that both mounts turn the same way, and the rig's nominal angles"
        )
    return optics(best, gain=float(f"{gain:.6g}"), residual=round(residual, 5))
