"""Reduction against polanalyser, and the default model against the paper's forests in scikit-learn."""

import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polanalyser as pa
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from rtilab.polarimetry.classify import classify_mueller
from rtilab.polarimetry.features import SUBSETS, paper_features
from rtilab.polarimetry.reduction import reduce_frames
from rtilab.polarimetry.samples import Materials, gather
from rtilab.polarimetry.train import train_mueller
from tests.benchmarks.measure import RTILAB, data, timed


def seconds(work):
    """Wall and CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return np.array([time.perf_counter() - wall, time.process_time() - cpu])


def compare(label, ours, theirs, runs):
    ours()
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(runs)]
    wall, cpu = (statistics.median(peer[kind] / own[kind] for own, peer in pairs) for kind in (0, 1))
    print(
        f"{label:44} {wall:5.1f} times as fast, {cpu:5.1f} by CPU time ({pairs[-1][0][1]:.2f} CPU s)",
        flush=True,
    )


def reduction():
    frames = np.random.default_rng(0).random((36, 2048, 2448), np.float32)
    angles = np.arange(36)[:, None] * [5, 25]
    generators = [pa.qwp(first) @ pa.polarizer(0) for first in np.radians(angles[:, 0])]
    analysers = [pa.polarizer(0) @ pa.qwp(second) for second in np.radians(angles[:, 1])]
    for label, part in (
        ("36 frames of 5 MP", frames),
        ("36 frames of 256 × 256", frames[:, :256, :256].copy()),
    ):
        compare(
            f"{label}, polanalyser",
            lambda part=part: reduce_frames(part, angles),
            lambda part=part: pa.calcMueller(part, generators, analysers),
            3,
        )


def classification(folder):
    spheres, elements = data() / "mueller-spheres", SUBSETS["full"].elements
    samples = gather(Materials(spheres).images(40), 0)
    # Rows of lit pixels in their own order, which suits the trees' branch prediction as a real image would.
    matrices = np.resize(samples.matrices, (10**6, 5, 16))
    np.save(folder / "mueller.npy", matrices.reshape(1000, 1000, 5, 4, 4))
    (folder / "mueller.yaml").write_text((spheres / "gold/mueller.yaml").read_text())
    train_mueller(spheres, model := folder / "a.model")
    learnt = samples[~samples.on_odd_block]
    pixels, known = paper_features(learnt.matrices, elements), learnt.has_normal
    forests = [
        RandomForestClassifier(n_jobs=-1, random_state=0).fit(pixels, learnt.labels),
        RandomForestRegressor(n_jobs=-1, random_state=0).fit(pixels[known], learnt.normals[known]),
    ]
    features = paper_features(matrices, elements)
    compare(
        "1 MP, scikit-learn's predict on all cores",
        lambda: classify_mueller(folder, model),
        lambda: [forest.predict(features) for forest in forests],
        2,
    )
    return [*RTILAB, "mueller", "classify", folder, "--model", model, "-o", folder / "maps"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as pool:
        # In a process of their own, or the command below would inherit their peak memory.
        pool.submit(reduction).result()
        command = pool.submit(classification, Path(scratch)).result()
        timed(command)
        print(
            "1 MP, the whole command with heights: {:.1f} s, {:.2f} GiB (target 1.5)".format(*timed(command))
        )
