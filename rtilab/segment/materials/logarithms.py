"""A logarithm several times quicker than NumPy's, which the full-size pass would otherwise wait for."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel


@kernel
def take_logarithms(values: Array, floor: float) -> None:
    """log(max(value, 0) + floor) in place, to 1e-5. From the bits, it vectorises, which libm's does not."""
    for i in range(len(values)):
        bits = np.float32(max(values[i], np.float32(0)) + np.float32(floor)).view(np.int32)
        exponent = np.float32(np.int32(bits >> 23) - np.int32(127))
        above_one = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
        # log(1 + x) = 2 artanh(x / (2 + x))
        t = above_one / (np.float32(2) + above_one)
        s = t * t
        series = np.float32(2) + s * (np.float32(2 / 3) + s * (np.float32(2 / 5) + s * np.float32(0.3127)))
        values[i] = exponent * np.float32(0.6931472) + t * series
