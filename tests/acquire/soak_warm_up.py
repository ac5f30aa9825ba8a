"""Imported once by the process that the soak forks from, so that no sitting pays for first use."""

import tempfile

from rtilab import Plan, capture
from tests.acquire.soak import rig_for
from tests.builders import small_rig

rig_for("", "rtilab", {})
with tempfile.TemporaryDirectory() as folder:
    capture(Plan(lights=[1, 2], segment=False), small_rig(), folder)
