"""A set of frames with their lights."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, explain, some
from rtilab.core.version import VERSION
from rtilab.stack.ambient import without_ambient
from rtilab.stack.encoding import Encoding
from rtilab.stack.images import ImageInfo, inspect_image, read_image
from rtilab.stack.lights import Lights
from rtilab.stack.pixels import to_grey


@dataclass(frozen=True, eq=False)
class Stack:
    """Frames that are known to be whole and alike. Nothing is decoded until `read`."""

    path: Path
    frames: tuple[Path, ...]
    lights: Lights
    info: ImageInfo
    scale_mm: float | None = None
    """Millimetres per pixel."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the stack was read."""
    is_capture: bool = False
    """Whether `path` is a capture folder."""
    ambient: Path | None = None
    """A frame with the dome dark, which `read` subtracts."""

    def __len__(self) -> int:
        return len(self.frames)

    def read(self, index: int, *, grey: bool = False, spare: Array | None = None) -> Array:
        """One frame's stored values; `info.encoding.to_linear` turns them into light.

        `spare` is a frame read earlier in the same way, which may be overwritten.
        """
        if self.ambient is None:
            return read_image(self.frames[index], grey=grey, spare=spare)
        frame = without_ambient(read_image(self.frames[index]), self._ambient_values, self.info.encoding)
        return to_grey(frame) if grey and frame.ndim == 3 else frame

    @cached_property
    def _ambient_values(self) -> Array:
        assert self.ambient is not None
        return read_image(self.ambient)

    def pick(self, indices: Sequence[int]) -> "Stack":
        return replace(self, frames=tuple(self.frames[i] for i in indices), lights=self.lights.pick(indices))

    def provenance(self) -> dict[str, object]:
        """What every result records about its input."""
        return {
            "rtilab": VERSION,
            "stack": str(self.path),
            "frames": len(self),
            "width": self.info.width,
            "height": self.info.height,
            "encoding": self.info.encoding.name,
            "ambient_subtracted": self.ambient is not None,
            "lights": self.lights.source,
            "scale_mm": self.scale_mm,
            "notes": list(self.notes),
        }


def common_info(frames: Sequence[Path], encoding: Encoding | None = None) -> ImageInfo:
    """What the frames share. Names every one that is missing, damaged or unlike the rest."""
    infos, problems = {}, []
    for frame in frames:
        try:
            info = inspect_image(frame)
            infos[frame] = replace(info, encoding=encoding or info.encoding)
        except (RtilabError, OSError) as error:
            problems.append(explain(error))
    for usual, _ in Counter(infos.values()).most_common(1):
        for frame, info in infos.items():
            if info.layout != usual.layout:
                problems.append(f"{frame} is {info.layout}, but the others are {usual.layout}")
            elif info != usual:
                problems.append(
                    f"{frame} is encoded as {info.encoding.name}, but the others as {usual.encoding.name} "
                    "(--encoding overrides)"
                )
    if problems:
        raise RtilabError(some(problems, separator="; "))
    return infos[frames[0]]
