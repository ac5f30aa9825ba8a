"""Accuracy of the default method: `python -m tests.benchmarks.accuracy [objects scenes teach models big]`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from rtilab import Stack, open_stack, segment_stack
from tests.benchmarks.fit_weights import rand_index
from tests.benchmarks.measure import big_stack, data
from tests.segment.test_live import live_updates


def truth_of(stack, name="labels"):
    return np.array(Image.open(stack / f"truth/{name}.png"))


def own_options(stack):
    words = (own.read_text() if (own := stack / "truth/options.txt").exists() else "").split()
    return {key.lstrip("-"): value for key, value in zip(words[::2], words[1::2], strict=True)}


def table(title, rows):
    print(f"\n{title}")
    for name, values in rows.items():
        print(f"| {name} | " + " | ".join(f"{value:.2f}" for value in values) + " |")
    print(
        "| mean | " + " | ".join(f"{value:.3f}" for value in np.mean(list(rows.values()), axis=0)) + " |",
        flush=True,
    )


def found_and_given(stack, is_balanced=False):
    truth = truth_of(stack)
    results = [segment_stack(stack, classes=n, **own_options(stack)) for n in (None, int(truth.max()))]
    return [rand_index(truth, each.labels, is_balanced) for each in results], results[0]


def is_right(truth, labels):
    """For each labelled pixel: whether its class is mostly of its material. Also what each pixel counts."""
    known = truth > 0
    weights = 1 / np.bincount(truth[known])[truth[known]] / truth.max()
    overlaps = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(overlaps, (labels[known], truth[known]), weights)
    return overlaps.argmax(axis=1)[labels[known]] == truth[known], weights


def objects():
    rows, graded = {}, []
    for folder in sorted((data() / "objects").iterdir()):
        scores, result = found_and_given(folder, is_balanced=True)
        truth, stack = truth_of(folder), open_stack(folder)
        fewer = segment_stack(stack.pick([index for index in range(len(stack)) if index % 8 != 3])).labels
        rows[folder.name] = *scores, rand_index(result.labels, fewer, False), len(result.classes)
        graded.append((result.labelling.confidence[truth > 0] / 255, *is_right(truth, result.labels)))
    table("Count found, count given, agreement without every eighth frame, classes", rows)
    confidence, right, weights = map(np.concatenate, zip(*graded, strict=True))
    for low, high in ((0, 0.55), (0.55, 0.7), (0.7, 0.85), (0.85, 0.95), (0.95, 1.01)):
        if (own := (confidence >= low) & (confidence < high)).any():
            stated, true = (np.average(each[own], weights=weights[own]) for each in (confidence, right))
            print(
                f"confidence {stated:.2f}: right {true:.2f}, {weights[own].sum() / weights.sum():.0%} of all"
            )


def scenes():
    stacks = sorted(truth.parent.parent for truth in data().glob("stacks/*/truth/labels.png"))
    for group in (sorted((data() / "scenes").iterdir()), stacks):
        table("Count found, count given", {each.name: found_and_given(each)[0] for each in group})
    print("classes in realrti-item7:", len(segment_stack(data() / "stacks/realrti-item7").classes))
    halves = {}
    for name in ("coin", "plain", "two-black-flat", "two-black-ridged"):
        updates, final = list(live_updates(data() / "scenes" / name)), segment_stack(data() / "scenes" / name)
        halves[name] = [rand_index(final.labels, updates[(len(updates) - 1) // 2].labels, False)]
    table("The live map after half the ring, against the final one", halves)


def random_strokes(truth, seed):
    """Two short strokes well inside each class."""
    rng, strokes = np.random.default_rng(seed), np.zeros_like(truth)
    reach, steps = max(truth.shape) / 30, np.linspace(-1, 1, 99)[:, None]
    for label in range(1, truth.max() + 1):
        depth = ndimage.distance_transform_edt(truth == label)
        for middle in rng.choice(np.argwhere(depth >= min(5, 0.6 * depth.max())), 2):
            line = middle + reach * steps * np.sin(rng.uniform(0, np.pi) + np.array([0, np.pi / 2]))
            drawn = np.zeros(truth.shape, bool)
            drawn[*line.clip(0, np.array(truth.shape) - 1).astype(int).T] = True
            strokes[ndimage.binary_dilation(drawn) & (depth >= min(2, depth.max() / 2))] = label
    return strokes


def taught_share(stack, strokes):
    labels = segment_stack(stack, teach=strokes, **own_options(stack)).labels
    truth = truth_of(stack) * (ndimage.distance_transform_edt(strokes == 0) > 0.01 * max(labels.shape))
    return np.mean([(labels[truth == label] == label).mean() for label in np.unique(truth[truth > 0])])


def teach():
    rows = {
        each.name: [
            taught_share(each, s)
            for s in (truth_of(each, "strokes") // 30, random_strokes(truth_of(each), 7))
        ]
        for each in sorted((data() / "objects").iterdir())
    }
    table("Share right with the given strokes, and with random ones", rows)
    scenes = [each for each in sorted((data() / "scenes").iterdir()) if each.name != "plain"]
    table("With random strokes", {s.name: [taught_share(s, random_strokes(truth_of(s), 7))] for s in scenes})


def models():
    rows = {}
    for scene in sorted((data() / "scenes").iterdir()):
        stack, truth = open_stack(scene), truth_of(scene)
        frames, lights = np.stack([stack.read(index) for index in range(len(stack))]), stack.lights.directions
        rng = np.random.default_rng(0)
        some = np.sort(rng.permutation(len(stack))[: max(len(stack) // 2, 7)])
        flashes = np.exp(rng.normal(0, 0.05, len(some))).reshape(-1, *[1] * (frames.ndim - 1))
        others = [(frames * gain, lights) for gain in (0.5, 0.79, 1.26)] + [
            (frames[some] * flashes * 0.8, lights[some])
        ]
        with tempfile.TemporaryDirectory() as folder:
            taught = segment_stack(
                stack, teach=truth, save_model=(model := Path(folder, "m")), **own_options(scene)
            )
            maps = [
                segment_stack(
                    Stack.from_arrays(values.clip(0, 65535).astype("u2"), directions), model=model
                ).labels
                for values, directions in others
            ]
        shares = [
            [np.mean(each == truth), np.mean((each != truth) & (each <= len(taught.classes)))]
            for each in maps
        ]
        rows[scene.name] = np.ravel(np.transpose(shares))
    table("Right, then in a wrong known class: at 0.5, 0.79 and 1.26 times, and under half the lights", rows)


def big():
    stacks = {"big stack": big_stack(), "tiled": big_stack("scratched", "--tile", "--size", "4000", "3000")}
    table("Count found, count given", {name: found_and_given(stack)[0] for name, stack in stacks.items()})


if __name__ == "__main__":
    for part in sys.argv[1:] or ("objects", "scenes", "teach", "models", "big"):
        globals()[part]()
