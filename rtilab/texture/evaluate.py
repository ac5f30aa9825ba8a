"""Error against tilt, on lights and regions that training never saw.

Each capture is cut into a left and a right half before any filtering; each half trains for the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.files import PathLike, write_csv, write_json
from rtilab.core.outputs import check_folder, filling
from rtilab.core.progress import reporting, track
from rtilab.core.version import VERSION
from rtilab.learning.scores import Confusion
from rtilab.stack.lights import angles, spread_order
from rtilab.texture.classifier import Classifier
from rtilab.texture.discriminant import Discriminant, Gaussian
from rtilab.texture.gabor import texture_features
from rtilab.texture.model import Header, TextureModel
from rtilab.texture.options import PAPER_SLANT, EvaluateOptions
from rtilab.texture.samples import Sample, Samples, halves, open_samples
from rtilab.texture.surface import Surface, slants_of

RECOVERY_TILTS = (0, 90, 180)
TEST_TILTS = (45, 135, 200, 235, 270, 305, 335)
KIND = "texture evaluate"
ARMS = ("naive", "simulated", "estimated_tilt", "best_case")


@dataclass(frozen=True, eq=False)
class TiltScore:
    """The test frames near one tilt."""

    tilt: float
    slant: float
    confusions: dict[str, Confusion]
    tilt_errors: list[float]
    prediction_db: float

    def row(self) -> dict[str, float]:
        errors = {arm: round(1 - confusion.accuracy, 4) for arm, confusion in self.confusions.items()}
        return {"tilt": self.tilt, "slant": self.slant, **errors, "prediction_db": self.prediction_db}


@dataclass(frozen=True, eq=False)
class TextureEvaluation:
    samples: Samples
    options: EvaluateOptions
    frames: list[dict[str, list[str]]]
    """For each capture, the names of its recovery and test frames."""
    tilts: list[TiltScore]

    def confusion(self, arm: str = "simulated") -> Confusion:
        return reduce(add, (each.confusions[arm] for each in self.tilts))

    @property
    def errors(self) -> dict[str, float]:
        """Each classifier's share of wrong cells."""
        return {arm: 1 - self.confusion(arm).accuracy for arm in ARMS}

    @property
    def accuracy(self) -> float:
        return self.confusion().accuracy

    def summary(self) -> dict[str, object]:
        return {
            "format": 1,
            "rtilab": VERSION,
            "options": self.options.model_dump(mode="json"),
            "shrink": self.samples.factor,
            "accuracy": self.accuracy,
            "errors": self.errors,
            "median_tilt_error": float(np.median([each.tilt_errors for each in self.tilts]).round(1)),
            "tilts": [each.row() for each in self.tilts],
            "confusion": self.confusion().summary(),
            "captures": [a | b for a, b in zip(self.samples.provenance(), self.frames, strict=True)],
            "notes": self.samples.notes,
        }

    def save(self, folder: PathLike) -> None:
        from rtilab.learning.plots import plot_confusion, plot_lines

        rows = [each.row() for each in self.tilts]
        lines = {
            arm.replace("_", " "): ([row["tilt"] for row in rows], [100 * row[arm] for row in rows])
            for arm in ARMS
        }
        with filling(folder, KIND) as scratch:
            plot_lines(scratch / "error-by-tilt.png", lines, "Tilt of the light (°)", "Error (%)")
            plot_confusion(scratch / "confusion.png", self.confusion())
            write_csv(scratch / "error-by-tilt.csv", rows)
            write_json(scratch / "summary.json", self.summary())


@dataclass(frozen=True, eq=False)
class _Half:
    surface: Surface
    at_zero: Array
    tests: list[Array]
    """The features of each test frame."""
    prediction_db: list[float]


def _split_lights(sample: Sample, options: EvaluateOptions) -> tuple[list[int], list[int]]:
    """The recovery frames, and a test frame for each of TEST_TILTS."""
    recovery: list[int] = []
    for tilt in RECOVERY_TILTS:
        recovery.append(sample.nearest(tilt, PAPER_SLANT, besides=recovery))
    tests = [sample.nearest(tilt, options.slant, besides=recovery) for tilt in TEST_TILTS]
    spare = [index for index in spread_order(sample.stack.lights.directions) if index not in recovery + tests]
    return [*recovery, *spare][: options.lights], tests


def _decibels(real: Array, predicted: Array) -> float:
    real, predicted = (image / max(image.mean(), 1e-12) for image in (real, predicted))
    return float(10 * np.log10((real.var() + 1e-12) / ((real - predicted).var() + 1e-12)))


