"""`rtilab normals` and `rtilab height` against the decoding floor."""

import tempfile

from tests.benchmarks.measure import RTILAB, big_stack, data, report_floors

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        normals = [*RTILAB, "normals", big_stack(), "-o", out]
        report_floors("big stack, normals", normals, 3.2)
        report_floors("big stack, near lamps", [*normals, "--scale", 0.01, "--dome-radius", 600], runs=1)
        report_floors("big stack, height", [*RTILAB, "height", big_stack(), "-o", f"{out}/h.tif"], runs=1)
        report_floors("256-pixel scene, normals", [*RTILAB, "normals", data() / "scenes/rust", "-o", out], 1)
