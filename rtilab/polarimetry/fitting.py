"""Fit a model's networks or forests to labelled pixels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.threads import together
from rtilab.polarimetry.descent import BATCH, fit_network
from rtilab.polarimetry.effort import USUAL, Effort
from rtilab.polarimetry.features import SUBSETS, either_side, paper_features
from rtilab.polarimetry.forest import fit_forest
from rtilab.polarimetry.model import (
    MATERIALS,
    NEAR_RAD,
    NORMALS,
    Header,
    MuellerModel,
    Part,
    has_colour,
    input_counts,
    network_inputs,
)
from rtilab.polarimetry.samples import Samples
from rtilab.polarimetry.variation import out_of_distribution, varied

WIDTH = 64
# There are this many varied pixels for each that a network is shown, within a bound on memory.
FRESH_SHARE, MOST_VALUES = 0.1, 30_000_000
OUT_OF_DISTRIBUTION_SHARE = 0.2


def fit_model(
    samples: Samples,
    method: str = "network",
    elements: str = "full",
    seed: int = 0,
    effort: Effort = USUAL,
    tasks: tuple[str, ...] = MATERIALS + NORMALS,
) -> MuellerModel:
    samples = samples.at_most(effort.pixels, seed)
    shaped = np.unique(samples.labels[samples.has_normal & ("normals" in tasks)])
    header = Header(
        method=method, elements=elements, geometry=samples.geometry, classes=samples.classes,
        with_normals=[samples.classes[label] for label in shaped], pixels=len(samples), seed=seed,
        uses_colour=method == "network" and has_colour(samples.matrices),
    )  # fmt: skip
    if method == "network":
        return _fit_networks(header, samples, effort)
    inputs = paper_features(samples.matrices, SUBSETS[elements].elements)
    count, known = len(header.classes), samples.has_normal
    jobs: dict[str, Callable[[], Part]] = {}
    if header.with_normals:
        jobs["normals"] = partial(fit_forest, inputs[known], samples.normals[known], 3, seed, effort)
    if "materials" in tasks and count > 1:
        jobs["materials"] = partial(fit_forest, inputs, samples.labels, count, seed, effort)
    return MuellerModel(header, _fitted(jobs, effort))


def _fitted(jobs: dict[str, Callable[[], Part]], effort: Effort) -> dict[str, Part]:
    if effort.threads == 1:
        return {name: job() for name, job in jobs.items()}
    return dict(zip(jobs, together(*jobs.values(), task="Training"), strict=True))


def _fit_networks(header: Header, samples: Samples, effort: Effort) -> MuellerModel:
    rng, counts, classes = np.random.default_rng(header.seed), input_counts(header), len(header.classes)
    # Materials are learnt sooner than normals, unless there are many.
    steps = effort.steps * (classes + 24) // 72
    size = min(int(FRESH_SHARE * max(effort.steps, steps) * BATCH), MOST_VALUES // counts["materials"])

    def features(matrices: Array) -> Array:
        return network_inputs(matrices, SUBSETS[header.elements].elements)[0]

    def job(inputs: Array, targets: Array, outputs: int, depth: int, steps: int) -> Callable[[], Part]:
        return partial(fit_network, inputs, targets, outputs, (WIDTH,) * depth, steps, header.seed)

    matrices, chosen, has_bounce = varied(samples, size, header.uses_colour, rng)
    inputs, known = features(matrices), samples.has_normal[chosen]
    others = features(
        out_of_distribution(matrices[: int(OUT_OF_DISTRIBUTION_SHARE * size)], header.uses_colour, rng)
    )
    labels = np.r_[samples.labels[chosen] + classes * has_bounce, np.full(len(others), 2 * classes)]
    jobs = {"materials": job(either_side(np.r_[inputs, others]), labels, 2 * classes + 1, 2, steps)}
    # Some direct light is taken for a wall's, so that network sees a little of it too.
    lights = {"normals": True, "familiar": ~has_bounce, "walled": has_bounce | (np.arange(size) % 8 == 0)}
    for name in lights if header.with_normals else ():
        seen = known & lights[name]
        jobs[name] = job(inputs[seen, : counts[name]], samples.normals[chosen[seen]], 3, 3, effort.steps)
    model = MuellerModel(header, _fitted(jobs, effort))
    if not header.with_normals:
        return model
    # The errors on other varied pixels show which matrices leave the normal in doubt.
    shaped = samples[samples.has_normal]
    matrices, chosen, _ = varied(shaped, size // 2, header.uses_colour, rng)
    is_near = (model.predict(matrices).normals * shaped.normals[chosen]).sum(1) > np.cos(NEAR_RAD)
    near = job(features(matrices)[:, : counts["near"]], is_near.astype(np.intp), 2, 2, effort.steps // 4)
    return replace(model, parts=model.parts | {"near": near()})
