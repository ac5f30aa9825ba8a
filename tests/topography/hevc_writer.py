"""A minimal lossless HEVC stream: one grey picture, 4 × 4 intra blocks, transform and filters bypassed.

It stores each pixel minus rtilab's prediction, and a decoder adds its own, so any difference corrupts the
picture. It is for tests only and is not installed.
"""

import re

import numpy as np

from rtilab.topography.hevc import gather_references, predict

# ITU-T H.265, 9.3.4.3: the range of the less probable bit by quarter and state, and the state after it.
LPS_RANGE = np.array(
    """
    128 128 128 123 116 111 105 100 95 90 85 81 77 73 69 66 62 59 56 53 51 48 46 43 41 39 37 35 33 32 30 29
    27 26 24 23 22 21 20 19 18 17 16 15 14 14 13 12 12 11 11 10 10 9 9 8 8 7 7 7 6 6 6
    176 167 158 150 142 135 128 122 116 110 104 99 94 89 85 80 76 72 69 65 62 59 56 53 50 48 45 43 41 39 37
    35 33 31 30 28 27 26 24 23 22 21 20 19 18 17 16 15 14 14 13 12 12 11 11 10 9 9 9 8 8 7 7
    208 197 187 178 169 160 152 144 137 130 123 117 111 105 100 95 90 86 81 77 73 69 66 63 59 56 54 51 48 46
    43 41 39 37 35 33 32 30 29 27 26 25 23 22 21 20 19 18 17 16 15 15 14 13 12 12 11 11 10 10 9 9 8
    240 227 216 205 195 185 175 166 158 150 142 135 128 122 116 110 104 99 94 89 85 80 76 72 69 65 62 59 56
    53 50 48 45 43 41 39 37 35 33 31 30 28 27 25 24 23 22 21 20 19 18 17 16 15 14 14 13 12 12 11 11 10 9
    """.split(),  # noqa: SIM905
    int,
).reshape(4, 63)
AFTER_LPS = np.array(
    """
    0 0 1 2 2 4 4 5 6 7 8 9 9 11 11 12 13 13 15 15 16 16 18 18 19 19 21 21 22 22 23 24 24 25 26 26 27 27 28
    29 29 30 30 30 31 32 32 33 33 33 34 34 35 35 35 36 36 36 37 37 37 38 38
    """.split(),  # noqa: SIM905
    int,
)
STARTS = {
    "split": [139, 141, 157], "bypass": [154], "partition": [184], "listed": [184], "coded": [111],
    "last x": [110, 110, 124], "last y": [110, 110, 124],
    "non-zero": [111, 111, 125, 110, 110, 94, 124, 108, 124],
    "above 1": [140, 92, 137, 138], "above 2": [138],
}  # fmt: skip
NON_ZERO_CONTEXTS = np.reshape([0, 1, 4, 5, 2, 3, 4, 5, 6, 6, 8, 8, 7, 7, 8, 8], (4, 4))
BY_ROWS = list(np.ndindex(4, 4))
BY_COLUMNS = [(y, x) for x, y in BY_ROWS]
BY_DIAGONALS = sorted(BY_ROWS, key=lambda place: (sum(place), place[1]))
QUARTERS = [(0, 0), (0, 1), (1, 0), (1, 1)]


def binary(value, width):
    return f"{value:0{width}b}" if width else ""


def golomb(*values):
    return "".join(binary(value + 1, 2 * (value + 1).bit_length() - 1) for value in values)


