"""Adjusted Rand indices of the default method and its rivals, as a Markdown table."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from rtilab import segment_stack
from tests.benchmarks.measure import big_stack, data, tool
from tests.segment.test_live import live_updates


def mean_photograph(stack, classes, roi=None, **_):
    with tempfile.TemporaryDirectory() as out:
        options = ["--classes", str(classes), *(["--roi", roi] if roi else [])]
        subprocess.run([*tool("peers.py"), "colour", stack, "-o", out, *options], check=True)
        return tifffile.imread(Path(out, "labels.tif"))


def scores(stack):
    truth = np.array(Image.open(stack / "truth/labels.png"))
    known = np.flatnonzero(truth)[:: 1 + np.count_nonzero(truth) // 2_000_000]
    words = (own.read_text() if (own := stack / "truth/options.txt").exists() else "").split()
    options = {key.lstrip("-"): value for key, value in zip(words[::2], words[1::2], strict=True)}
    count = len(np.unique(truth.ravel()[known]))
    maps = [segment_stack(stack, classes=classes, **options).labels for classes in (count, None)]
    maps += [
        segment_stack(stack, method=m, classes=count, roi=options.get("roi")).labels
        for m in ("som", "kmeans-std")
    ]
    maps.append(mean_photograph(stack, count, **options))
    return [adjusted_rand_score(truth.ravel()[known], labels.ravel()[known]) for labels in maps]


def row(name, values):
    print(f"| {name} | " + " | ".join(f"{value:.2f}" for value in values) + " |", flush=True)
    return values


if __name__ == "__main__":
    print("| Stack | Count given | Count found | som | kmeans-std | Mean photograph |\n" + "|---" * 6 + "|")
    scenes = [scene for scene in sorted((data() / "scenes").iterdir()) if scene.name != "plain"]
    real = sorted(truth.parent.parent for truth in data().glob("stacks/*/truth/labels.png"))
    for group in (scenes, real):
        row("mean", np.mean([row(stack.name, scores(stack)) for stack in group], axis=0))
    row("big stack", scores(big_stack()))
    row("scratched, tiled to 12 MP", scores(big_stack("scratched", "--tile", "--size", "4000", "3000")))
    print("classes found in plain:", len(segment_stack(data() / "scenes/plain").classes))
    for name in ("coin", "plain", "two-black-flat", "two-black-ridged"):
        updates, final = list(live_updates(data() / "scenes" / name)), segment_stack(data() / "scenes" / name)
        half = updates[(len(updates) - 1) // 2]
        row(
            f"{name}: live after half the ring",
            [adjusted_rand_score(final.labels.ravel(), half.labels.ravel())],
        )
