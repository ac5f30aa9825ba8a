"""Training folders: a capture, or several, for each class; and the part of each that is learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.threads import thread_map
from rtilab.learning.datasets import holds_stack, read_dataset, visible_entries
from rtilab.stack.opening import open_stack
from rtilab.stack.pixels import shrink
from rtilab.stack.region import Region, region_in_frame
from rtilab.stack.stack import Stack
from rtilab.texture.discriminant import Discriminant, Gaussian
from rtilab.texture.gabor import is_blank, texture_features
from rtilab.texture.options import LEAST_SIDE, PAPER_SLANT, TrainOptions
from rtilab.texture.surface import Surface, light_from, recover

MAX_SAMPLES = 255
_SHRINKS = (1, 2, 4, 8)
_LEAST_SHRUNK_SIDE = 256
_WORTH_SHRINKING = 0.02
_WORST_CONDITION = 50


def middle(length: int, most: int) -> slice:
    start = max(length - most, 0) // 2
    return slice(start, start + min(length, most))


def halves(width: int) -> tuple[slice, slice]:
    return slice(0, width // 2), slice(width // 2, width)


@dataclass(frozen=True, eq=False)
class Sample:
    label: int
    stack: Stack
    region: Region

    def nearest(self, tilt: float, slant: float, besides: Sequence[int] = ()) -> int:
        """The frame whose light is nearest."""
        closeness = self.stack.lights.directions @ light_from(tilt, slant)
        closeness[list(besides)] = -np.inf
        return int(closeness.argmax())

    def middle(self, side: int) -> Region:
        """The middle of the region, at most `side` pixels both ways."""
        x, y, width, height = self.region
        rows, columns = middle(height, side), middle(width, side)
        return Region(x + columns.start, y + rows.start, columns.stop - columns.start, rows.stop - rows.start)

    def read(self, indices: Sequence[int], side: int, factor: int) -> Array:
        """The middle of some frames, shrunk and in linear light."""
        images = self.stack.light(self.middle(side * factor), shrink=factor, frames=indices).values
        for index, image in zip(indices, images, strict=True):
            if image.min() == image.max() or image.mean() <= 0:
                raise RtilabError(
                    f"{self.stack.frames[index]} is blank in the middle, where the sample should be"
                )
        return images

    def surface(self, frames: Array, indices: Sequence[int]) -> Surface:
        directions = self.stack.lights.directions[list(indices)]
        if np.linalg.cond(directions) > _WORST_CONDITION:
            raise RtilabError(f"{self.stack.path}: the lights lie in one plane; light it from three sides")
        return recover(frames, directions)


@dataclass(frozen=True, eq=False)
class Samples:
    classes: tuple[str, ...]
    each: tuple[Sample, ...]
    factor: int
    """How many times smaller the photographs are made before filtering."""

    @property
    def notes(self) -> list[str]:
        return [f"{sample.stack.path}: {note}" for sample in self.each for note in sample.stack.notes]

    def provenance(self) -> list[dict[str, object]]:
        return [{"class": self.classes[sample.label], **sample.stack.provenance()} for sample in self.each]


def _captures_in(folder: Path) -> list[Path]:
    return [folder] if holds_stack(folder) else list(filter(holds_stack, visible_entries(folder)))


def open_samples(folder: PathLike, options: TrainOptions, least_lights: int = 3) -> Samples:
    dataset = read_dataset(folder, _captures_in, "captures (images with a light list)")
    if len(dataset.paths) > MAX_SAMPLES:
        raise RtilabError(f"{folder} holds {len(dataset.paths)} captures; the limit is {MAX_SAMPLES}")
    each = []
    for label, path in zip(dataset.labels.tolist(), dataset.paths, strict=True):
        stack = open_stack(path, encoding=options.encoding).checked()
        region = region_in_frame(options.roi, stack.info.width, stack.info.height)
        if len(stack) < least_lights:
            raise RtilabError(f"{path} has {len(stack)} lights, but at least {least_lights} are needed")
        if min(region[2:]) < (least := LEAST_SIDE * (options.shrink or 1)):
            raise RtilabError(
                f"{path}: {region.width} × {region.height} is too small; {least} a side is the least"
            )
        each.append(Sample(label, stack, region))
    _check_scales([sample.stack for sample in each])
    samples = Samples(dataset.classes, tuple(each), options.shrink or 1)
    return samples if options.shrink else replace(samples, factor=_best_factor(each, options))


def _check_scales(stacks: Sequence[Stack]) -> None:
    known = sorted((stack.scale_mm, str(stack.path)) for stack in stacks if stack.scale_mm)
    if known and known[-1][0] > 1.1 * known[0][0]:
        (fine, first), (coarse, last) = known[0], known[-1]
        raise RtilabError(
            f"{first} has {fine:.3g} mm per pixel and {last} has {coarse:.3g}; "
            "photograph every sample at one magnification"
        )


def _best_factor(samples: Sequence[Sample], options: TrainOptions) -> int:
    """The least shrinking at which, in one frame, the left of each sample predicts its right about best."""
    smallest = min(min(sample.region[2:]) for sample in samples)
    factors = [factor for factor in _SHRINKS if smallest >= factor * _LEAST_SHRUNK_SIDE]
    if len(factors) < 2:
        return 1

    def describe(sample: Sample) -> list[list[Array]]:
        widest = sample.middle(options.window * factors[-1])
        [frame] = sample.stack.light(widest, frames=[sample.nearest(0, PAPER_SLANT)]).values
        windows = (
            shrink(frame[*(middle(side, options.window * factor) for side in frame.shape)], factor)
            for factor in factors
        )
        return [[texture_features(image[:, half]) for half in halves(image.shape[1])] for image in windows]

    errors = []
    for described in zip(*thread_map(describe, samples, "Choosing the scale"), strict=True):
        pairs = [
            (sample.label, left, right) for sample, (left, right) in zip(samples, described, strict=True)
        ]
        rule = Discriminant([Gaussian.of(label, [left]) for label, left, _ in pairs], options.discriminant)
        wrong = [((rule.predict(right) != label) | is_blank(right)).mean() for label, _, right in pairs]
        errors.append(np.mean(wrong))
    return factors[int(np.argmax(np.array(errors) <= min(errors) + _WORTH_SHRINKING))]
