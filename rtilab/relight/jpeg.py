"""JPEG files made in strips, so that any core can encode any part and no whole plane is ever held.

Strips that share their tables are exactly a JPEG's restart intervals.
"""

import struct
from collections.abc import Sequence
from typing import BinaryIO

import imagecodecs
import numpy as np

from rtilab.core.arrays import Array

MAX_SIDE = 65500
_START_OF_FRAME, _START_OF_SCAN = 0xC0, 0xDA


def encode(image: Array, quality: int) -> bytes:
    """Without chroma subsampling, and with the standard Huffman tables."""
    pixels = np.ascontiguousarray(image)
    return bytes(imagecodecs.jpeg8_encode(pixels, quality, subsampling="444", optimize=False))


def strip_rows(width: int) -> int:
    """Whole 8 × 8 blocks, and far fewer of them than the 65535 that an interval may hold."""
    return 8 * max(1, (1 << 14) // width)


def _segments(data: bytes) -> dict[int, slice]:
    found: dict[int, slice] = {}
    start = 2
    while _START_OF_SCAN not in found:
        _, marker, length = struct.unpack_from(">BBH", data, start)
        found[marker] = slice(start, start := start + 2 + length)
    return found


def append_strips(file: BinaryIO, strips: Sequence[bytes], first: int, width: int, height: int) -> None:
    """Add strips of `strip_rows(width)` rows, from number `first` on, to a picture of this size."""
    rows = strip_rows(width)
    for number, strip in enumerate(strips, first):
        segments = _segments(strip)
        scan = segments[_START_OF_SCAN]
        if number == 0:
            header = bytearray(strip[: scan.start])
            struct.pack_into(">H", header, segments[_START_OF_FRAME].start + 5, height)
            file.write(header + struct.pack(">HHH", 0xFFDD, 4, rows // 8 * -(-width // 8)) + strip[scan])
        is_last = (number + 1) * rows >= height
        file.write(memoryview(strip)[scan.stop : -2])
        file.write(bytes([0xFF, 0xD9 if is_last else 0xD0 + number % 8]))
