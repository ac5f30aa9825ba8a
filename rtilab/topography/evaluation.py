"""How well each feature set tells the classes apart, on specimens left out of every choice."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field
from sklearn.feature_selection import f_classif

from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.files import PathLike, write_csv, write_json
from rtilab.core.outputs import check_folder, filling
from rtilab.core.progress import track
from rtilab.core.threads import serial_blas
from rtilab.core.version import VERSION
from rtilab.learning.scores import Confusion
from rtilab.learning.splits import stratified_folds
from rtilab.topography.feature_sets import FEATURE_SETS
from rtilab.topography.filters import FILTERS
from rtilab.topography.model import SetName
from rtilab.topography.samples import SampleOptions, Samples
from rtilab.topography.svm import MACHINES, choose, duels, held_out, winners

RETRIEVED = 5
_Folds = list[tuple[Array, Array]]
KIND = "topo evaluate"
_SCALE_FILES = ("scales.csv", "accuracy-by-scale.png", "compression-by-scale.png")


class EvaluationOptions(SampleOptions):
    features: Annotated[
        tuple[SetName, ...],
        BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
        Field(min_length=1),
    ] = tuple(FEATURE_SETS)
    folds: Annotated[int, Field(ge=2, le=100)] = 5


@dataclass(frozen=True)
class Outcome:
    predicted: Array
    chosen: list[str]
    """What each fold settled on."""


def _cross_validate(name: str, samples: Samples, folds: _Folds, seed: int) -> Outcome:
    feature_set, labels = FEATURE_SETS[name], samples.dataset.labels
    views, outcome = feature_set.views(samples.features, samples.recipe), Outcome(np.empty_like(labels), [])
    for train, test in track(folds, f"Testing {name}", len(folds)):
        view, machine = choose(views, labels, samples.specimens, train, seed, ranked=feature_set.ranked)
        outcome.predicted[test] = winners(duels(view, [machine], labels, train, test))[0]
        outcome.chosen.append(f"{view.name}; {machine.kernel}, C {machine.c:g}, gamma {machine.gamma:g}")
    return outcome


def _retrieve(samples: Samples, folds: _Folds) -> tuple[Outcome, float]:
    """The class of the training map whose histograms intersect most; and the precision of the top few."""
    histograms, labels = samples.features["modes"], samples.dataset.labels
    predicted, precisions = np.empty_like(labels), []
    for train, test in folds:
        for query in test:
            overlap = np.minimum(histograms[train], histograms[query]).sum((1, 2))
            nearest = labels[train[np.argsort(-overlap, kind="stable")[:RETRIEVED]]]
            predicted[query] = nearest[0]
            precisions.append(np.mean(nearest == labels[query]))
    return Outcome(predicted, ["all filters and scales"]), float(np.mean(precisions))


def _by_scale(samples: Samples, folds: _Folds) -> list[dict[str, Any]]:
    labels, views = samples.dataset.labels, FEATURE_SETS["modes"].views(samples.features, samples.recipe)
    sizes = samples.features["compressed"]
    varied, ratios = np.ptp(sizes, axis=0) > 0, np.full(len(views), np.nan)
    if varied.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios[varied] = f_classif(sizes[:, varied], labels)[0]
    return [
        {
            "filter": name,
            "cutoff": cutoff,
            "accuracy": float(held_out(view, MACHINES[:1], labels, folds)[0]),
            "compressed_size_f": float(ratio) if np.isfinite(ratio) else None,
        }
        for (name, cutoff), view, ratio in zip(samples.recipe.filterings, views, ratios, strict=True)
    ]


@dataclass(frozen=True)
class Evaluation:
    samples: Samples
    options: EvaluationOptions
    outcomes: dict[str, Outcome]
    scales: list[dict[str, Any]]
    retrieval_precision: float | None

    def confusion(self, name: str | None = None) -> Confusion:
        """Of one feature set; by default the first."""
        dataset = self.samples.dataset
        return Confusion.of(
            dataset.classes, dataset.labels, self.outcomes[name or self.options.features[0]].predicted
        )

    @property
    def accuracy(self) -> float:
        return self.confusion().accuracy

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "features": name,
                "accuracy": self.confusion(name).accuracy,
                "most_chosen": Counter(outcome.chosen).most_common(1)[0][0],
            }
            for name, outcome in self.outcomes.items()
        ]

    def summary(self) -> dict[str, Any]:
        dataset, predicted = self.samples.dataset, self.outcomes[self.options.features[0]].predicted
        return {
            "accuracy": self.accuracy,
            "chance": float(np.bincount(dataset.labels).max() / len(dataset.labels)),
            "feature_sets": {name: self.confusion(name).accuracy for name in self.outcomes},
            "chosen": {name: outcome.chosen for name, outcome in self.outcomes.items()},
            "retrieval_precision": self.retrieval_precision,
            "scales": self.scales,
            "confusion": self.confusion().summary(),
            "maps": [
                facts | {"class": dataset.classes[truth], "taken_for": dataset.classes[guess]}
                for facts, truth, guess in zip(self.samples.maps, dataset.labels, predicted, strict=True)
            ],
            "recipe": self.samples.recipe.model_dump(mode="json"),
            "options": self.options.model_dump(mode="json"),
            "format": 1,
            "rtilab": VERSION,
        }

    def save(self, out: PathLike) -> None:
        from rtilab.learning.plots import plot_bars, plot_confusion

        with filling(out, KIND) as folder:
            write_json(folder / "summary.json", self.summary())
            write_csv(folder / "features.csv", self.rows())
            plot_confusion(folder / "confusion.png", self.confusion())
            percents = {row["features"]: 100 * row["accuracy"] for row in self.rows()}
            plot_bars(folder / "features.png", percents, "Cross-validated accuracy (%)")
            if self.scales:
                table, accuracy, compression = (folder / name for name in _SCALE_FILES)
                write_csv(table, self.scales)
                self._plot_scales(accuracy, "accuracy", "Accuracy of the mode histogram")
                self._plot_scales(compression, "compressed_size_f", "F statistic of the LZW-compressed size")

    def _plot_scales(self, path: Path, key: str, label: str) -> None:
        from rtilab.learning.plots import plot_lines

        recipe = self.samples.recipe
        lines = {
            name: (
                recipe.cutoffs,
                np.array([row[key] for row in self.scales if row["filter"] == name], float),
            )
            for name in FILTERS
        }
        plot_lines(path, lines, f"Cut-off ({'µm' if recipe.pixel_size else 'pixels'})", label, log_x=True)


def evaluate_topography(folder: PathLike, out: PathLike | None = None, **choices: Any) -> Evaluation:
    """Cross-validate by specimen on a folder with a subfolder for each class; write into `out` if given.

    `choices`: features (a list; the first gives `accuracy`), folds, and those of `train_topography`.
    """
    options = validated(EvaluationOptions, choices)
    if out is not None:
        names = ["summary.json", "features.csv", "confusion.png", "features.png", *_SCALE_FILES]
        check_folder(out, KIND, names)
    wanted = {need for name in options.features for need in FEATURE_SETS[name].needs}
    has_modes = "modes" in wanted
    samples = Samples.read(folder, options, wanted | {"compressed"} if has_modes else wanted, least=2)
    folds = stratified_folds(samples.dataset.labels, options.folds, options.seed, samples.specimens)
    scales, precision = [], None
    # One thread is quicker on matrices this small, and its sums do not depend on the machine's cores.
    with serial_blas:
        outcomes = {name: _cross_validate(name, samples, folds, options.seed) for name in options.features}
        if has_modes:
            scales = _by_scale(samples, folds)
            outcomes["retrieval"], precision = _retrieve(samples, folds)
    result = Evaluation(samples, options, outcomes, scales, precision)
    if out is not None:
        result.save(out)
    return result