def _prepare(sample: Sample, recovery: list[int], tests: list[int], window: int, factor: int) -> list[_Half]:
    frames = sample.read(recovery + tests, window, factor)
    prepared = []
    for half in halves(frames.shape[2]):
        known, unseen = np.split(frames[..., half], [len(recovery)])
        surface = sample.surface(known, recovery)
        predicted = map(surface.render, sample.stack.lights.directions[tests])
        scores = list(map(_decibels, unseen, predicted))
        prepared.append(
            _Half(surface, texture_features(known[0]), list(map(texture_features, unseen)), scores)
        )
    return prepared


class _Trial:
    """Trains on one half of every capture and tests on the other."""

    def __init__(
        self, header: Header, labels: list[int], train: Sequence[_Half], test: Sequence[_Half]
    ) -> None:
        self.model = TextureModel(header, [half.surface for half in train], labels)
        self.informed, self.uninformed = Classifier(self.model, rotation=0), Classifier(self.model)
        self.train, self.test = train, test
        self.naive = self._on_photographs([half.at_zero for half in train])

    def _on_photographs(self, features: Sequence[Array]) -> Discriminant:
        gaussians = [
            Gaussian.of(label, [each]) for label, each in zip(self.model.labels, features, strict=True)
        ]
        return Discriminant(gaussians, self.model.header.options.discriminant)

    def run(self, test: int, lights: Array) -> list[tuple[dict[str, Confusion], float]]:
        """For each capture: every arm's confusion, and how far off the estimate of the tilt is."""
        best_case = self._on_photographs([half.tests[test] for half in self.train])
        outcomes = []
        for label, half, light in zip(self.model.labels, self.test, lights, strict=True):
            features, tilt, slant = half.tests[test], float(angles(light)[0]), float(slants_of(light))
            estimate = self.uninformed.find_light(features, None, None)
            # As in use: every class is rendered under the light of the one photograph.
            simulated = self.informed.under(round(tilt), round(slant)), self.uninformed.under(*estimate)
            predictions = (rule.predict(features) for rule in (self.naive, *simulated, best_case))
            confusions = [Confusion.of(self.model.classes, label, each) for each in predictions]
            outcomes.append(
                (dict(zip(ARMS, confusions, strict=True)), abs((estimate[0] - tilt + 90) % 180 - 90))
            )
        return outcomes


def _score(trials: Sequence[_Trial], test: int, lights: Array) -> TiltScore:
    with reporting(None):
        outcomes = [outcome for trial in trials for outcome in trial.run(test, lights)]
    return TiltScore(
        tilt=float(angles(lights.mean(axis=0))[0].round(1)),
        slant=float(slants_of(lights).mean().round(1)),
        confusions={arm: reduce(add, (confusions[arm] for confusions, _ in outcomes)) for arm in ARMS},
        tilt_errors=[error for _, error in outcomes],
        prediction_db=float(
            np.mean([half.prediction_db[test] for trial in trials for half in trial.test]).round(2)
        ),
    )


def evaluate_texture(folder: PathLike, out: PathLike | None = None, **choices: Any) -> TextureEvaluation:
    """Score the naive, simulated and best-case classifiers under lights that they did not learn from.

    Parameters
    ----------
    folder : path
        A subfolder for each class, which is a stack or holds several.
    out : path, optional
        The folder to write.
    lights : int, default 3
        The most frames that each surface is recovered from.
    slant : float, default 50
        The test frames are those nearest this angle from the camera's axis, in degrees.
    **choices
        Those of `train_texture`.

    Returns
    -------
    TextureEvaluation
        `errors` has each classifier's share of wrong cells, from 0 to 1.
    """
    options = validated(EvaluateOptions, choices)
    if out is not None:
        check_folder(out, KIND, ["error-by-tilt.png", "confusion.png", "error-by-tilt.csv", "summary.json"])
    samples = open_samples(folder, options, least_lights=len(RECOVERY_TILTS) + 1)
    prepared, frames, test_lights = [], [], []
    for sample in track(samples.each, "Recovering surfaces", len(samples.each)):
        recovery, tests = _split_lights(sample, options)
        prepared.append(_prepare(sample, recovery, tests, options.window, samples.factor))
        names = [frame.name for frame in sample.stack.frames]
        frames.append(
            {"recovery_frames": [names[i] for i in recovery], "test_frames": [names[i] for i in tests]}
        )
        test_lights.append(sample.stack.lights.directions[tests])
    header = Header(classes=samples.classes, shrink=samples.factor, options=options)
    labels = [sample.label for sample in samples.each]
    left, right = zip(*prepared, strict=True)
    trials = _Trial(header, labels, left, right), _Trial(header, labels, right, left)
    by_tilt = np.stack(test_lights, axis=1)
    # With few lights, several tilts fall on the same frames.
    distinct = np.unique(by_tilt, axis=0, return_index=True)[1].tolist()
    scores = [_score(trials, test, by_tilt[test]) for test in track(distinct, "Testing", len(distinct))]
    result = TextureEvaluation(samples, options, frames, sorted(scores, key=lambda each: each.tilt))
    if out is not None:
        result.save(out)
    return result
