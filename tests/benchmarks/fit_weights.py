"""Fit rtilab/segment/materials/weights.py, and score each real object with weights fitted on the others.

    python -m tests.benchmarks.fit_weights colour|finish [CANDIDATES]

Candidates are drawn round the present weights and tried once on every case. A fit is the mean of the tenth
that do best on its own cases, each at its best bias. `--ablate` instead zeroes each weight in turn.
"""

import copy
import sys
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

import rtilab
from rtilab.segment.materials import weights
from rtilab.segment.materials.borders import Borders
from rtilab.segment.materials.colour_groups import ColourGroups
from rtilab.segment.materials.discovery import finish_hosts, finish_tree
from rtilab.segment.materials.features import Describer, recipe_for
from rtilab.segment.materials.learning import sharpened
from rtilab.segment.materials.neighbours import thinned
from rtilab.segment.materials.partition import Partition, Tree
from rtilab.segment.materials.survey import Survey
from rtilab.segment.overview import Overview
from rtilab.stack.lights import spread_order
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from tests.benchmarks.generated_scenes import KINDS, generated_scene
from tests.benchmarks.measure import data

VARIANTS = 7
SHIFTS = np.arange(-1.5, 1.5, 0.05)
SPREADS = {
    "colour": weights.ColourWeights(0, 0.12, 0.15, 0.3, 0.25, 0.12, 0.35, 0.3, 0.4, 0.1),
    "finish": weights.FinishWeights(0, 0.3, 0.3, 0.25, 0.15, 0.12, 0.4, 0.6),
}


@dataclass
class Case:
    name: str
    survey: Survey
    truth: np.ndarray
    is_object: bool
    has_finishes: bool
    """Whether colour alone cannot tell all its classes apart."""


def case_of(name, stack, truth, roi=None, *, by="material", is_object=False, has_finishes=False):
    region = roi or Region(0, 0, *truth.shape[::-1])
    detail = Overview(Planes.read(stack, region, Layers(mean_colour=True, light_colour=True))).detail()
    inside = np.ones(detail.places.shape[1:], bool)
    survey = Survey.of(detail, inside, Describer(recipe_for(detail.raster, inside, by), detail.raster.lights))
    return Case(
        name, survey, np.pad(truth[region.slices], (0, 32), "edge")[*detail.places], is_object, has_finishes
    )


def variants_of(name, stack, truth, **kind):
    """One map is partly chance, so a real object is also seen cropped and under fewer lights."""
    yield case_of(name, stack, truth, **kind)
    rng, shape = np.random.default_rng(0), np.array(truth.shape[::-1])
    for _ in range(VARIANTS):
        fewer = np.sort(rng.permutation(len(stack))[: max(int(rng.uniform(0.65, 1) * len(stack)), 7)])
        lost = (rng.uniform(0, 0.15, 2) * shape).astype(int)
        crop = Region(*(rng.random(2) * lost).astype(int).tolist(), *(shape - lost).tolist())
        yield case_of(name, stack.pick(fewer), truth, crop, **kind)


