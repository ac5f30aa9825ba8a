"""Gwyddion's own formats, .gwy and .gsf. Both store the top row first."""

import re
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.documents import MAX_NESTING
from rtilab.topography.formats.stored import UM_PER, Channel, Stored, as_text, check_shape, with_units

_NUMBERS = {"b": "u1", "c": "u1", "i": "<i4", "q": "<i8", "d": "<f8"}


class _Parser:
    """Objects become dictionaries. A capital type letter stands for an array of the small one."""

    def __init__(self, data: bytes, start: int) -> None:
        self._data, self._at = data, start

    def _numbers(self, dtype: str, count: int) -> Any:
        values = np.frombuffer(self._data, dtype, count, self._at)
        self._at += values.nbytes
        return values

    def _count(self) -> int:
        self._at += 4
        return int(struct.unpack_from("<I", self._data, self._at - 4)[0])

    def _text(self) -> str:
        start, self._at = self._at, self._data.index(0, self._at) + 1
        return as_text(self._data[start : self._at])

    def value(self, kind: str, depth: int = 0) -> Any:
        if depth > MAX_NESTING:
            raise ValueError(f"objects nest more than {MAX_NESTING} deep")
        if kind == "s":
            return self._text()
        if kind in "SO":
            return [self.value(kind.lower(), depth) for _ in range(self._count())]
        if kind != "o":
            dtype = _NUMBERS[kind.lower()]
            return self._numbers(dtype, self._count()) if kind.isupper() else self._numbers(dtype, 1).item()
        self._text()
        end, members = self._count() + self._at, {}
        while self._at < end:
            name = self._text()
            members[name] = self.value(chr(self.value("c")), depth + 1)
        return members


def _unit(field: dict[str, Any], axes: str) -> str:
    return str(field.get(f"si_unit_{axes}", {}).get("unitstr", ""))


def _read_field(path: Path, items: dict[str, Any], key: str) -> Stored:
    field, mask = items[key], items.get(key.replace("data", "mask"))
    check_shape(path, shape := (field["yres"], field["xres"]))
    steps = abs(field["xreal"]) / shape[1], abs(field["yreal"]) / shape[0]
    is_masked = mask["data"] > 0.5 if mask else False
    heights = np.where(is_masked, np.nan, field["data"]).reshape(shape)
    stored = with_units(heights, steps, _unit(field, "xy"), _unit(field, "z"))
    if count := np.count_nonzero(is_masked):
        return replace(stored, notes=(f"the {count} points under the file's mask are left out",))
    return stored


def read_gwy(path: Path) -> list[Channel]:
    """Fields with no unit count only if none has a length: they tend to be the camera's pictures."""
    items = _Parser(path.read_bytes(), len(b"GWYP")).value("o")
    keys = sorted((key for key in items if re.fullmatch(r"/\d+/data", key)), key=lambda key: (len(key), key))
    lengths = [key for key in keys if _unit(items[key], "z") in UM_PER]
    return [
        Channel(items.get(f"{key}/title", ""), partial(_read_field, path, items, key))
        for key in lengths or [key for key in keys if not _unit(items[key], "z")]
    ]


def read_gsf(path: Path) -> list[Channel]:
    data = path.read_bytes()
    text = data[: data.index(0)]
    header = dict(re.findall(r"^\s*(\w+)[ \t]*=[ \t]*(.*?)\s*$", as_text(text), re.MULTILINE))
    check_shape(path, shape := (int(header["YRes"]), int(header["XRes"])))
    heights = np.frombuffer(data, "<f4", offset=len(text) // 4 * 4 + 4).reshape(shape)
    steps = float(header.get("XReal", 1)) / shape[1], float(header.get("YReal", 1)) / shape[0]
    unit = header.get("ZUnits", "")
    read = partial(with_units, heights, steps, header.get("XYUnits", ""), unit)
    return [Channel(header.get("Title", ""), read)] if unit in ("", *UM_PER) else []
