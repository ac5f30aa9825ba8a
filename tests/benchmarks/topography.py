"""Parameters against surfalize, and the paper's 54 histograms against 54 plain Gaussian filterings."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import surfalize
import x3pio
from scipy import ndimage

from rtilab.topography.filters import GaussianFilter
from rtilab.topography.hevc import grey_levels, mode_histogram
from rtilab.topography.iso25178 import UNITS
from rtilab.topography.parameters import surface_parameters
from rtilab_simulators.height_samples import FINISHES
from tests.benchmarks.measure import RTILAB, timed

PIXEL, CUTOFFS = 0.85, np.geomspace(2, 153, 18)
# surfalize's feature parameters, which rtilab lacks, are not held against it.
SHARED = [name for name in surfalize.Surface.ISO_PARAMETERS if name in UNITS]


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(label, ours, theirs, target=None, runs=5):
    ours(), theirs()
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(runs)]
    ratio = statistics.median(b / a for a, b in pairs)
    times = "{:.3f} s against {:.3f} s".format(*np.median(pairs, axis=0))
    print(f"{label:32} {ratio:5.1f} times as fast  {times}" + (f"  (target {target})" if target else ""))


def histograms(heights):
    images = GaussianFilter(heights.astype(np.float32), (PIXEL, PIXEL)).decompose(CUTOFFS)
    return [mode_histogram(grey_levels(image)) for image in images]


def main():
    heights = FINISHES["blasted-coarse"](np.random.default_rng(0), 1024)
    for side, target in ((1024, 5), (256, None)):
        part = heights[:side, :side]
        compare(
            f"parameters, {side}²",
            lambda part=part: surface_parameters(part, pixel_size=PIXEL),
            lambda part=part: surfalize.Surface(part, PIXEL, PIXEL).level().roughness_parameters(SHARED),
            target,
        )
    compare(
        "54 histograms, 1024²",
        lambda: histograms(heights),
        lambda: [ndimage.gaussian_filter(heights, 0.18739 * cutoff / PIXEL) for cutoff in [*CUTOFFS] * 3],
        target=1,
        runs=3,
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.x3p")
        x3pio.write(path, heights * 1e-6, x_scale=PIXEL * 1e-6, y_scale=PIXEL * 1e-6)
        surfalize.Surface(heights, PIXEL, PIXEL).save(other := path.with_suffix(".sur"))
        script = (
            f"import surfalize; surfalize.Surface.load({str(other)!r}).level().roughness_parameters({SHARED})"
        )
        compare(
            "topo params, whole process",
            lambda: timed([*RTILAB, "topo", "params", path]),
            lambda: timed([sys.executable, "-c", script]),
            runs=3,
        )


if __name__ == "__main__":
    main()
