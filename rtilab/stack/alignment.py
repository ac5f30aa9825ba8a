"""The correction that puts each frame back where the first one lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.frame import Frame, is_clipped
from rtilab.stack.motion import reach_of

# In larger frames the lens blurs more than bilinear interpolation does, which is many times quicker.
_MOST_PIXELS_FOR_LANCZOS = 4_000_000


def as_matrix(pose: Array, shape: tuple[int, int]) -> Array:
    """3 × 3: from a place in the first frame, as (column, row, 1), to where a frame in this pose shows it."""
    turn, centre = np.exp(1j * pose[2] / reach_of(shape)), complex(shape[1] - 1, shape[0] - 1) / 2
    shift = centre - turn * centre + complex(pose[0], pose[1])
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Alignment:
    matrices: Mapping[Path, Array]
    """Of the frames that moved."""
    name = "alignment"
    needs_colour = False

    def farthest(self, shape: tuple[int, int]) -> float:
        """The longest way that a corner of any frame is moved, in pixels."""
        corners = np.array([[x, y, 1] for x in (0, shape[1]) for y in (0, shape[0])]).T
        return max(float(np.hypot(*(each @ corners - corners)[:2]).max()) for each in self.matrices.values())

    def apply(self, frame: Frame, path: Path) -> Frame:
        return aligned(frame, self.matrices[path]) if path in self.matrices else frame


def aligned(frame: Frame, matrix: Array) -> Frame:
    """Undo a 3 × 3 matrix from `as_matrix`. What the frame did not see is filled in, and missing."""
    import cv2

    height, width = frame.values.shape[:2]

    def warped(image: Array, method: int) -> Array:
        flags = method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix[:2], (width, height), None, flags, cv2.BORDER_REPLICATE)

    values = warped(frame.values, cv2.INTER_LINEAR)
    if width * height <= _MOST_PIXELS_FOR_LANCZOS:
        # Ringing would take clipped pixels for measured ones.
        smooth, values = values, warped(frame.values, cv2.INTER_LANCZOS4)
        is_full = is_clipped(smooth)
        values[is_full] = smooth[is_full]
    outline = np.array(
        [[x, y, 1] for x, y in ((0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1))]
    )
    missing = np.ones((height, width), np.uint8)
    cv2.fillConvexPoly(missing, (outline @ np.linalg.inv(matrix).T)[:, :2].round().astype(np.int32), 0)
    if frame.missing is not None:
        missing |= warped(frame.missing * np.uint8(255), cv2.INTER_LINEAR) > 0
    return Frame(np.ascontiguousarray(values), frame.info, missing.view(bool))
