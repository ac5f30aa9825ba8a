"""Labelled height maps: a subfolder for each class, and in it a file or a folder for each specimen."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike
from rtilab.core.threads import thread_map
from rtilab.learning.datasets import Dataset, holds_stack, read_dataset, visible_entries
from rtilab.shape.heights import HeightMap
from rtilab.topography.features import MAX_SCALES, Bits, Features, Recipe, describe, prepared, too_sparse
from rtilab.topography.filters import check_cutoff
from rtilab.topography.form import Form
from rtilab.topography.formats import is_height_file
from rtilab.topography.pyramid import LEAST_PLACES, count_places, known_levels
from rtilab.topography.reading import Overrides, Positive, read_height_map

MAX_MAPS = 3000
_WIDEST_PIXEL_RATIO = 20
_KEPT_BYTES = 400 << 20


class SampleOptions(Overrides):
    form: Form = "3"
    scales: Annotated[int, Field(ge=1, le=MAX_SCALES)] = 6
    shortest: Positive | None = None
    longest: Positive | None = None
    bits: Bits = 8
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


def find_maps(folder: Path, depth: int = 1) -> list[Path]:
    """Height files and stacks in a folder and in its subfolders."""
    found = []
    for path in visible_entries(folder):
        if path.is_dir() and not holds_stack(path):
            found += find_maps(path, depth - 1) if depth else []
        elif path.is_dir() or is_height_file(path):
            found.append(path)
    return found


def notes_by_map(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, after the maps that it is about."""
    return [
        f"{some([name for name, own in notes.items() if note in own], 3)}: {note}"
        for note in dict.fromkeys(note for own in notes.values() for note in own)
    ]


def _specimen(path: Path, root: Path) -> str:
    """Maps in one subfolder of a class, or with one name and several suffixes, show one specimen."""
    kind, entry, *below = path.relative_to(root).parts
    return f"{kind}/{entry if below or path.is_dir() else path.stem}"


def _common_pixel(maps: Sequence[dict[str, Any]], options: SampleOptions) -> float | None:
    """The coarsest, so that no map has detail that another lacks."""
    unknown = [each["file"] for each in maps if not each["pixel_size_um"]]
    if unknown and (len(unknown) < len(maps) or options.shortest or options.longest):
        raise RtilabError(f"no pixel size in {some(unknown, 3)}; give `pixel_size` in µm")
    if unknown:
        return None
    (finest, one), *_, (coarsest, other) = sorted((max(each["pixel_size_um"]), each["file"]) for each in maps)
    if coarsest > _WIDEST_PIXEL_RATIO * finest:
        raise RtilabError(
            f"pixels are {finest:.4g} µm in {one} but {coarsest:.4g} µm in {other}, too unlike to compare; "
            "leave one out, or give `pixel_size` if a file is wrong"
        )
    return float(coarsest)


def _extent(surface: HeightMap, pixel: float | None, form: str) -> list[int]:
    """Rows, columns, and the places at each level of the pyramid."""
    heights = prepared(surface, pixel, form)
    if max(places := count_places(heights)) < LEAST_PLACES:
        raise too_sparse(surface)
    return [*heights.shape, *places]


def _recipe(pixel: float | None, extents: Array, labels: Array, options: SampleOptions) -> Recipe:
    sides, places = extents[:, :2], extents[:, 2:]
    for name in ("shortest", "longest"):
        check_cutoff(name, getattr(options, name), sides.max(0), (pixel or 1,) * 2)
    shortest = options.shortest or 4 * (pixel or 1)
    longest = options.longest or max(sides.min() * (pixel or 1) / 6, 2 * shortest)
    if shortest > longest:
        raise RtilabError(f"the shortest cut-off, {shortest:.4g} µm, exceeds the longest, {longest:.4g} µm")
    # No class may be known by its larger area: each is cut down to the class with the least.
    least = np.min([np.median(places[labels == label], axis=0) for label in np.unique(labels)], axis=0)
    return Recipe(
        pixel_size=pixel,
        shape=(int(np.median(sides.min(1))), int(np.median(sides.max(1)))),
        form=options.form,
        cutoffs=tuple(np.geomspace(shortest, longest, options.scales)),
        bits=options.bits,
        places=tuple(map(int, least)),
    )


