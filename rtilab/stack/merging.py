"""Merge the exposures of one light into one frame that does not clip."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands
from rtilab.stack.ambient import Ambient
from rtilab.stack.encoding import Encoding, gamma_encoding
from rtilab.stack.frame import Frame
from rtilab.stack.images import ImageInfo, read_image
from rtilab.stack.stack import Stack, common_info

# In linear light: where a longer exposure hands over to a shorter one. Above, cameras bend their curves.
FADE_FROM, FADE_TO = 0.6, 0.85
GAMMA = 2.2

Brackets = Mapping[Path, Mapping[Path, float]]
"""For a frame, its other exposures, each with how many times as much light it took in."""


@dataclass(frozen=True, eq=False)
class Merge:
    """The correction that takes each pixel from the longest exposure that holds it."""

    source: ImageInfo
    brackets: Brackets
    name = "exposure brackets"
    needs_colour = True

    @cached_property
    def headroom(self) -> float:
        """The most light that the shortest exposure holds, where the frames' own white is 1."""
        return 1 / min(1, *(ratio for others in self.brackets.values() for ratio in others.values()))

    @cached_property
    def info(self) -> ImageInfo:
        curve, source = gamma_encoding(GAMMA).curve, self.source.encoding
        assert curve is not None
        name = f"{source.name}, merged up to {self.headroom:.3g} × white"
        encoding = Encoding(name, self.headroom * curve, source.primaries)
        return replace(self.source, dtype=np.dtype(np.uint16), encoding=encoding)

    def _stored(self, light: Array) -> Array:
        return np.asarray((light / self.headroom).clip(0, 1) ** (1 / GAMMA) * 65535 + 0.5, np.uint16)

    def merged(self, exposures: Mapping[float, Array]) -> Array:
        table = self.source.encoding.table(self.source.dtype)
        longest, *shorter = sorted(exposures, reverse=True)
        as_merged, bright = self._stored(table / longest), np.searchsorted(table, FADE_FROM)
        result = np.empty(exposures[longest].shape, np.uint16)
        for rows in row_bands(len(result), len(result[0])):
            first, band = np.atleast_3d(exposures[longest][rows]), np.atleast_3d(result[rows])
            band[:] = as_merged.take(first)
            if shorter:
                places = np.nonzero(np.maximum.reduce(list(np.moveaxis(first, 2, 0))) >= bright)
                levels = table.take(first[places])
                light = levels / longest
                for ratio in shorter:
                    fade = ((levels.max(axis=1, keepdims=True) - FADE_FROM) / (FADE_TO - FADE_FROM)).clip(
                        0, 1
                    )
                    levels = table.take(np.atleast_3d(exposures[ratio][rows])[places])
                    light += fade * (levels / ratio - light)
                band[places] = self._stored(light)
        return result

    def apply(self, frame: Frame, path: Path) -> Frame:
        others = {ratio: read_image(other) for other, ratio in self.brackets.get(path, {}).items()}
        return Frame(self.merged(others | {1.0: frame.values}), self.info)


@dataclass(frozen=True, eq=False)
class _MergedAmbient(Ambient):
    merge: Merge

    @cached_property
    def _values(self) -> Array:
        return self.merge.merged({1.0: read_image(self.path)})


def merged(stack: Stack, brackets: Brackets) -> Stack:
    """The stack as 16-bit frames whose light goes past 1, which stays the white of its own files."""
    brackets = {path: others for path, others in brackets.items() if others}
    if not brackets:
        return stack
    files = [other for others in brackets.values() for other in others]
    common_info([stack.frames[0], *files], stack.info.encoding)
    merge = Merge(stack.info, brackets)
    steps = (_MergedAmbient(step.path, merge) if isinstance(step, Ambient) else step for step in stack.steps)
    return replace(
        stack,
        info=merge.info,
        steps=(merge, *steps),
        other_files=(*stack.other_files, *files),
        notes=(
            *stack.notes,
            f"{len(files)} further exposures were merged into {len(brackets)} of the frames",
        ),
    )
