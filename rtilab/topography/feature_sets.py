"""The feature sets on offer, and the views of each among which training chooses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rtilab.core.arrays import Array
from rtilab.topography.features import Features, Recipe
from rtilab.topography.marks import similarity
from rtilab.topography.pyramid import DIRECTED
from rtilab.topography.svm import View

DEFAULT, WITHOUT_MARKS = "default", "statistics"


@dataclass(frozen=True)
class FeatureSet:
    needs: tuple[str, ...]
    views: Callable[[Features, Recipe], list[View]]
    ranked: bool = False


def _flat(values: Array) -> Array:
    return values.reshape(len(values), -1)


def _statistics(features: Features, _: Recipe) -> list[View]:
    """Views that a turned specimen cannot mislead come first."""
    undirected = np.hstack([_flat(features["pyramid"][..., :-DIRECTED]), _flat(features["waviness"])])
    directed = np.hstack([undirected, _flat(features["pyramid"][..., -DIRECTED:])])
    return [
        View("statistics", undirected, "discriminant"),
        View("statistics, decorrelated", undirected, "discriminant", shrinkage=0.05),
        View("statistics, unweighted", undirected),
        View("statistics with lay", directed, "discriminant"),
    ]


def _statistics_and_marks(features: Features, recipe: Recipe) -> list[View]:
    views = _statistics(features, recipe)
    alike = similarity(features["marks"])
    return [*views, View("statistics and marks", views[0].values, "discriminant", similarity=alike)]


def _modes(features: Features, recipe: Recipe) -> list[View]:
    return [
        View(f"{name} {cutoff:.4g}", np.sqrt(features["modes"][:, index]), "together")
        for index, (name, cutoff) in enumerate(recipe.filterings)
    ]


def _whole(name: str) -> FeatureSet:
    return FeatureSet((name,), lambda features, _: [View(name, _flat(features[name]))])


FEATURE_SETS = {
    DEFAULT: FeatureSet(("pyramid", "waviness", "marks"), _statistics_and_marks, ranked=True),
    WITHOUT_MARKS: FeatureSet(("pyramid", "waviness"), _statistics, ranked=True),
    "modes": FeatureSet(("modes",), _modes),
    "sa": FeatureSet(("iso",), lambda features, _: [View("sa", features["iso"][:, :1])]),
    "multiscale-sa": _whole("multiscale-sa"),
    "iso": _whole("iso"),
    "multiscale-iso": _whole("multiscale-iso"),
}
