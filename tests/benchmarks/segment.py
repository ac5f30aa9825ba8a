"""`rtilab segment` against the decoding floor and its peers. `--long` adds 240 frames of 24 MP."""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import RTILAB, big_stack, data, report_floors, ten_times, timed, tool

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        for method, target in [("som", 1.3), ("kmeans-std", None), ("materials", 3.2)]:
            command = [*RTILAB, "segment", big_stack(), "-o", out, "--method", method]
            report_floors(f"big stack, {method}", command, target)
        peer = [*tool("peers.py"), "minisom", big_stack(), "-o", Path(out, "peer")]
        report_floors("big stack, a MiniSom script", peer)
        report_floors(
            "256-pixel scene, materials", [*RTILAB, "segment", data() / "scenes/rust", "-o", out], 1
        )
        report_floors("--help", [*RTILAB, "--help"], 0.3)
        if "--long" in sys.argv:
            command = [*RTILAB, "segment", "-o", out]
            (short, _), (long, gib) = (
                timed([*command, big_stack()]),
                timed([*command, ten_times(Path(out, "long"))]),
            )
            print(f"240 frames: {long / short:.1f} times as long, {gib:.2f} GiB  (targets 11 and 2)")
