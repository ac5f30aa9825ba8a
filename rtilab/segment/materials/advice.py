"""Say when the lights cannot tell materials apart, and which to add."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.lights import angles
from rtilab.stack.planes import Raster

ONE_RING_SPREAD = 10.0
# A level surface looks the same from every azimuth; above this variation it has slopes that catch the gloss.
EVEN_SIGNAL = 0.12
HIGH, LOW = 70, 25


def lighting_advice(raster: Raster, inside: Array) -> tuple[str, ...]:
    signals, elevation = raster.signals[:, ::3, ::3][:, inside[::3, ::3]], angles(raster.lights.directions)[1]
    variation = np.quantile(signals.std(axis=0) / (signals.mean(axis=0) + 1e-9), 0.85) if signals.size else 1
    if not raster.lights.are_known or np.ptp(elevation) > ONE_RING_SPREAD or variation > EVEN_SIGNAL:
        return ()
    ring = float(elevation.mean())
    return (
        f"the surface is flat and even, so one ring at {ring:.0f}° shows little but brightness and colour: "
        f"add a ring at {HIGH if ring < 55 else LOW}° to tell finishes apart",
    )
