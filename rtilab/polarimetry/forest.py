"""The paper's random forests: grown by scikit-learn, kept as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.learning.model_file import ModelFile
from rtilab.polarimetry.effort import Effort


@kernel
def _sum_leaves(
    pixels: Array,
    roots: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    leaves: Array,
    out: Array,
) -> None:
    # Tree by tree, so that the one in use stays in the cache.
    for root in roots:
        for pixel in range(len(pixels)):
            node = root
            while node >= 0:
                node = children[node, np.intp(pixels[pixel, features[node]] > thresholds[node])]
            for column in range(out.shape[1]):
                out[pixel, column] += leaves[~node, column]


@dataclass(frozen=True, eq=False)
class Forest:
    """A root or child below zero is the row of `leaves` at its complement."""

    roots: Array
    features: Array
    thresholds: Array
    children: Array
    leaves: Array
    importances: Array

    def __call__(self, pixels: Array) -> Array:
        out = np.zeros((len(pixels), self.leaves.shape[1]), np.float32)
        _sum_leaves(pixels, self.roots, self.features, self.thresholds, self.children, self.leaves, out)
        return out / len(self.roots)

    def arrays(self) -> dict[str, Array]:
        return dict(vars(self))

    @classmethod
    def read(cls, file: ModelFile[Any], name: str, inputs: int, outputs: int) -> Self:
        leaves = file.array(f"{name}.leaves", (None, outputs)).astype(np.float32)
        features = file.indices(f"{name}.features", (None,), inputs).astype(np.int32)
        forks = len(features)
        roots, children = (
            file.indices(f"{name}.{part}", shape, forks, -len(leaves)).astype(np.int32)
            for part, shape in (("roots", (None,)), ("children", (forks, 2)))
        )
        if not len(roots) or ((children >= 0) & (children <= np.arange(forks)[:, None])).any():
            raise file.damaged(f"'{name}' is not made of trees")
        thresholds = file.array(f"{name}.thresholds", (forks,)).astype(float)
        return cls(
            roots, features, thresholds, children, leaves, file.array(f"{name}.importances", (inputs,))
        )

    @classmethod
    def of(cls, grown: Any, columns: Array | slice, outputs: int) -> Self:
        """From scikit-learn's, whose outputs become these `columns` of ours."""
        roots, parts, forks, ends = [], [], 0, 0
        for tree in (each.tree_ for each in grown.estimators_):
            is_fork = tree.children_left >= 0
            place = np.where(is_fork, forks + is_fork.cumsum() - 1, -ends - (~is_fork).cumsum())
            children = place[np.stack([tree.children_left, tree.children_right], 1)[is_fork]]
            leaves = np.zeros((tree.n_leaves, outputs), np.float32)
            leaves[:, columns] = tree.value[~is_fork].reshape(len(leaves), -1)
            features = tree.feature[is_fork].astype(np.int32)
            parts.append((features, tree.threshold[is_fork], children.astype(np.int32), leaves))
            roots.append(place[0])
            forks, ends = forks + len(features), ends + len(leaves)
        features, thresholds, children, leaves = map(np.concatenate, zip(*parts, strict=True))
        return cls(
            np.array(roots, np.int32), features, thresholds, children, leaves, grown.feature_importances_
        )


def fit_forest(pixels: Array, targets: Array, outputs: int, seed: int, effort: Effort) -> Forest:
    """A classifier if `targets` are labels below `outputs`, a regressor if they are vectors."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestClassifier if targets.ndim == 1 else RandomForestRegressor
    haste = {"max_features": "sqrt"} if effort.is_hasty else {}
    grown = kind(effort.trees, random_state=seed % 2**32, n_jobs=effort.threads, **haste).fit(pixels, targets)
    return Forest.of(grown, getattr(grown, "classes_", slice(None)), outputs)
