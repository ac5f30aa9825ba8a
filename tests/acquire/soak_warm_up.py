"""Imported once by the process that the soak forks from, so that no sitting pays for first use."""

import gc
import tempfile
from functools import cache

from rtilab import Plan, capture
from rtilab.acquire import bench
from tests.acquire.soak import rig_for
from tests.builders import small_rig

bench.entry_points = cache(bench.entry_points)
with tempfile.TemporaryDirectory() as folder:
    capture(Plan(lights=[1, 2], segment=False), small_rig(), folder)
bench.Bench(rig_for("none", "rtilab", {}))
gc.freeze()
