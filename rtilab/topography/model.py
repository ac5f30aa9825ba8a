"""Train a classifier of height maps, and store it."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rtilab.core.arrays import Array
from rtilab.core.documents import Document, one_of, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file
from rtilab.core.threads import serial_blas
from rtilab.core.version import VERSION
from rtilab.learning.datasets import MAX_CLASSES
from rtilab.learning.model_file import read_model, write_model
from rtilab.shape.heights import HeightMap
from rtilab.topography.feature_sets import DEFAULT, FEATURE_SETS, WITHOUT_MARKS
from rtilab.topography.features import Features, Recipe, describe
from rtilab.topography.pyramid import known_levels
from rtilab.topography.samples import MAX_MAPS, SampleOptions, Samples
from rtilab.topography.svm import Machine, answers, choose, pairwise_decisions

KIND, FORMAT = "topography", 2
BY_MARKS = (
    "this model matches marks: it knows the same patch of the same tool on another part, and not a finish. "
    "A map of any other place is unknown to it"
)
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
    reading_notes: tuple[str, ...] = ()
    """About the training files. They are not stored."""

    def save(self, path: PathLike) -> None:
        arrays = {name: np.nan_to_num(values) for name, values in self.features.items()}
        arrays |= {f"{name}-known": np.isfinite(values) for name, values in self.features.items()}
        write_model(path, KIND, self.header, arrays | {"labels": self.labels}, FORMAT)

    @classmethod
    def load(cls, path: PathLike) -> "TopographyModel":
        # Format 1 merely lacks the options `unit` and `channel`.
        file = read_model(path, KIND, ModelHeader, ModelHeader)
        count = len(file.header.classes)
        labels = file.indices("labels", (None,), count)
        if len(np.unique(labels)) < count or len(labels) > MAX_MAPS:
            raise file.damaged("the samples do not fit the classes")
        features = {}
        for name, shape in file.header.recipe.shapes(FEATURE_SETS[file.header.feature_set].needs).items():
            known = file.array(f"{name}-known", (len(labels), *shape), "b")
            features[name] = np.where(known, file.array(name, known.shape), np.nan)
        return cls(file.header, labels.astype(np.intp), features)

    @property
    def matches_marks(self) -> bool:
        return "marks" in self.features

    @property
    def notes(self) -> list[str]:
        return [*self.reading_notes, *[BY_MARKS] * self.matches_marks]

    def summary(self) -> dict[str, Any]:
        record = {"matches_marks": self.matches_marks, "notes": self.notes, "format": 1, "rtilab": VERSION}
        return self.header.model_dump(mode="json") | record

    def describe(self, surface: HeightMap) -> Features:
        found = describe(surface, self.header.recipe, self.features.keys())
        if "pyramid" in found:
            used = known_levels(self.features["pyramid"])
            if 2 * np.sum(known_levels(found["pyramid"]) & used) < used.sum():
                raise RtilabError(
                    f"too small or sparse to show half the scales that the model uses; {surface}"
                )
        return found

    def judge(self, described: list[Features]) -> tuple[Array, Array]:
        """Each map's class, or -1 for unknown; and the decision values, as maps × class × rival class.

        A map's result is the same whatever others come with it.
        """
        count = len(self.header.classes)
        found, results = np.empty(len(described), np.intp), np.empty((len(described), count, count))
        gaps = [b"".join(np.isnan(values).tobytes() for values in each.values()) for each in described]
        with serial_blas:
            for gap in set(gaps):
                alike = np.flatnonzero([each == gap for each in gaps])
                for batch in np.array_split(alike, 1 + len(alike) // 500):
                    found[batch], results[batch] = self._judge_alike([described[index] for index in batch])
        return found, results

    def _judge_alike(self, described: list[Features]) -> tuple[Array, Array]:
        header = self.header
        joined = {
            name: np.concatenate([values, [each[name] for each in described]])
            for name, values in self.features.items()
        }
        views = {view.name: view for view in FEATURE_SETS[header.feature_set].views(joined, header.recipe)}
        if header.view not in views:
            raise RtilabError(f"the model is damaged: it has no view '{header.view}'")
        train, test = np.split(np.arange(len(self.labels) + len(described)), [len(self.labels)])
        results = pairwise_decisions(views[header.view], [header.machine], self.labels, train, test)[0]
        return answers(views[header.view], results, self.labels, train, test), results


def train_topography(folder: PathLike, out: PathLike | None = None, **choices: Any) -> TopographyModel:
    """Learn finishes or tool marks from labelled height maps.

    Parameters
    ----------
    folder : path
        A subfolder of height maps for each class. Scans of one specimen share a further subfolder.
    out : path, optional
        The model file to write.
    features : str, default "default"
        Or "statistics", "modes", "sa", "iso", "multiscale-sa" or "multiscale-iso".
    form : "none", "plane", 2 or 3 (default)
        The degree of the polynomial to remove.
    scales : int, default 6
        How many cut-offs the multiscale sets use.
    shortest, longest : float, optional
        The range of those cut-offs, in µm.
    bits : int, default 8
        The grey depth of the mode histograms, from 8 to 16.
    seed : int, default 0
        Of the random choices.
    pixel_size, height_scale, unit, channel
        As for `read_height_map`.

    Returns
    -------
    TopographyModel
        For `classify_topography`.
    """
    options = validated(TrainingOptions, choices)
    if out is not None:
        check_file(out, "model")
    chosen = FEATURE_SETS[options.features]
    samples = Samples.read(folder, options, chosen.needs, least=1)
    labels = samples.dataset.labels
    with serial_blas:
        views = chosen.views(samples.features, samples.recipe)
        view, machine = choose(
            views, labels, samples.specimens, np.arange(len(labels)), options.seed, ranked=chosen.ranked
        )
    kept = WITHOUT_MARKS if options.features == DEFAULT and view.similarity is None else options.features
    header = ModelHeader(
        classes=samples.dataset.classes, trained_on=str(samples), options=options, recipe=samples.recipe,
        feature_set=kept, view=view.name, machine=machine,
    )  # fmt: skip
    features = {name: samples.features[name] for name in FEATURE_SETS[kept].needs}
    model = TopographyModel(header, labels, features, tuple(samples.notes))
    if out is not None:
        model.save(out)
    return model
