"""How often a classifier is right, and what it takes for what."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Confusion:
    """`counts[i, j]` samples of class i were taken for class j."""

    classes: tuple[str, ...]
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, classes: Sequence[str], truth: ArrayLike, predicted: ArrayLike) -> "Confusion":
        """From indices into `classes`."""
        size = len(classes)
        pairs = np.asarray(truth, np.intp) * size + np.asarray(predicted, np.intp)
        return cls(tuple(classes), np.bincount(pairs.ravel(), minlength=size * size).reshape(size, size))

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(self.classes, self.counts + other.counts)

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.counts) / max(self.counts.sum(), 1))

    @property
    def shares(self) -> NDArray[np.float64]:
        """Each row divided by its sum."""
        return np.asarray(self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1))

    def rows(self) -> list[dict[str, object]]:
        """A line for each class, for a table or a CSV file."""
        mistakes = self.counts - np.diag(np.diag(self.counts))
        return [
            {
                "class": name,
                "samples": int(counts.sum()),
                "accuracy": float(right) if counts.any() else None,
                "most_taken_for": self.classes[wrong.argmax()] if wrong.any() else None,
            }
            for name, counts, right, wrong in zip(
                self.classes, self.counts, np.diag(self.shares), mistakes, strict=True
            )
        ]

    def summary(self) -> dict[str, Any]:
        return {"classes": list(self.classes), "counts": self.counts.tolist()}
