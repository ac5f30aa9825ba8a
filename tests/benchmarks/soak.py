"""Seeded captures under random faults: `python -m tests.benchmarks.soak [RUNS] [FIRST_SEED]`.

The folder of a run that breaks a promise is kept.
"""

import os
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.acquire.soak import soak

PROTOCOLS = (*["rtilab"] * 9, "southampton", "nab", "illuminate", "wled", "adalight", "firmata", "enttec")
# A run mostly waits for its devices.
AT_ONCE = int(os.environ.get("RTILAB_SOAK_AT_ONCE", 12))


def run(seed):
    folder = Path(tempfile.mkdtemp(prefix=f"rtilab-soak-{seed}-"))
    try:
        seen = soak(seed, folder, PROTOCOLS)
    except AssertionError as error:
        print(f"seed {seed}: {error} ({folder})", flush=True)
        return Counter(["runs", "broken promises"])
    shutil.rmtree(folder)
    return seen + Counter(["runs"])


if __name__ == "__main__":
    runs, first = [*map(int, sys.argv[1:]), *(1000, 0)[len(sys.argv) - 1 :]]
    total = Counter({"broken promises": 0})
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for seen in pool.map(run, range(first, first + runs)):
            total.update(seen)
            if total["runs"] % 100 == 0:
                print(f"{total['runs']} runs", flush=True)
    print(", ".join(f"{name}: {count}" for name, count in sorted(total.items())))
    sys.exit(bool(total["broken promises"]))
