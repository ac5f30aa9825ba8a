"""`rtilab export`, `relight` and `report` against the decoding floor. `--long` adds 240 frames of 24 MP."""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import RTILAB, big_stack, report_floors, ten_times, timed

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        hsh = [*RTILAB, "export", "-o", out / "web", "--basis", "hsh"]
        report_floors("big stack, HSH web export", [*hsh, big_stack()], 2.8)
        for label, command in [
            ("default web export", ["export", big_stack(), "-o", out / "web"]),
            ("rendering of that", ["relight", out / "web", "--light=1,1,1", "-o", out / "lit.png"]),
            (".rti export", ["export", big_stack(), "-o", out / "big.rti"]),
            ("report", ["report", big_stack(), "-o", out / "report.html"]),
        ]:
            report_floors(f"big stack, {label}", [*RTILAB, *command], runs=1)
        print(f"the report is {(out / 'report.html').stat().st_size / 1e6:.1f} MB")
        if "--long" in sys.argv:
            (short, _), (long, gib) = timed([*hsh, big_stack()]), timed([*hsh, ten_times(out / "long")])
            print(f"240 frames, HSH: {long / short:.1f} times as long, {gib:.2f} GiB  (targets 11 and 2)")
