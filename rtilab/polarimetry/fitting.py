"""Fit a model's networks or forests to labelled pixels."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map
from rtilab.polarimetry.descent import fit_network
from rtilab.polarimetry.effort import USUAL, Effort
from rtilab.polarimetry.features import SUBSETS, either_side
from rtilab.polarimetry.forest import fit_forest
from rtilab.polarimetry.model import (
    MATERIALS,
    NORMALS,
    Header,
    MuellerModel,
    Part,
    has_colour,
    input_counts,
    model_inputs,
)
from rtilab.polarimetry.samples import Samples

WIDTH = 64


def fit_model(
    samples: Samples,
    method: str = "network",
    elements: str = "full",
    seed: int = 0,
    effort: Effort = USUAL,
    tasks: tuple[str, ...] = MATERIALS + NORMALS,
) -> MuellerModel:
    samples = samples.at_most(effort.pixels, seed)
    is_forest, count = method == "forest", len(samples.classes)
    known = samples.has_normal & ("normals" in tasks)
    shaped = np.unique(samples.labels[known])
    header = Header(
        method=method, elements=elements, geometry=samples.geometry, classes=samples.classes,
        with_normals=[samples.classes[label] for label in shaped], pixels=len(samples), seed=seed,
        uses_colour=not is_forest and has_colour(samples.matrices),
    )  # fmt: skip
    inputs, colour = model_inputs(samples.matrices, SUBSETS[elements].elements, is_forest)
    usual = [_usual(colour[:, samples.labels == label].T) for label in shaped if header.uses_colour]

    def fit(name: str) -> Part:
        if name != "materials":
            seen, normals = inputs[known, : input_counts(header)[name]], samples.normals[known]
            if is_forest:
                return fit_forest(seen, normals, 3, seed, effort)
            return fit_network(seen, normals, 3, (WIDTH,) * 3, effort.steps, seed)
        if is_forest:
            return fit_forest(inputs, samples.labels, count, seed, effort)
        # Materials are learnt sooner than normals, unless there are many.
        steps = effort.steps * (count + 24) // 72
        return fit_network(either_side(inputs), samples.labels, count, (WIDTH,) * 2, steps, seed)

    wanted = {"normals": known.any(), "familiar": usual, "materials": "materials" in tasks and count > 1}
    names = [name for name, is_wanted in wanted.items() if is_wanted]
    parts = thread_map(fit, names, "Training") if effort.threads > 1 else map(fit, names)
    colours = np.array(usual, np.float32).reshape(-1, samples.matrices.shape[1] + 1)
    return MuellerModel(header, dict(zip(names, parts, strict=True)), colours)


def _usual(colours: Array) -> list[float]:
    centre = np.median(colours, 0)
    return [*centre, 1.5 * np.percentile(np.linalg.norm(colours - centre, axis=1), 95)]
