"""`rtilab segment` against the decoding floor and its peers."""

import tempfile

from tests.benchmarks.measure import RTILAB, big_stack, data, report_floors, tool

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        for method, target in [("som", 1.3), ("kmeans-std", None), ("materials", 3.5)]:
            command = [*RTILAB, "segment", big_stack(), "-o", out, "--method", method]
            report_floors(f"big stack, {method}", command, target)
        report_floors("big stack, a MiniSom script", [*tool("peers.py"), "minisom", big_stack(), "-o", out])
        report_floors(
            "256-pixel scene, materials", [*RTILAB, "segment", data() / "scenes/rust", "-o", out], 1
        )
        report_floors("--help", [*RTILAB, "--help"], 0.3)
