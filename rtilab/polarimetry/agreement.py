"""Whether frames belong together. No matrix fits one that is unlit, stale or of an object that moved."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.polarimetry.instrument import Optics
from rtilab.polarimetry.optics import instrument_matrix

PATCHES_ACROSS = 24
UNLIT = 0.002
"""Of full scale."""
NOTED_MISFIT, REFUSED_MISFIT = 0.02, 0.05
# The eigenvalues of a real matrix's coherency are never negative; this much is left for errors.
LEAST_EIGENVALUE = -0.05
BRIGHT = 0.1
LEAST_SPARE_FRAMES = 3
_PAULI = np.array([[[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]]])
_COHERENCY = np.array([np.kron(first, second.conj()) for first in _PAULI for second in _PAULI]) / 4


def patches(image: Array) -> Array:
    """Means over a coarse grid, in which a camera's noise no longer counts."""
    height, width = (max(size // PATCHES_ACROSS, 1) for size in image.shape)
    rows, columns = len(image) // height, image.shape[1] // width
    strips = image[: rows * height, : columns * width].reshape(rows, height, -1).mean(1, dtype=np.float32)
    return np.asarray(strips.reshape(-1, width).mean(1))


def odd_one_out(levels: Array, angles: Array, optics: Optics) -> int | None:
    """Of frames × patches, the frame without which the rest agree; None unless there is exactly one."""
    rows = instrument_matrix(angles, optics)
    unexplained = np.eye(len(rows)) - rows @ np.linalg.pinv(rows, 1e-4)
    if round(np.trace(unexplained)) < LEAST_SPARE_FRAMES or not levels.size:
        return None
    misses = (unexplained @ (levels / levels.mean(0))) ** 2
    # The misfit that is left if each frame in turn is dropped. The median passes over clipped glints.
    left = np.median(misses.sum(0) - misses / (np.diag(unexplained)[:, None] + 1e-6), axis=1).clip(0)
    best, second = np.sqrt(np.sort(left)[:2])
    return int(left.argmin()) if second > 2 * best + REFUSED_MISFIT + (optics.residual or 0) else None


def check_agreement(levels: Array, angles: Array, optics: Optics, names: list[str]) -> list[str]:
    """Refuse frames × patches that contradict each other, or physics. Returns notes on lesser doubts."""
    frames, rows = f"the frames at {optics.wavelength_nm:g} nm", instrument_matrix(angles, optics)
    if not levels.size or levels.mean(0).max() < UNLIT:
        raise RtilabError(f"{frames} are black or wholly overexposed: check the LED and the exposure")
    inverse, allowance = np.linalg.pinv(rows), optics.residual or 0
    unexplained = np.eye(len(rows)) - rows @ inverse
    misses = ((unexplained @ levels) ** 2).sum(1)
    misfit = float(np.sqrt(misses.sum() / np.square(levels).sum()))
    worst = names[np.argmax(misses / (np.diag(unexplained) + 1e-6))]
    problem = f"{frames} disagree by {misfit:.0%}, and {worst} most"
    if misfit > REFUSED_MISFIT + allowance:
        raise RtilabError(
            f"{problem}. If that frame is at fault, move it out of the capture and `resume=True` "
            "shoots it again; if the object moved or the optics changed, start afresh"
        )
    # This is the only check on sixteen frames, which some matrix always fits.
    matrices = (inverse @ levels).T
    bright = matrices[matrices[:, 0] >= BRIGHT * matrices[:, 0].max()]
    least = np.linalg.eigvalsh(np.tensordot(bright, _COHERENCY, 1))[:, 0].clip(max=0)
    if not least.sum() > (LEAST_EIGENVALUE - 4 * allowance) * bright[:, 0].sum():
        raise RtilabError(
            f"{frames} give a matrix that no object can have: one is unlit or out of step, "
            "the object moved, or the calibration no longer holds"
        )
    return [problem] if misfit > NOTED_MISFIT + allowance else []
