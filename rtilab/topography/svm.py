"""Support vector machines, and choosing among them without seeing the test samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import sklearn
from pydantic import Field
from sklearn.svm import SVC

from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.learning.splits import stratified_folds
from rtilab.topography.marks import lacks_marks, marked_classes

INNER_FOLDS = 4
# A pattern that two specimens share outweighs any difference in their statistics.
_MARKS_WEIGHT = 2


class Machine(Document):
    """Features arrive with a mean squared length of 1, so the same grid suits any of them."""

    kernel: Literal["linear", "polynomial", "rbf"]
    c: Annotated[float, Field(gt=0, le=1000)]
    gamma: Annotated[float, Field(gt=0, le=100)] = 1

    def gram(self, first: Array, second: Array) -> Array:
        products: Array = first @ second.T
        if self.kernel == "rbf":
            distances = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * products
            return np.exp(-self.gamma * distances)  # type: ignore[no-any-return]
        return products if self.kernel == "linear" else (1 + self.gamma * products) ** 3


MACHINES = [
    Machine(kernel=kernel, c=c, gamma=gamma)
    for kernel, gamma in (("rbf", 0.5), ("rbf", 2), ("linear", 1), ("polynomial", 0.5))
    for c in (10, 1, 100)
]


@dataclass(frozen=True, eq=False)
class View:
    """One way to look at the samples: a row of `values` for each. Columns with a NaN are left out."""

    name: str
    values: Array
    scaling: Literal["together", "standard", "discriminant"] = "standard"
    shrinkage: float = 0.4
    similarity: Array | None = None
    """Of their marks, samples × samples. It is added to the kernel."""

    def embedded(self, train: Array, labels: Array) -> Array:
        values = self.values[:, np.isfinite(self.values).all(0)]
        values = values - values[train].mean(0)
        if self.scaling != "together":
            spread = values[train].std(0)
            values = values[:, spread > 1e-9] / spread[spread > 1e-9]
        if self.scaling == "discriminant" and values.size:
            values = values @ _discriminants(values[train], labels[train], self.shrinkage)
        return values / (np.sqrt((values[train] ** 2).sum(1).mean()) or 1)  # type: ignore[no-any-return]


def _discriminants(values: Array, labels: Array, shrinkage: float) -> Array:
    """Fisher's directions for standardised features, of which most may be noise and many move together."""
    _, own = np.unique(labels, return_inverse=True)
    means = np.array([values[own == k].mean(0) for k in range(own.max() + 1)])
    scatter, freedom = values - means[own], max(len(values) - len(means), 1)
    variance = (scatter**2).sum(0) / freedom + 0.01
    f_ratio = (means[own] ** 2).sum(0) / max(len(means) - 1, 1) / variance
    # A feature whose class means differ no more than by chance (F = 1) gets no weight.
    weights = (1 - 1 / np.maximum(f_ratio, 1.01)) ** 2 / np.sqrt(variance)
    scatter, means = scatter * weights, means * weights
    covariance = (1 - shrinkage) * scatter.T @ scatter / freedom + shrinkage * np.eye(len(weights))
    directions = np.linalg.solve(covariance, means.T)
    strengths, axes = np.linalg.eigh(means @ directions)
    kept = strengths > 1e-9 * strengths.max()
    return weights[:, None] * directions @ axes[:, kept] / np.sqrt(strengths[kept])  # type: ignore[no-any-return]


def pairwise_decisions(
    view: View, machines: Sequence[Machine], labels: Array, train: Array, test: Array
) -> Array:
    """Machines × test samples × class × rival class: the decision value, positive where the class wins."""
    points, present = view.embedded(train, labels), np.unique(labels[train])
    count = labels.max() + 1
    results = np.zeros((len(machines), len(test), count, count))
    # A class with no training sample loses against every other.
    results[:, :, present] += 1
    results[:, :, :, present] -= 1
    first, second = (present[side] for side in np.triu_indices(len(present), 1))
    rows = np.concatenate([train, test])
    for result, machine in zip(results, machines if len(present) > 1 else (), strict=False):
        gram = machine.gram(points[rows], points[train])
        if view.similarity is not None:
            gram = gram + _MARKS_WEIGHT * view.similarity[np.ix_(rows, train)]
        weights = dict(enumerate(len(train) / len(present) / np.maximum(np.bincount(labels[train]), 1)))
        # On a few dozen samples scikit-learn's checks take longer than the fit.
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            model = SVC(C=machine.c, kernel="precomputed", decision_function_shape="ovo", random_state=0)
            model.fit(gram[: len(train)], labels[train], [weights[label] for label in labels[train]])
            values = model.decision_function(gram[len(train) :]).reshape(len(test), -1)
        # With two classes the sign is the other way round.
        result[:, first, second] = values if len(present) > 2 else -values
        result[:, second, first] = -result[:, first, second]
    return results


def voted_classes(results: Array) -> Array:
    """The class that has the most one-against-one votes; the sum of its decision values breaks a tie."""
    total = results.sum(-1)
    return np.argmax((results > 0).sum(-1) + total / (3 * (1 + np.abs(total))), axis=-1)  # type: ignore[no-any-return]


def answers(view: View, results: Array, labels: Array, train: Array, test: Array) -> Array:
    """Each test sample's predicted class; -1 if that class is known by marks that the sample lacks."""
    found = voted_classes(results)
    if view.similarity is None:
        return found
    return np.where(lacks_marks(view.similarity, labels, train, test, found), -1, found)


def held_out(
    view: View, machines: Sequence[Machine], labels: Array, folds: list[tuple[Array, Array]]
) -> Array:
    """Each machine's share of right answers over the folds."""
    right = [
        voted_classes(pairwise_decisions(view, machines, labels, train, test)) == labels[test]
        for train, test in folds
    ]
    return np.concatenate(right, axis=1).mean(1)  # type: ignore[no-any-return]


def _first_good(scores: Array, samples: int) -> int:
    """The earliest within a standard error of the best: among few samples the very best is mostly lucky."""
    best = scores.max()
    return int(np.argmax(scores >= best - np.sqrt(best * (1 - best) / samples)))


def choose(
    views: Sequence[View], labels: Array, specimens: Array, train: Array, seed: int, *, ranked: bool
) -> tuple[View, Machine]:
    """The view, then the machine, by cross-validation within `train`. `ranked`: earlier views are safer."""
    inner = stratified_folds(labels[train], INNER_FOLDS, seed, specimens[train])
    folds = [(train[fitted], train[tested]) for fitted, tested in inner]
    # Where every class is one patch of one tool, statistics would recognise the patch too, but not say so.
    by_marks = [
        view
        for view in views
        if view.similarity is not None
        and marked_classes(view.similarity[np.ix_(train, train)], labels[train], specimens[train]).all()
    ]
    views = by_marks or views
    scores = np.zeros(len(views))
    for index, view in enumerate(views):
        scores[index] = held_out(view, MACHINES[:1], labels, folds)[0]
        if scores[index] == 1:
            return view, MACHINES[0]
    view = views[_first_good(scores, len(train)) if ranked else int(scores.argmax())]
    return view, MACHINES[_first_good(held_out(view, MACHINES, labels, folds), len(train))]