def all_cases():
    def opened(folder):
        return rtilab.open_stack(folder), np.array(Image.open(folder / "truth/labels.png"))

    for folder in sorted((data() / "objects").iterdir()):
        (stack, truth), name = opened(folder), folder.name
        yield from variants_of(name, stack, truth, is_object=True)
    for folder in sorted((data() / "scenes").iterdir()):
        by = "finish" if folder.name == "painting" else "material"
        stack, truth = opened(folder)
        for each in (
            stack,
            stack.pick(sorted(spread_order(stack.lights.directions)[: max(len(stack) // 2, 6)])),
        ):
            yield case_of(folder.name, each, truth, by=by, has_finishes=True)
    stacks = data() / "stacks"
    yield case_of("one-birr", *opened(stacks / "one-birr"), Region(1695, 882, 1204, 1204))
    yield case_of("realrti-item9", *opened(stacks / "realrti-item9"))
    yield case_of("synthrti-object1", *opened(stacks / "synthrti-object1"), has_finishes=True)
    yield from variants_of(
        "realrti-item7", rtilab.open_stack(stacks / "realrti-item7"), np.ones((310, 310), "u1")
    )
    # A dusty relief. It has no labels, but the fewer classes the better.
    relief = rtilab.open_stack(stacks / "realrti-item11")
    yield case_of("realrti-item11", relief, np.ones((relief.info.height, relief.info.width), "u1"))
    for seed in range(18):
        kind = KINDS[seed % len(KINDS)]
        yield case_of(f"{kind} {seed}", *generated_scene(seed), has_finishes=kind in ("finish", "metal"))


def rand_index(truth, labels, is_balanced):
    """Adjusted, except where the truth is one class: then the chance that two pixels are together."""
    known = truth > 0
    shape = int(labels.max()) + 1, int(truth.max()) + 1
    table = np.bincount(
        np.ravel_multi_index((labels[known], truth[known]), shape), None, np.prod(shape)
    ).reshape(shape)
    table = table / table.sum(0).clip(1) if is_balanced else table
    both, ours, theirs = ((part / table.sum()) ** 2 for part in (table, table.sum(1), table.sum(0)))
    both, ours, theirs = both.sum(), ours.sum(), theirs.sum()
    return ours if theirs > 0.9999 else (both - ours * theirs) / ((ours + theirs) / 2 - ours * theirs)


class Trial:
    """One stage of the method on one case, up to the point where the weights come in."""

    def __init__(self, case, stage):
        survey, self.case, self.stage = case.survey, case, stage
        labels = survey.inside.astype(np.uint8)
        self.groups = [ColourGroups(survey, weights.COLOUR)] if survey.has_colour else []
        if stage == "finish":
            partition = Partition(survey.inside)
            partition.trees = [Tree(each.units, each.splits(), "colour") for each in self.groups]
            partition.grow(32)
            labels = sharpened(survey, partition.labels) if partition.count > 1 else labels
            self.groups = [Borders(survey, host, weights.FINISH) for host in finish_hosts(survey, labels)]
        self.sample = thinned(np.arange(labels.size), 16_000)
        self.labels, self.truth = labels.ravel()[self.sample], case.truth.ravel()[self.sample]

    def scores(self, candidate):
        """With the bias moved by each of SHIFTS; then with the count given."""
        partition, truth = Partition(self.labels > 0), self.truth
        partition.labels, partition.count = self.labels.copy(), int(self.labels.max())
        for groups in copy.deepcopy(self.groups):
            groups.weights = candidate
            is_colour = self.stage == "colour"
            tree = (
                Tree(groups.units, groups.splits(), "colour")
                if is_colour
                else finish_tree(groups, groups.units.size)
            )
            partition.trees.append(replace(tree, units=tree.units.ravel()[self.sample]))
        present, weights.FINISH = weights.FINISH, candidate if self.stage == "finish" else weights.FINISH
        # Colour must not divide a class. Telling those of one colour apart is the next stage's job.
        hint = truth.astype(int) * 40 * (self.stage == "colour" and self.case.has_finishes)
        count, first, strengths, indices = len(np.unique(truth[truth > 0])), partition.count, [], []
        while True:
            indices.append(rand_index(truth, partition.labels + hint, self.case.is_object))
            if partition.count >= max(count + 6, first + 3) or not (best := partition.best()):
                break
            strengths.append(best.strength)
            partition.take(best)
        weights.FINISH = present
        taken = (np.minimum.accumulate(strengths or [-np.inf]) + SHIFTS[:, None] > 0).sum(axis=1)
        given = indices[np.clip(count - first, 0, len(indices) - 1)]
        return [*np.take(indices, taken), 1 if np.any(hint) else given]


def fitted(candidates, scores, shares):
    """`scores` are candidates × cases × (SHIFTS, count given)."""
    means = np.einsum("cks,k->cs", scores, shares / shares.sum())
    smooth = np.array([np.convolve(row, np.ones(5) / 5, "same") for row in means[:, :-1]])
    best = np.argsort(-smooth.max(axis=1) - 0.6 * means[:, -1])[: max(len(candidates) // 10, 1)]
    mean = np.mean([candidates[index] for index in best], axis=0)
    mean[0] += SHIFTS[smooth[best].mean(axis=0).argmax()]
    return type(candidates[0])(*mean.round(2).tolist())


def show(title, trials, rows):
    by_name = {}
    for trial, row in zip(trials, rows, strict=True):
        by_name.setdefault((trial.case.name, trial.case.is_object), []).append(
            (row[len(SHIFTS) // 2], row[-1])
        )
    print(title)
    for is_object in (True, False):
        own = {name: np.mean(each, axis=0) for (name, kind), each in by_name.items() if kind == is_object}
        for column, label in enumerate(("found", "given") if own else ()):
            cells = [
                f"{name} {each[column]:.2f}" for name, each in own.items() if is_object or each[column] < 0.93
            ]
            print(
                f"  {label} {np.mean([each[column] for each in own.values()]):.3f}:",
                ", ".join(cells),
                flush=True,
            )


def fit(stage, cases, count):
    trials = [Trial(case, stage) for case in cases if stage == "finish" or case.survey.has_colour]
    start = weights.COLOUR if stage == "colour" else weights.FINISH
    show(f"now: {start}", trials, [trial.scores(start) for trial in trials])
    if "--ablate" in sys.argv:
        # The bias is fitted again each time, so its own line is the score with every term.
        for name in start._fields:
            rows = np.array([trial.scores(start._replace(**{name: 0})) for trial in trials])
            print(f"without {name}: {rows[:, :-1].mean(axis=0).max():.3f} at the best bias")
        return
    steps = np.random.default_rng(0).standard_normal((count, len(start))) * SPREADS[stage]
    candidates = [type(start)(*(start + step)) for step in steps]
    scores = np.array([[trial.scores(each) for trial in trials] for each in candidates])
    of_object = (3 if stage == "colour" else 1.5) / (VARIANTS + 1)
    shares = np.array([of_object if t.case.is_object else 1 for t in trials], float)
    shares[[" " in trial.case.name for trial in trials]] = 0.4
    best = fitted(candidates, scores, shares)
    show(f"fitted: {best}", trials, [trial.scores(best) for trial in trials])
    objects, names = (
        [trial for trial in trials if trial.case.is_object],
        np.array([t.case.name for t in trials]),
    )
    others = {
        name: fitted(candidates, scores, shares * (names != name)) for name in {t.case.name for t in objects}
    }
    show("each object left out:", objects, [trial.scores(others[trial.case.name]) for trial in objects])


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[2:] if word.isdigit()]
    fit(sys.argv[1], all_cases(), numbers[0] if numbers else 300)
