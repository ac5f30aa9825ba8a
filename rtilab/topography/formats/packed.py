"""Digital Surf's .sur and surfalize's .sflz, whose heights may be compressed. The top row comes first."""

import io
import lzma
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.errors import RtilabError
from rtilab.topography.formats.stored import UM_PER, Stored, as_text, check_shape, with_units

_SUR_HEADER = 512
# Gwyddion calls its maps profiles. The last three have pictures after the heights.
_SUR_SURFACES = (1, 2, 11, 13, 16)
_SUR_MIRRORED_AXES = {2: 1, 3: 0}


def _take(stream: io.BytesIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", stream.read(struct.calcsize(f"<{layout}")))


def read_sur(path: Path) -> Stored:
    stream = io.BytesIO(path.read_bytes())
    magic, objects, kind, has_holes = _take(stream, "12s2xH2xH66xH10x")
    bits, lowest, columns, rows, *steps = _take(stream, "Hi4x2i4x3f48x")
    units = [as_text(unit) for unit in _take(stream, "16s16s16s62x")]
    inversion, comment, private = _take(stream, "H42x2H")
    if magic not in (b"DIGITAL SURF", b"DSCOMPRESSED"):
        raise ValueError("it does not begin as a .sur file does")
    if kind not in _SUR_SURFACES or (objects > 1 and kind < 11):
        raise RtilabError(f"{path} holds a picture, curves or a series of maps, not one map of heights")
    check_shape(path, (rows, columns))
    dtype = np.dtype({16: "<i2", 32: "<i4"}[bits])
    size = rows * columns * dtype.itemsize
    stream.seek(_SUR_HEADER + comment + private)
    if magic == b"DSCOMPRESSED":
        data = bytearray()
        for _, length in [_take(stream, "2I") for _ in range(*_take(stream, "I"))]:
            data += zlib.decompressobj().decompress(stream.read(length), max(size - len(data), 1))
        stream = io.BytesIO(data)
    counts = np.frombuffer(stream.read(size), dtype).reshape(rows, columns)
    heights = counts * (-steps[2] if inversion in (1, 2, 3) else steps[2])
    if has_holes == 1:
        heights[counts == lowest - 2] = np.nan
    heights = np.flip(heights, _SUR_MIRRORED_AXES.get(inversion, ()))
    down = steps[1] * UM_PER.get(units[1], 1) / UM_PER.get(units[0], 1)
    return with_units(heights, (steps[0], down), units[0], units[2])


def read_sflz(path: Path) -> Stored:
    stream = io.BytesIO(path.read_bytes())
    across, down, unit, layers, compression, metadata = _take(stream, "14x2d8sH2xBI")
    stream.seek(metadata, io.SEEK_CUR)
    for _ in range(layers):
        stream.seek(_take(stream, "H")[0], io.SEEK_CUR)
        is_height, columns, rows, dtype, is_scaled, has_holes, low, high, size = _take(stream, "?2Ix4s2?2dI")
        data = stream.read(size)
        if is_height:
            break
    else:
        raise RtilabError(f"{path} holds only pictures, and no heights")
    check_shape(path, (rows, columns))
    if compression:
        unpacker: Any = zlib.decompressobj() if compression == 1 else lzma.LZMADecompressor()
        data = unpacker.decompress(data, 8 * rows * columns)
    heights = np.frombuffer(data, as_text(dtype)).reshape(rows, columns)
    if is_scaled:
        # The largest whole number stands for a hole, if there are any.
        limits = np.iinfo(heights.dtype)
        heights = np.interp(heights, (limits.min, limits.max - has_holes), (low, high), right=np.nan)
    return with_units(heights, (across, down), *[as_text(unit) or "um"] * 2)
