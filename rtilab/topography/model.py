"""Train a classifier of finishes, store it, and use it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.documents import Document, one_of, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, check_output_folder, filling, write_csv, write_json
from rtilab.core.threads import serial_blas, thread_map
from rtilab.core.version import VERSION
from rtilab.learning.datasets import MAX_CLASSES, holds_stack
from rtilab.learning.model_file import check_model_path, read_model, write_model
from rtilab.topography.feature_sets import DEFAULT, FEATURE_SETS, WITHOUT_MARKS
from rtilab.topography.features import Features, Recipe, describe
from rtilab.topography.height_map import HeightMap
from rtilab.topography.pyramid import known_levels
from rtilab.topography.reading import PixelSize, Source, read_height_map
from rtilab.topography.samples import MAX_MAPS, SampleOptions, Samples, find_maps
from rtilab.topography.svm import Machine, choose, duels, winners

KIND = "topography"
SetName = Annotated[str, one_of(*FEATURE_SETS)]


class TrainingOptions(SampleOptions):
    features: SetName = DEFAULT


class ModelHeader(Document):
    classes: Annotated[tuple[str, ...], Field(min_length=2, max_length=MAX_CLASSES)]
    trained_on: str
    options: TrainingOptions
    recipe: Recipe
    feature_set: SetName
    view: str
    machine: Machine


@dataclass(frozen=True)
class TopographyModel:
    """Keeps the training maps' features: the machine is fitted on use, to the scales that a map has."""

    header: ModelHeader
    labels: Array
    features: Features

    def save(self, path: PathLike) -> None:
        arrays = {name: np.nan_to_num(values) for name, values in self.features.items()}
        arrays |= {f"{name}-known": np.isfinite(values) for name, values in self.features.items()}
        write_model(path, KIND, self.header, arrays | {"labels": self.labels})

    @classmethod
    def load(cls, path: PathLike) -> "TopographyModel":
        file = read_model(path, KIND, ModelHeader)
        count = len(file.header.classes)
        labels = file.indices("labels", (None,), count)
        if len(np.unique(labels)) < count or len(labels) > MAX_MAPS:
            raise file.damaged("the samples do not fit the classes")
        features = {}
        for name, shape in file.header.recipe.shapes(FEATURE_SETS[file.header.feature_set].needs).items():
            known = file.array(f"{name}-known", (len(labels), *shape), "b")
            features[name] = np.where(known, file.array(name, known.shape), np.nan)
        return cls(file.header, labels.astype(np.intp), features)

    def summary(self) -> dict[str, Any]:
        return self.header.model_dump(mode="json") | {"format": 1, "rtilab": VERSION}

    def describe(self, surface: HeightMap) -> Features:
        found = describe(surface, self.header.recipe, self.features.keys())
        if "pyramid" in found:
            used = known_levels(self.features["pyramid"])
            if 2 * np.sum(known_levels(found["pyramid"]) & used) < used.sum():
                raise RtilabError(
                    f"too small or sparse to show half the scales that the model uses; {surface}"
                )
        return found

    def judge(self, described: list[Features]) -> Array:
        """Maps × class × rival class. Each map's result is the same whatever others come with it."""
        count = len(self.header.classes)
        results = np.empty((len(described), count, count))
        gaps = [b"".join(np.isnan(values).tobytes() for values in each.values()) for each in described]
        with serial_blas:
            for gap in set(gaps):
                alike = np.flatnonzero([each == gap for each in gaps])
                for batch in np.array_split(alike, 1 + len(alike) // 500):
                    results[batch] = self._judge_alike([described[index] for index in batch])
        return results

    def _judge_alike(self, described: list[Features]) -> Array:
        header = self.header
        joined = {
            name: np.concatenate([values, [each[name] for each in described]])
            for name, values in self.features.items()
        }
        views = {view.name: view for view in FEATURE_SETS[header.feature_set].views(joined, header.recipe)}
        if header.view not in views:
            raise RtilabError(f"the model is damaged: it has no view '{header.view}'")
        train, test = np.split(np.arange(len(self.labels) + len(described)), [len(self.labels)])
        return duels(views[header.view], [header.machine], self.labels, train, test).squeeze(0)


def train_topography(folder: PathLike, out: PathLike | None = None, **choices: Any) -> TopographyModel:
    """Learn the classes of a folder with a subfolder of height maps for each, and save to `out` if given.

    `choices`: features, pixel_size, height_scale, form, scales, shortest, longest, bits, seed.
    """
    options = validated(TrainingOptions, choices)
    if out is not None:
        check_model_path(out)
    chosen = FEATURE_SETS[options.features]
    samples = Samples.read(folder, options, chosen.needs, least=1)
    labels = samples.dataset.labels
    with serial_blas:
        views = chosen.views(samples.features, samples.recipe)
        view, machine = choose(
            views, labels, samples.specimens, np.arange(len(labels)), options.seed, ranked=chosen.ranked
        )
    kept = WITHOUT_MARKS if options.features == DEFAULT and view.added is None else options.features
    header = ModelHeader(
        classes=samples.dataset.classes, trained_on=str(samples), options=options, recipe=samples.recipe,
        feature_set=kept, view=view.name, machine=machine,
    )  # fmt: skip
    model = TopographyModel(
        header, labels, {name: samples.features[name] for name in FEATURE_SETS[kept].needs}
    )
    if out is not None:
        model.save(out)
    return model


@dataclass(frozen=True)
class Classification:
    results: list[dict[str, Any]]
    """For each map: `input`, `class`, `runner_up`, the `margin` between them, and `map` (size and range)."""
    options: dict[str, Any]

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
        return {"results": self.results, "options": self.options, "format": 1, "rtilab": VERSION}


def _expanded(inputs: Source | Iterable[Source]) -> list[Source]:
    sources: list[Source] = []
    for each in [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray | HeightMap) else inputs:
        if isinstance(each, np.ndarray | HeightMap) or not Path(each).is_dir() or holds_stack(Path(each)):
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
    *,
    pixel_size: PixelSize | None = None,
    height_scale: float | str | None = None,
) -> Classification:
    """Name the finish of each height map, or of each map in a folder. `out` is a folder for the results."""
    trained = model if isinstance(model, TopographyModel) else TopographyModel.load(model)
    if out is not None:
        check_output_folder(out)

    def measure(source: Source) -> tuple[dict[str, Any], Features]:
        surface = read_height_map(source, pixel_size=pixel_size, height_scale=height_scale)
        return surface.summary(), trained.describe(surface)

    measured = thread_map(measure, _expanded(inputs), "Measuring")
    results, names = [], trained.header.classes
    for (facts, _), outcome in zip(measured, trained.judge([each for _, each in measured]), strict=True):
        best = int(winners(outcome))
        rival = int(np.argmin(np.where(np.arange(len(names)) == best, np.inf, outcome[best])))
        verdict = {
            "class": names[best],
            "runner_up": names[rival],
            "margin": round(float(outcome[best, rival]), 4),
        }
        results.append({"input": facts["file"], **verdict, "map": facts})
    options = {"pixel_size": pixel_size, "height_scale": height_scale, "model": trained.summary()}
    result = Classification(results, options)
    if out is not None:
        with filling(Path(out)) as folder:
            write_json(folder / "summary.json", result.summary())
            write_csv(folder / "classes.csv", result.rows())
    return result
