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
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, write_csv, write_json
from rtilab.core.outputs import check_folder, filling
from rtilab.core.progress import track
from rtilab.core.threads import serial_blas
from rtilab.core.version import VERSION
from rtilab.learning.datasets import UNKNOWN
from rtilab.learning.scores import Confusion
from rtilab.learning.splits import stratified_folds
from rtilab.topography.feature_sets import DEFAULT, FEATURE_SETS, WITHOUT_MARKS
from rtilab.topography.filters import FILTERS
from rtilab.topography.model import BY_MARKS, SetName
from rtilab.topography.samples import SampleOptions, Samples
from rtilab.topography.svm import MACHINES, answers, choose, held_out, pairwise_decisions

RETRIEVED = 5
_Folds = list[tuple[Array, Array]]
KIND = "topo evaluate"
QUESTIONS = {
    "accuracy": "How often is another specimen named rightly, if it is scanned at the same place as these?",
    "new_place_accuracy": "How often is it named rightly at another place? Trained on one half of the maps, "
    "tested on the other half of other specimens.",
}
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
    """Each map's class, or -1 for unknown."""
    chosen: list[str]
    """What each fold settled on."""
    matches_marks: bool = False


def _cross_validate(name: str, samples: Samples, folds: _Folds, seed: int) -> Outcome:
    feature_set, labels = FEATURE_SETS[name], samples.dataset.labels
    views = feature_set.views(samples.features, samples.recipe)
    predicted, chosen, matches_marks = np.empty_like(labels), [], False
    for train, test in track(folds, f"Testing {name}", len(folds)):
        view, machine = choose(views, labels, samples.specimens, train, seed, ranked=feature_set.ranked)
        predicted[test] = answers(
            view, pairwise_decisions(view, [machine], labels, train, test)[0], labels, train, test
        )
        chosen.append(f"{view.name}; {machine.kernel}, C {machine.c:g}, gamma {machine.gamma:g}")
        matches_marks |= view.similarity is not None
    return Outcome(predicted, chosen, matches_marks)


def _at_a_new_place(samples: Samples, folds: _Folds, options: EvaluationOptions) -> float | None:
    """The first set's accuracy from one half of the maps to the other, both ways; None if they are too small.

    Marks are left out: if specimens lie turned, they would find the same patch in the other half.
    """
    name = WITHOUT_MARKS if options.features[0] == DEFAULT else options.features[0]
    try:
        halves, count = samples.halved(options, FEATURE_SETS[name].needs), len(samples.maps)
    except RtilabError:
        return None
    across = [(train + start, test + count - start) for train, test in folds for start in (0, count)]
    predicted = _cross_validate(name, halves, across, options.seed).predicted
    return float(np.mean(predicted == halves.dataset.labels))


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
    new_place_accuracy: float | None

    def confusion(self, name: str | None = None) -> Confusion:
        """Of one feature set; by default the first. Maps left unknown make a last class."""
        dataset, predicted = self.samples.dataset, self.outcomes[name or self.options.features[0]].predicted
        classes = (*dataset.classes, UNKNOWN) if predicted.min() < 0 else dataset.classes
        return Confusion.of(classes, dataset.labels, predicted % len(classes))

    @property
    def chance(self) -> float:
        return float(np.bincount(self.samples.dataset.labels).max() / len(self.samples.maps))

    @property
    def notes(self) -> list[str]:
        by_marks = [BY_MARKS] if self.outcomes[self.options.features[0]].matches_marks else []
        small = ["half a map is too small or sparse to score at a new place"]
        return self.samples.notes + by_marks + (small if self.new_place_accuracy is None else [])

    def answered(self) -> list[str]:
        """The two scores, each with the question that it answers."""
        scores = {key: getattr(self, key) for key in QUESTIONS}
        lines = [f"{key} {score:.0%}: {QUESTIONS[key]}" for key, score in scores.items() if score is not None]
        return [*lines, f"Guessing would score {self.chance:.0%}."]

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
            "new_place_accuracy": self.new_place_accuracy,
            "questions": QUESTIONS,
            "chance": self.chance,
            "matches_marks": self.outcomes[self.options.features[0]].matches_marks,
            "notes": self.notes,
            "feature_sets": {name: self.confusion(name).accuracy for name in self.outcomes},
            "chosen": {name: outcome.chosen for name, outcome in self.outcomes.items()},
            "retrieval_precision": self.retrieval_precision,
            "scales": self.scales,
            "confusion": self.confusion().summary(),
            "maps": [
                facts | {"class": dataset.classes[truth], "taken_for": (*dataset.classes, UNKNOWN)[guess]}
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
    """Cross-validate the feature sets by specimen, at the same place and at a new one.

    Parameters
    ----------
    folder : path
        A subfolder of height maps for each class. Scans of one specimen share a further subfolder.
    out : path, optional
        The folder to write.
    features : sequence of str, optional
        The feature sets to score; by default all. The first gives `accuracy` and `new_place_accuracy`.
    folds : int, default 5
        There are fewer if no class has that many specimens.
    **choices
        Those of `train_topography`.

    Returns
    -------
    Evaluation
        Scores are from 0 to 1.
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
        elsewhere = _at_a_new_place(samples, folds, options)
        if has_modes:
            scales = _by_scale(samples, folds)
            outcomes["retrieval"], precision = _retrieve(samples, folds)
    result = Evaluation(samples, options, outcomes, scales, precision, elsewhere)
    if out is not None:
        result.save(out)
    return result
