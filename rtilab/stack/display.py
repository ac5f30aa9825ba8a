"""A frame as viewers will show it: calibrated light in 8-bit sRGB."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.core.threads import row_bands
from rtilab.stack.encoding import SRGB, Encoding, display_table, to_display
from rtilab.stack.flat_field import FlatField
from rtilab.stack.region import Region


def as_displayed(stored: Array, encoding: Encoding, field: FlatField, region: Region, factor: int) -> Array:
    """From one frame's `region` in stored values, and its lamp's flat field."""
    has_own_primaries = stored.ndim == 3 and not np.array_equal(encoding.primaries, np.eye(3))
    if factor == 1 and stored.dtype.kind == "u" and field.is_uniform:
        if stored.dtype == np.uint8 and encoding == SRGB and not (field.corrections or has_own_primaries):
            return stored
        table, out = encoding.table(stored.dtype) / field.gains[0], np.empty(stored.shape, np.uint8)
        if has_own_primaries:
            to_srgb = to_display(np.linspace(0, 1, 16384))
            primaries = (encoding.primaries * (len(to_srgb) - 1)).astype(np.float32)
            _change_primaries(
                stored.reshape(-1, 3), table.astype("f4"), primaries, to_srgb, out.reshape(-1, 3)
            )
        else:
            _look_up(stored.ravel(), to_display(table), out.ravel())
        return out
    height, width = -(-region.height // factor), -(-region.width // factor)
    out = np.empty((height, width, *stored.shape[2:]), np.uint8)
    for rows in row_bands(height, width):
        part = stored[rows.start * factor : rows.stop * factor]
        place = Region(region.x, region.y + rows.start * factor, region.width, len(part))
        light = field.light(part, encoding, place, factor)
        light = light @ encoding.primaries.astype(np.float32) if has_own_primaries else light
        _look_up_light(light.ravel(), np.float32(65535), display_table(), out[rows].ravel())
    return out


@kernel
def _look_up(stored: Array, table: Array, out: Array) -> None:
    for i in range(len(stored)):
        out[i] = table[stored[i]]


@kernel
def _look_up_light(linear: Array, scale: np.float32, to_srgb: Array, out: Array) -> None:
    """`scale` takes white to the last index of `to_srgb`."""
    last = np.float32(len(to_srgb) - 1)
    for i in range(len(linear)):
        out[i] = to_srgb[np.uint32(min(max(linear[i] * scale + np.float32(0.5), np.float32(0)), last))]


@kernel
def _change_primaries(stored: Array, to_linear: Array, primaries: Array, to_srgb: Array, out: Array) -> None:
    """P × 3 stored values to sRGB. `primaries` scales white to the last index of `to_srgb`."""
    last = np.int32(len(to_srgb) - 1)
    for i in range(len(stored)):
        r, g, b = to_linear[stored[i, 0]], to_linear[stored[i, 1]], to_linear[stored[i, 2]]
        # A blown highlight has no colour to correct.
        floor = np.float32(last) * min(r, g, b) if min(r, g, b) == to_linear[-1] else np.float32(0)
        for k in range(3):
            light = max(r * primaries[0, k] + g * primaries[1, k] + b * primaries[2, k], floor)
            out[i, k] = to_srgb[min(max(np.int32(light + np.float32(0.5)), np.int32(0)), last)]
