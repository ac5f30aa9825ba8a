"""A set of frames with their lights: the one way to their pixels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, explain, some
from rtilab.core.files import sha256
from rtilab.core.threads import thread_map
from rtilab.core.version import VERSION
from rtilab.stack.encoding import Encoding
from rtilab.stack.flat_field import FlatField
from rtilab.stack.frame import Correction, Frame, is_clipped
from rtilab.stack.images import ImageInfo, inspect_image, read_image
from rtilab.stack.lights import Lights
from rtilab.stack.pixels import pooled, to_grey
from rtilab.stack.region import RegionLike, region_in_frame


@dataclass(frozen=True, eq=False)
class Light:
    """Part of a stack in calibrated linear light, where white is 1."""

    values: Array
    """N × H × W, or N × H × W × 3 if colour was asked for and the frames have it.

    `@ stack.info.encoding.primaries` takes colours to linear sRGB, with any colour correction.
    """
    is_clipped: Array
    """N × H × W: the sensor was full, so the value is only a lower bound."""
    is_missing: Array
    """N × H × W: nothing was measured."""
    lights: Lights


@dataclass(frozen=True)
class Choices:
    """The checks that are turned off."""

    no_align: bool = False
    trust_lights: bool = False
    keep_frames: bool = False
    """For measuring the lights, which reports on every frame."""
    tolerated_px: float = 0
    """If no frame moved further than this, none is aligned."""


@dataclass(frozen=True, eq=False)
class Stack:
    """Frames that are known to be whole and alike. Nothing is decoded until it is read."""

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
    steps: tuple[Correction, ...] = ()
    """What is done to each frame as it is decoded, in order."""
    other_files: tuple[Path, ...] = ()
    """What it was read from besides the frames, such as its light list."""
    arrays: Mapping[Path, Array] = field(default_factory=dict, repr=False)
    """The frames of a stack that has no files, by their names."""
    bands: Mapping[str, "Stack"] = field(default_factory=dict)
    """Frames under other light than white, by band: `uv`, `ir`."""
    checksums: Mapping[Path, str] = field(default_factory=dict, repr=False)
    """The SHA-256 that files had when they were shot. One that differs is refused as it is read."""
    choices: Choices = Choices()
    is_checked: bool = False
    """Whether the checks of the pixels have run, and their repairs are part of this stack."""
    left_out: tuple[Path, ...] = ()
    """Frames that were skipped, or that failed a check."""

    @classmethod
    def from_arrays(
        cls,
        frames: ArrayLike,
        directions: ArrayLike,
        *,
        encoding: str | None = None,
        scale: float | None = None,
    ) -> "Stack":
        """A stack in memory, which works wherever a path to one does. The frames are not copied.

        Parameters
        ----------
        frames : (N, H, W) or (N, H, W, 3) array
            Read as files of their type would be: uint8 as sRGB, uint16 and floats as linear.
        directions : (N, 3) array
            Towards the lamps: x right, y up, z to the camera.
        encoding : "srgb", "linear" or a gamma, optional
            Overrides what the type implies.
        scale : float, optional
            In mm per pixel.
        """
        from rtilab.stack.in_memory import stack_of_arrays
        from rtilab.stack.opening import open_stack

        return open_stack(stack_of_arrays(frames, directions), encoding=encoding, scale=scale)

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def files(self) -> list[Path]:
        """All that no result may replace."""
        of_bands = (file for band in self.bands.values() for file in band.files)
        return [] if self.arrays else [*self.frames, *self.other_files, *self.left_out, *of_bands]

    @property
    def flat_field(self) -> FlatField:
        return FlatField(self.lights, self.info.width, self.info.height)

    @property
    def corrections(self) -> list[str]:
        """The names of those that `light` makes."""
        colour = [] if self.info.encoding.correction is None else ["colour"]
        return [*(step.name for step in self.steps), *self.flat_field.corrections, *colour]

    def noting(self, *notes: str) -> "Stack":
        return replace(self, notes=(*self.notes, *notes))

    def check_directions(self) -> None:
        if not self.lights.are_known:
            raise RtilabError(
                f"{self.path} holds no light list (.lp or .dome) and shows no mirror sphere, so the lights' "
                "directions are not known; 'rtilab calibrate' can be told where a sphere is"
            )

    @cached_property
    def _checked(self) -> "Stack":
        from rtilab.stack.checks import checked

        return checked(self, needs_directions=self.lights.are_known)

    def checked(self) -> "Stack":
        """With bad frames left out and every repair made. The first call decodes all the frames."""
        return self if self.is_checked or self.lights.are_one else self._checked

    def _verify(self, *files: Path) -> None:
        for file in files:
            if file in self.checksums and sha256(file) != self.checksums[file]:
                way_out = "; restore it, or `skip` leaves it out" if file in self.frames else ""
                raise RtilabError(f"{file} has changed since it was shot{way_out}")

    def decode(self, index: int, *, grey: bool = False, spare: Array | None = None) -> Frame:
        """One frame, after `steps`. `spare`, decoded earlier in the same way, may be overwritten."""
        path, is_grey = self.frames[index], grey and not any(step.needs_colour for step in self.steps)
        self._verify(path, *(self.other_files if index == 0 else ()))
        if self.arrays:
            values = np.array(self.arrays[path], self.info.dtype, order="C")
        else:
            # A step may have made the spare of another shape or type than the file's.
            values = read_image(path, grey=is_grey, spare=None if self.steps else spare, keep_nan=True)
        frame = Frame.of(values, self.info)
        for step in self.steps:
            frame = step.apply(frame, path)
        return replace(frame, values=to_grey(frame.values)) if grey and frame.values.ndim == 3 else frame

    def read(self, index: int, *, grey: bool = False) -> Array:
        """One frame's stored values, H × W (× 3), without the flat field. `light` gives calibrated ones."""
        return self.decode(index, grey=grey).values

    def light(
        self,
        roi: RegionLike | None = None,
        *,
        shrink: int = 1,
        frames: Sequence[int] | None = None,
        colour: bool = False,
    ) -> Light:
        """Decode part of the stack, with every correction.

        The stack is `checked` first, so there may be fewer frames: the result has their lights.

        Parameters
        ----------
        roi : (x, y, width, height) in pixels, optional
        shrink : int, default 1
            Averages boxes of this many pixels a side. One clipped or missing pixel marks its box.
        frames : sequence of int, optional
            From 0. By default all.
        colour : bool, default False
            Gives (N, h, w, 3) values in place of (N, h, w), if the frames have colour.
        """
        region = region_in_frame(roi, self.info.width, self.info.height)
        indices = list(range(len(self)) if frames is None else frames)
        if shrink < 1 or not indices or not all(0 <= index < len(self) for index in indices):
            raise RtilabError(f"`shrink` must be 1 or more, and `frames` some of 0 to {len(self) - 1}")
        if (sound := self.checked()) is not self:
            if frames is not None and any(self.frames[index] in sound.left_out for index in indices):
                raise RtilabError(f"{self.path}: a frame that is needed is unfit: {'; '.join(sound.notes)}")
            places = None if frames is None else [sound.frames.index(self.frames[index]) for index in indices]
            return sound.light(roi, shrink=shrink, frames=places, colour=colour)
        shape = len(indices), -(-region.height // shrink), -(-region.width // shrink)
        values = np.empty((*shape, 3) if colour and self.info.is_colour else shape, np.float32)
        light = Light(values, np.zeros(shape, bool), np.zeros(shape, bool), self.lights.pick(indices))

        def fill(place: int) -> None:
            frame = self.decode(indices[place], grey=not colour)
            stored = frame.values[region.slices]
            values[place] = self.flat_field.of([indices[place]]).light(
                stored, self.info.encoding, region, shrink
            )
            light.is_clipped[place] = pooled(is_clipped(stored), shrink, np.logical_or)
            if frame.missing is not None:
                light.is_missing[place] = pooled(frame.missing[region.slices], shrink, np.logical_or)

        thread_map(fill, range(len(indices)))
        return light

    def pick(self, indices: Sequence[int]) -> "Stack":
        return replace(self, frames=tuple(self.frames[i] for i in indices), lights=self.lights.pick(indices))

    def without(self, causes: Mapping[int, str]) -> "Stack":
        """Leave out some frames, and note why."""
        if not causes:
            return self
        kept = self.pick([index for index in range(len(self)) if index not in causes])
        named = some([f"{self.frames[index].name} ({causes[index]})" for index in sorted(causes)])
        left_out = (*self.left_out, *(self.frames[index] for index in sorted(causes)))
        return replace(kept, left_out=left_out).noting(f"left out {named}")

    def provenance(self) -> dict[str, object]:
        """What every result records about its input."""
        return {
            "rtilab": VERSION,
            "stack": str(self.path),
            "frames": len(self),
            "width": self.info.width,
            "height": self.info.height,
            "encoding": self.info.encoding.name,
            "corrections": self.corrections,
            "ambient_subtracted": "ambient light" in self.corrections,
            "left_out": [frame.name for frame in self.left_out],
            "lights": self.lights.source,
            "scale_mm": self.scale_mm,
            "notes": list(self.notes),
        }


def stack_figures(summary: Mapping[str, object], *more: str) -> dict[str, object]:
    """From a result's summary: the columns that a batch has for every stack, and `more`."""
    return {key: summary[key] for key in ("frames", "width", "height", "encoding", "scale_mm", *more)}


def common_info(frames: Sequence[Path], encoding: Encoding | None = None) -> ImageInfo:
    return inspect_frames(frames, encoding)[0]


def inspect_frames(frames: Sequence[Path], encoding: Encoding | None = None) -> list[ImageInfo]:
    """Each frame's header. Names every one that is missing, damaged or unlike the rest."""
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
                    "(`encoding` overrides)"
                )
    if problems:
        raise RtilabError(some(problems, separator="; "))
    return [infos[frame] for frame in frames]