def _described(
    read: Callable[[int], HeightMap],
    labels: Array,
    pixel: float | None,
    options: SampleOptions,
    wanted: Collection[str],
) -> tuple[Recipe, Features]:
    indices = range(len(labels))
    extents = thread_map(lambda index: _extent(read(index), pixel, options.form), indices, "Comparing areas")
    recipe = _recipe(pixel, np.array(extents), labels, options)
    described = thread_map(lambda index: describe(read(index), recipe, wanted), indices, "Measuring")
    features = {name: np.array([each[name] for each in described]) for name in wanted}
    if "pyramid" in wanted and not known_levels(features["pyramid"]).any():
        raise RtilabError("the maps have no scale in common; leave out the smallest or sparsest")
    return recipe, features


def _half(surface: HeightMap, side: int) -> HeightMap:
    """The first or second half of the measured area, cut across its longer side unless it is about square."""
    rows, columns = (np.flatnonzero(~np.isnan(surface.heights).all(axis)) for axis in (1, 0))
    axis, span = (0, rows) if len(rows) > 1.5 * len(columns) else (1, columns)
    return replace(surface, heights=np.split(surface.heights, [(span[0] + span[-1] + 1) // 2], axis)[side])


@dataclass(frozen=True)
class Samples:
    dataset: Dataset
    specimens: Array
    maps: list[dict[str, Any]]
    """Each map's size and height range."""
    recipe: Recipe
    features: Features
    notes: list[str]
    surface: Callable[[int], HeightMap]

    @classmethod
    def read(cls, folder: PathLike, options: SampleOptions, wanted: Collection[str], least: int) -> "Samples":
        """Each class needs `least` specimens."""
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

        kept: dict[int, HeightMap] = {}

        def read(index: int) -> HeightMap:
            """Large sets are read again for each pass, so that few are in memory at once."""
            surface = kept.get(index) or read_height_map(dataset.paths[index], **options.overrides())
            notes[surface.name] = surface.notes
            if surface.heights.nbytes * len(dataset.paths) < _KEPT_BYTES:
                kept[index] = surface
            return surface

        notes: dict[str, Sequence[str]] = dict.fromkeys(map(str, dataset.paths), ())
        maps = thread_map(lambda index: read(index).extent(), range(len(dataset.paths)), "Reading")
        recipe, features = _described(read, dataset.labels, _common_pixel(maps, options), options, wanted)
        return cls(dataset, specimens, maps, recipe, features, notes_by_map(notes), read)

    def halved(self, options: SampleOptions, wanted: Collection[str]) -> "Samples":
        """The first half of every map, followed by the second half of every map."""
        count, labels = len(self.maps), np.tile(self.dataset.labels, 2)

        def read(index: int) -> HeightMap:
            return _half(self.surface(index % count), index // count)

        recipe, features = _described(read, labels, self.recipe.pixel_size, options, wanted)
        dataset = Dataset(self.dataset.classes, self.dataset.paths * 2, labels)
        return Samples(dataset, np.tile(self.specimens, 2), self.maps * 2, recipe, features, self.notes, read)

    def __str__(self) -> str:
        def span(values: list[float]) -> str:
            return " to ".join(dict.fromkeys(f"{value:.4g}" for value in (min(values), max(values))))

        steps = [step for each in self.maps for step in each["pixel_size_um"] or ()]
        columns, rows, heights = (
            [each[key] for each in self.maps] for key in ("columns", "rows", "height_range_um")
        )
        specimens, classes = self.specimens.max() + 1, len(self.dataset.classes)
        return (
            f"{len(self.maps)} maps of {specimens} specimens in {classes} classes: "
            f"{span(columns)} × {span(rows)} pixels of {f'{span(steps)} µm' if steps else 'unknown size'}, "
            f"height range {span(heights)} µm"
        )
