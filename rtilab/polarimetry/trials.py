"""Train on some pixels and score on others."""

from dataclasses import dataclass, field, replace

import numpy as np

from rtilab.core.arrays import Array
from rtilab.learning.scores import Confusion
from rtilab.polarimetry.effort import Effort
from rtilab.polarimetry.fitting import fit_model
from rtilab.polarimetry.model import MATERIALS, NORMALS, MuellerModel
from rtilab.polarimetry.samples import Samples
from rtilab.polarimetry.variation import under_lamp, with_noise


@dataclass(frozen=True)
class Score:
    """What a trial could not measure is None, or empty."""

    normal_error: float | None
    """The mean angle, in radians."""
    normal_errors: dict[str, float]
    confusion: Confusion | None
    importances: dict[str, Array]
    """Of a forest, for each task: wavelengths × elements."""
    unknown_share: float | None = None
    confidence: float | None = None
    varied: dict[str, "Score"] = field(default_factory=dict)
    """On the same pixels under other conditions."""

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
    is_also_varied: bool = False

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
        scores_materials = "materials" in self.tasks and len(test.classes) > 1
        score = _score(model, test, scores_materials)
        if not self.is_also_varied:
            return score
        conditions = _conditions(test, model.header.uses_colour, self.seed).items()
        return replace(
            score, varied={name: _score(model, each, scores_materials) for name, each in conditions}
        )


def _conditions(test: Samples, uses_colour: bool, seed: int) -> dict[str, Samples]:
    clean, wavelengths = test.matrices, test.geometry.wavelengths_nm
    found = {"as measured": clean, "3% more noise": with_noise(clean, 0.03, np.random.default_rng(seed))}
    for name, tilt in (("lamp 20% redder", 0.2), ("lamp 20% bluer", -0.2)) if uses_colour else ():
        found[name] = under_lamp(clean, wavelengths, tilt)
    return {name: replace(test, matrices=matrices) for name, matrices in found.items()}


def _score(model: MuellerModel, test: Samples, scores_materials: bool) -> Score:
    found, known = model.predict(test.matrices), test.has_normal & ("normals" in model.parts)
    angles = np.arccos((found.normals.astype(float) * test.normals).sum(1).clip(-1, 1))[known]
    labels = test.labels[known]
    return Score(
        float(angles.mean()) if len(angles) else None,
        {test.classes[label]: float(angles[labels == label].mean()) for label in np.unique(labels)},
        Confusion.of(test.classes, test.labels, found.labels) if scores_materials else None,
        {
            task: part.importances.reshape(test.matrices.shape[1], -1)
            for task, part in model.parts.items()
            if hasattr(part, "importances")
        },
        float(1 - found.is_known.mean()),
        float(found.confidence.mean()),
    )