def unit(kind, bits):
    bits = bits.replace(" ", "")
    bits += "0" * (-len(bits) % 8)
    payload = int(bits, 2).to_bytes(len(bits) // 8)
    return bytes([0, 0, 0, 1, 2 * kind, 1]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)


class Coder:
    """CABAC. `low` is an integer of any length, so a carry needs no care."""

    def __init__(self):
        self.low, self.range, self.length, self.states = 0, 510, 9, {}
        for name, starts in STARTS.items():
            for index, start in enumerate(starts):
                p = min(max((((start >> 4) * 5 - 45) * 26 >> 4) + 8 * (start & 15) - 16, 1), 126)
                self.states[name, index] = (p - 64, 1) if p > 63 else (63 - p, 0)

    def _renormalise(self):
        shift = 9 - self.range.bit_length()
        self.low, self.range, self.length = self.low << shift, self.range << shift, self.length + shift

    def flag(self, name, bit, index=0):
        state, likely = self.states[name, index]
        rare = int(LPS_RANGE[self.range >> 6 & 3, state])
        self.range -= rare
        if bit == likely:
            self.states[name, index] = min(state + 1, 62), likely
        else:
            self.low, self.range = self.low + self.range, rare
            self.states[name, index] = AFTER_LPS[state], likely ^ int(state == 0)
        self._renormalise()

    def raw(self, bits):
        self.low = (self.low << len(bits)) + self.range * int(bits or "0", 2)
        self.length += len(bits)

    def end_tree_block(self, is_last):
        self.range -= 2
        if is_last:
            self.low, self.range = self.low + self.range, 2
        self._renormalise()

    def bits(self):
        return binary(self.low, self.length)[:-8] + "1"


def likely_modes(modes, row, column):
    a = int(modes[row, column - 1]) if column else 1
    b = int(modes[row - 1, column]) if row % 4 else 1
    if a != b:
        return [a, b, next(mode for mode in (0, 1, 26) if mode not in (a, b))]
    return [0, 1, 26] if a < 2 else [a, 2 + (a + 29) % 32, 2 + (a - 1) % 32]


def remainder_bits(value, order):
    if value >> order < 4:
        return "1" * (value >> order) + "0" + binary(value % (1 << order), order)
    code = f"{value - (2 << order):b}"
    return "1" * (2 + len(code) - order) + "0" + code[1:]


def write_residual(coder, block, mode):
    coder.flag("coded", block.any())
    if not block.any():
        return
    scan = BY_COLUMNS if 6 <= mode <= 14 else BY_ROWS if 22 <= mode <= 30 else BY_DIAGONALS
    last = max(index for index, place in enumerate(scan) if block[place])
    for name, value in zip(("last x", "last y"), scan[last][:: 1 if scan is BY_COLUMNS else -1], strict=True):
        for index in range(min(value + 1, 3)):
            coder.flag(name, index < value, index)
    for place in reversed(scan[:last]):
        coder.flag("non-zero", block[place] != 0, NON_ZERO_CONTEXTS[place])
    values = [int(block[place]) for place in reversed(scan) if block[place]]
    sizes, context = [abs(value) for value in values], 1
    for size in sizes[:8]:
        coder.flag("above 1", size > 1, context)
        context = 0 if size > 1 or context == 0 else min(context + 1, 3)
    flagged = next((index for index, size in enumerate(sizes[:8]) if size > 1), None)
    if flagged is not None:
        coder.flag("above 2", sizes[flagged] > 2)
    coder.raw("".join("1" if value < 0 else "0" for value in values))
    order = 0
    for index, size in enumerate(sizes):
        base = 3 if index == flagged else 2 if index < 8 else 1
        if size >= base:
            coder.raw(remainder_bits(size - base, order))
            order = min(order + (size > 3 << order), 4)


def prediction(picture, row, column, mode, bits):
    references, predicted = np.zeros((17, 1), picture.dtype), np.zeros((16, 1), picture.dtype)
    gather_references(picture, row, column, bits, references, 0)
    predict(references, int(mode), bits, predicted)
    return predicted.reshape(4, 4)


def residual(picture, row, column, mode, bits):
    block = picture[4 * row : 4 * row + 4, 4 * column : 4 * column + 4]
    return block - prediction(picture, row, column, mode, bits)


def write_coding_unit(coder, picture, modes, bits, top, left):
    blocks = [(top + y, left + x) for y, x in QUARTERS]
    coder.flag("bypass", 1)
    coder.flag("partition", 0)
    choices = [(int(modes[block]), likely_modes(modes, *block)) for block in blocks]
    for mode, likely in choices:
        coder.flag("listed", mode in likely)
    for mode, likely in choices:
        rank = mode - sum(other < mode for other in likely)
        coder.raw(("0", "10", "11")[likely.index(mode)] if mode in likely else binary(rank, 5))
    for block in blocks:
        write_residual(coder, residual(picture, *block, modes[block], bits), modes[block])


def lossless_stream(picture, modes, bits):
    """The sides are multiples of 8, and at 16 bits every residual must fit 16 signed bits."""
    picture = np.ascontiguousarray(picture, np.int16 if bits <= 10 else np.int32)
    (height, width), (rows, columns), coder = picture.shape, modes.shape, Coder()
    trees = [(top, left) for top in range(0, rows, 4) for left in range(0, columns, 4)]
    for top, left in trees:
        if top + 4 <= rows and left + 4 <= columns:
            coder.flag("split", 1, (top > 0) + (left > 0))
        for y, x in QUARTERS:
            if top + 2 * y < rows and left + 2 * x < columns:
                write_coding_unit(coder, picture, modes, bits, top + 2 * y, left + 2 * x)
        coder.end_tree_block((top, left) == trees[-1])
    limits = "".join(str(int(bits <= most)) for most in (12, 10, 8))
    profile = f"000 00100 {binary(1 << 27, 32)} 1001 {limits} 111 001 {'0' * 35} {binary(186, 8)}"
    sizes = golomb(0, 0, width, height) + "0" + golomb(bits - 8, bits - 8, 0)
    return b"".join([
        unit(32, f"0000 11 000000 000 1 {'1' * 16} {profile} 1 {golomb(0, 0, 0)} 000000 {golomb(0)} 00 1"),
        unit(33, f"0000 000 1 {profile} {sizes} 1 {golomb(0, 0, 0, 0, 1, 0, 2, 0, 0)} 0000 1 00000 1"),
        unit(34, binary(0xC07188A480, 40)),
        unit(19, binary(0xAF, 8) + coder.bits()),
    ])  # fmt: skip
