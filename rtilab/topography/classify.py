"""Name the class of height maps: their finish, or the tool that marked them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from rtilab.core.analysis import Analysis, Flag, Result
from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, write_csv, write_json
from rtilab.core.outputs import check_folder, filling
from rtilab.core.threads import thread_map
from rtilab.core.version import VERSION
from rtilab.learning.datasets import UNKNOWN, holds_stack
from rtilab.shape.heights import HeightMap
from rtilab.stack.stack import Stack
from rtilab.topography.features import Features
from rtilab.topography.form import remove_form
from rtilab.topography.model import TopographyModel
from rtilab.topography.reading import Overrides, Source, read_height_map
from rtilab.topography.samples import find_maps, notes_by_map
from rtilab.topography.svm import voted_classes

KIND = "topo classify"


class ClassifyOptions(Overrides):
    model: Annotated[Path, Flag("FILE", "A file written by 'train'.")]


@dataclass(frozen=True)
class Classification(Result):
    results: list[dict[str, Any]]
    """For each map: `input`, `class`, `runner_up`, the `margin` between them, and `map` (size and range).

    The class is "unknown" if the model matches marks and finds none.
    """
    options: dict[str, Any]
    notes: list[str]
    first: HeightMap
    inputs: list[Path]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {key: value for key, value in each.items() if key != "map"}
            | {
                "pixel_um": max(each["map"]["pixel_size_um"] or [None]),
                "range_um": each["map"]["height_range_um"],
            }
            for each in self.results
        ]

    def summary(self) -> dict[str, Any]:
        record = {"options": self.options, "format": 1, "rtilab": VERSION}
        return {"results": self.results, "notes": self.notes, **record}

    def figures(self) -> dict[str, Any]:
        return {key: value for key, value in self.rows()[0].items() if key != "input"}

    def picture(self) -> Array:
        """Of the first map."""
        return HeightMap(remove_form(self.first.heights, "plane")).picture()

    def save(self, out: PathLike) -> None:
        with filling(out, KIND, self.inputs) as folder:
            write_json(folder / "summary.json", self.summary())
            write_csv(folder / "classes.csv", self.rows())


def _expanded(inputs: Source | Iterable[Source]) -> list[Source]:
    sources: list[Source] = []
    for each in (
        [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray | HeightMap | Stack) else inputs
    ):
        if (
            isinstance(each, np.ndarray | HeightMap | Stack)
            or not Path(each).is_dir()
            or holds_stack(Path(each))
        ):
            sources.append(each)
        elif found := find_maps(Path(each), depth=2):
            sources += found
        else:
            raise RtilabError(f"{each} holds no height maps")
    return sources


def classify_topography(
    inputs: Source | Iterable[Source],
    model: PathLike | TopographyModel,
    out: PathLike | None = None,
    **options: Any,
) -> Classification:
    """Name the class of each height map.

    Parameters
    ----------
    inputs : path, (H, W) array, HeightMap or Stack, or several
        The maps, or folders of them.
    model : path or TopographyModel
        From `train_topography`.
    out : path, optional
        The folder to write.
    pixel_size, height_scale, unit, channel
        As for `read_height_map`.

    Returns
    -------
    Classification
        `results` has each map's "class", "runner_up" and "margin".
    """
    given = dict(validated(Overrides, options))
    trained = model if isinstance(model, TopographyModel) else TopographyModel.load(model)
    if not (sources := _expanded(inputs)):
        raise RtilabError("give at least one height map")
    files = [Path(each) for each in (model, *sources) if isinstance(each, str | os.PathLike)]
    if out is not None:
        check_folder(out, KIND, ["summary.json", "classes.csv"], files)
    first = read_height_map(sources[0], **given)

    def measure(index: int) -> tuple[dict[str, Any], tuple[str, ...], Features]:
        surface = read_height_map(sources[index], **given) if index else first
        return surface.extent(), surface.notes, trained.describe(surface)

    measured = thread_map(measure, range(len(sources)), "Measuring")
    results, names = [], trained.header.classes
    found, outcomes = trained.judge([each[2] for each in measured])
    for (facts, *_), answer, outcome in zip(measured, found, outcomes, strict=True):
        best = int(voted_classes(outcome))
        rival = int(np.argmin(np.where(np.arange(len(names)) == best, np.inf, outcome[best])))
        verdict = {"class": UNKNOWN, "runner_up": names[best], "margin": 0.0}
        if answer >= 0:
            margin = round(float(outcome[best, rival]), 4)
            verdict = {"class": names[best], "runner_up": names[rival], "margin": margin}
        results.append({"input": facts["file"], **verdict, "map": facts})
    notes = trained.notes + notes_by_map({facts["file"]: own for facts, own, _ in measured})
    result = Classification(results, given | {"model": trained.summary()}, notes, first, files)
    if out is not None:
        result.save(out)
    return result


CLASSIFY = Analysis(
    ClassifyOptions,
    classify_topography,
    ("class", "runner_up", "margin"),
    "height maps",
    takes_several=True,
    must_write=False,
    check=lambda options: TopographyModel.load(options.model),
)
