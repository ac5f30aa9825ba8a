"""Measure how the object moved between two shots under one light, and whether the stack undoes that."""

import math
from typing import NamedTuple

import numpy as np

from rtilab.acquire.look import Look, glimpse_at
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.stack.alignment import Alignment, aligned, as_matrix
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.checks import checked
from rtilab.stack.frame import Frame
from rtilab.stack.motion import poses_between

# Alignment could undo more, but a shift costs the picture's edge and a turn puts every light off by as much.
# A share of the frame's width, and degrees.
MOST_SHIFT, MOST_TURN = 0.04, 3.0
# In pixels of the reduced picture: what counts as no motion, and what alignment may leave.
STILL_PX, RESIDUAL_PX = 0.5, 1.5


class Displacement(NamedTuple):
    """Of the object in a picture, from an earlier one."""

    matrix: Array
    """3 × 3, as in `Alignment`."""
    shape: tuple[int, int]
    """The picture's height and width."""

    @property
    def shift(self) -> float:
        """Of the picture's centre, as a share of its width."""
        centre = np.array([self.shape[1] / 2, self.shape[0] / 2, 1])
        return float(np.linalg.norm(self.matrix @ centre - centre) / self.shape[1])

    @property
    def turn(self) -> float:
        """In degrees, either way."""
        return abs(math.degrees(math.atan2(self.matrix[1, 0], self.matrix[0, 0])))

    @property
    def is_small(self) -> bool:
        return self.shift <= MOST_SHIFT and self.turn <= MOST_TURN

    @property
    def is_still(self) -> bool:
        return self.gap(np.eye(3)) < STILL_PX

    def gap(self, matrix: Array) -> float:
        """How far apart this and another matrix put places halfway to the corners, at most, in pixels."""
        places = np.array([[x * self.shape[1], y * self.shape[0], 4] for x in (1, 3) for y in (1, 3)]).T / 4
        return float(np.linalg.norm((self.matrix - matrix) @ places, axis=0).max())

    def __str__(self) -> str:
        turned = f" and {self.turn:.1f}°" if self.turn > 0.2 else ""
        return f"the object or the camera moved, by {self.shift:.1%} of the frame's width{turned}"


def displacement_between(before: tuple[Look, Frame], after: tuple[Look, Frame]) -> Displacement | None:
    """What makes two shots under one light agree, each as `look_at` gives it. None if nothing does."""
    (earlier, first), (later, second) = before, after
    shape = first.info.height, first.info.width
    if second.values.shape != shape:
        return None

    for pose in poses_between(glimpse_at([first, second], 2), 0, 1):
        found = Displacement(as_matrix(pose, shape), shape)
        if found.is_still:
            break
        undone = aligned(second, found.matrix)
        assert undone.missing is not None
        picture = np.where(undone.missing, first.values, undone.values)
        if later.softened(picture).matches(earlier.softened(first.values)):
            return found
    return Displacement(np.eye(3), shape) if later.matches(earlier) else None


def stack_displacements(folder: CaptureFolder) -> dict[int, Displacement] | None:
    """Each main-band frame's, from the first one shot, as analyses will find it. None if they refuse."""
    stack = folder.stack()
    try:
        steps = checked(stack, needs_directions=False).steps
    except RtilabError:
        return None
    found = next((step.matrices for step in steps if isinstance(step, Alignment)), {})
    matrices = {i: found.get(path, np.eye(3)) for i, path in zip(folder.stacked, stack.frames, strict=True)}
    back = np.linalg.inv(matrices[next(index for index in folder.frames if index in matrices)])
    shape = stack.info.height, stack.info.width
    return {index: Displacement(matrix @ back, shape) for index, matrix in matrices.items()}


def check_displacements(folder: CaptureFolder) -> None:
    """Raise if the frames alone show that the object moved too far. For a dome that takes no test shots."""
    found = stack_displacements(folder)
    far = [str(each) for each in (found or {}).values() if not each.is_small]
    if found is None or far:
        cause = far[0] if far else "the frames do not all show the object in one place"
        raise RtilabError(f"{cause}; `resume=True` collects a whole new run")


def is_aligned(folder: CaptureFolder, measured: Displacement) -> bool:
    """Whether analyses will undo one bump, which left the last frame this far from the first."""
    found = stack_displacements(folder)
    # Other bands are not aligned with the main one.
    if found is None or len(found) < len(folder.frames):
        return False
    last, still = found[next(reversed(folder.frames))], measured._replace(matrix=np.eye(3))
    scale = np.diag([measured.shape[1] / last.shape[1]] * 2 + [1])

    def agrees(truth: Displacement, frame: Displacement) -> bool:
        return truth.gap(scale @ frame.matrix @ np.linalg.inv(scale)) < RESIDUAL_PX

    return agrees(measured, last) and all(
        agrees(measured, each) or agrees(still, each) for each in found.values()
    )
