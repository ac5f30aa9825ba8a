"""Train on some pixels and score on others."""

from dataclasses import dataclass, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.learning.scores import Confusion
from rtilab.polarimetry.effort import Effort
from rtilab.polarimetry.fitting import fit_model
from rtilab.polarimetry.model import MATERIALS, NORMALS, MuellerModel
from rtilab.polarimetry.samples import Samples


@dataclass(frozen=True)
class Score:
    """What a trial could not measure is None, or empty."""

    normal_error: float | None
    """The mean angle, in radians."""
    normal_errors: dict[str, float]
    confusion: Confusion | None
    importances: dict[str, Array]
    """Of a forest, for each task: wavelengths × elements."""

    @property
    def accuracy(self) -> float | None:
        return self.confusion.accuracy if self.confusion else None

    def row(self) -> dict[str, float | None]:
        return {"normal_error_rad": self.normal_error, "material_accuracy": self.accuracy}


@dataclass(frozen=True, eq=False)
class Trial:
    samples: Samples
    training: Array
    test: Array
    """Like `training`, a mask of the samples."""
    effort: Effort
    seed: int
    method: str = "forest"
    elements: str = "full"
    tasks: tuple[str, ...] = MATERIALS + NORMALS

    def only(
        self, tasks: tuple[str, ...], training: Array | bool = True, test: Array | bool = True
    ) -> "Trial":
        return replace(self, tasks=tasks, training=self.training & training, test=self.test & test)

    def run(self) -> Score:
        wanted = True if "materials" in self.tasks else self.samples.has_normal
        training, test = self.samples[self.training & wanted], self.samples[self.test & wanted]
        if not len(training) or not len(test):
            return Score(None, {}, None, {})
        model = fit_model(training, self.method, self.elements, self.seed, self.effort, self.tasks)
        return _score(model, test)


def _score(model: MuellerModel, test: Samples) -> Score:
    found, known = model.predict(test.matrices), test.has_normal & ("normals" in model.parts)
    angles = np.arccos((found.normals.astype(float) * test.normals).sum(1).clip(-1, 1))[known]
    labels = test.labels[known]
    return Score(
        float(angles.mean()) if len(angles) else None,
        {test.classes[label]: float(angles[labels == label].mean()) for label in np.unique(labels)},
        Confusion.of(test.classes, test.labels, found.labels) if "materials" in model.parts else None,
        {
            task: part.importances.reshape(test.matrices.shape[1], -1)
            for task, part in model.parts.items()
            if hasattr(part, "importances")
        },
    )
