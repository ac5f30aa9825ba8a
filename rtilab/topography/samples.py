"""Labelled height maps: a subfolder for each class, and in it a file or a folder for each specimen."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike
from rtilab.core.threads import thread_map
from rtilab.learning.datasets import Dataset, read_dataset, visible_entries
from rtilab.topography.features import MAX_SCALES, Bits, Features, Recipe, describe, trimmed
from rtilab.topography.form import Form
from rtilab.topography.formats import INSTRUMENT_SUFFIXES, READERS
from rtilab.topography.height_map import HeightMap
from rtilab.topography.reading import Overrides, Positive, is_capture, read_height_map

MAX_MAPS = 3000
_SUFFIXES = {*READERS, *INSTRUMENT_SUFFIXES}


class SampleOptions(Overrides):
    form: Form = "3"
    scales: Annotated[int, Field(ge=1, le=MAX_SCALES)] = 6
    shortest: Positive | None = None
    longest: Positive | None = None
    bits: Bits = 8
    seed: Annotated[int, Field(ge=0)] = 0


def find_maps(folder: Path, depth: int = 1) -> list[Path]:
    """Height files and captures in a folder and in its subfolders."""
    found = []
    for path in visible_entries(folder):
        if path.is_dir() and not is_capture(path):
            found += find_maps(path, depth - 1) if depth else []
        elif path.is_dir() or path.suffix.lower() in _SUFFIXES:
            found.append(path)
    return found


def _specimen(path: Path, root: Path) -> str:
    """Maps in one subfolder of a class, or with one name and several suffixes, show one specimen."""
    kind, entry, *below = path.relative_to(root).parts
    return f"{kind}/{entry if below or path.is_dir() else path.stem}"


def stacked(described: Sequence[Features]) -> Features:
    return {name: np.array([each[name] for each in described]) for name in described[0]}


def _recipe(maps: Sequence[dict[str, Any]], options: SampleOptions) -> Recipe:
    unknown = [each["file"] for each in maps if not each["pixel_size_um"]]
    if unknown and (len(unknown) < len(maps) or options.shortest or options.longest):
        raise RtilabError(f"no pixel size in {some(unknown, 3)}; give --pixel-size in µm")
    steps = np.array([each["pixel_size_um"] or (1, 1) for each in maps], float)
    pixel, extents = steps.max(), steps * [each["measured_span"] for each in maps]
    shortest = options.shortest or 4 * pixel
    longest = options.longest or max(extents.min() / 6, 2 * shortest)
    if shortest > longest:
        raise RtilabError(f"the shortest cut-off, {shortest:.4g} µm, exceeds the longest, {longest:.4g} µm")
    return Recipe(
        pixel_size=None if unknown else pixel,
        side=max(1, round(np.median(extents.max(1)) / pixel)),
        form=options.form,
        cutoffs=tuple(np.geomspace(shortest, longest, options.scales)),
        bits=options.bits,
    )


def _survey(surface: HeightMap) -> dict[str, Any]:
    return surface.summary() | {"measured_span": trimmed(surface.heights).shape[::-1]}


@dataclass(frozen=True)
class Samples:
    dataset: Dataset
    specimens: Array
    maps: list[dict[str, Any]]
    """Each map's size and height range."""
    recipe: Recipe
    features: Features

    @classmethod
    def read(cls, folder: PathLike, options: SampleOptions, wanted: Collection[str], least: int) -> "Samples":
        """Each class needs `least` specimens. Maps are read twice, so that few are in memory at once."""
        dataset = read_dataset(folder, find_maps, "height maps", least)
        if len(dataset.paths) > MAX_MAPS:
            raise RtilabError(f"{folder} has {len(dataset.paths)} height maps; the limit is {MAX_MAPS}")
        keys = [_specimen(path, Path(folder)) for path in dataset.paths]
        _, first, specimens = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.bincount(dataset.labels[first])
        if short := [name for name, count in zip(dataset.classes, counts, strict=True) if count < least]:
            raise RtilabError(
                f"{folder}: each class needs {least} specimens, but {some(short)} has fewer; "
                "the maps in one subfolder of a class count as one specimen"
            )

        def read(path: Path) -> HeightMap:
            return read_height_map(path, pixel_size=options.pixel_size, height_scale=options.height_scale)

        maps = thread_map(lambda path: _survey(read(path)), dataset.paths, "Reading")
        recipe = _recipe(maps, options)
        described = thread_map(lambda path: describe(read(path), recipe, wanted), dataset.paths, "Measuring")
        return cls(dataset, specimens, maps, recipe, stacked(described))

    def __str__(self) -> str:
        def span(values: list[float]) -> str:
            return " to ".join(dict.fromkeys(f"{value:.4g}" for value in (min(values), max(values))))

        steps = [step for each in self.maps for step in each["pixel_size_um"] or ()]
        columns, rows, heights = (
            [each[key] for each in self.maps] for key in ("columns", "rows", "height_range_um")
        )
        return (
            f"{len(self.maps)} maps of {self.specimens.max() + 1} specimens in {len(self.dataset.classes)} classes: "
            f"{span(columns)} × {span(rows)} pixels of {f'{span(steps)} µm' if steps else 'unknown size'}, "
            f"height range {span(heights)} µm"
        )
