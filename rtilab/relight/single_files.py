"""The formats that RTIViewer opens: .ptm (polynomial texture map) and .rti (hemispherical harmonics)."""

import io
import threading
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.threads import row_bands, thread_map
from rtilab.relight.model import Coding, Relightable, check_size

# A .ptm holds u², v², uv, u, v, 1: these are their places in the web format's order, and the reverse.
_PTM_ORDER = [3, 5, 4, 1, 2, 0]
_WEB_ORDER = np.argsort(_PTM_ORDER)
_LONGEST_HEADER = 1 << 16


def _write_blocks(
    path: Path, header: bytes, image: Relightable, arrange: Callable[[Array], list[Array]], *, upwards: bool
) -> None:
    """The header, then whole-picture blocks one after another; `arrange` gives a band's part of each."""
    lock = threading.Lock()
    with path.open("wb") as file:
        file.write(header)

        def write(rows: slice) -> None:
            layers = image.band(rows)
            start, row = len(header), image.height - rows.stop if upwards else rows.start
            for part in arrange(layers[:, ::-1] if upwards else layers):
                with lock:
                    file.seek(start + row * part[0].size)
                    file.write(part.data)
                start += image.height * part[0].size

        thread_map(write, row_bands(image.height, image.width), "Writing planes")


def write_rti(image: Relightable, path: Path) -> None:
    scale, bias = image.coding.scale[::3], image.coding.bias[::3]
    header = f"#HSH1.2\n3\n{image.width} {image.height} 3\n{len(scale)} 2 1\n".encode()
    header += np.concatenate([scale, -bias * scale]).astype("<f4").tobytes()
    _write_blocks(path, header, image, lambda layers: [np.stack(list(layers), axis=-1)], upwards=False)


def write_ptm(image: Relightable, path: Path) -> None:
    coding = image.coding
    terms = slice(3, None) if coding.is_lrgb else slice(None, None, 3)
    lines = [
        "PTM_1.2",
        "PTM_FORMAT_LRGB" if coding.is_lrgb else "PTM_FORMAT_RGB",
        str(image.width),
        str(image.height),
        " ".join(f"{scale:.9f}" for scale in coding.scale[terms][_PTM_ORDER]),
        " ".join(str(round(255 * bias)) for bias in coding.bias[terms][_PTM_ORDER]),
    ]

    def arrange(layers: Array) -> list[Array]:
        if coding.is_lrgb:
            return [np.stack([layers[1 + k // 3, ..., k % 3] for k in _PTM_ORDER], -1), layers[0].copy()]
        return [np.stack([layers[k, ..., channel] for k in _PTM_ORDER], -1) for channel in range(3)]

    _write_blocks(path, "\n".join([*lines, ""]).encode(), image, arrange, upwards=True)


def read_single_file(path: Path) -> Relightable:
    """A .ptm or .rti, told apart by content. The bytes stay on disk until they are rendered."""
    with path.open("rb") as file:
        header = io.BytesIO(start := file.read(_LONGEST_HEADER))
    if not start.startswith((b"PTM_1.", b"#HSH")):
        raise RtilabError(f"{path} is {'not a .ptm or .rti file' if start else 'empty'}")
    try:
        return _read_ptm(path, header) if start.startswith(b"PTM") else _read_rti(path, header)
    except (ValueError, OverflowError, IndexError, SyntaxError, imagecodecs.Jpeg8Error) as error:
        raise RtilabError(f"{path} is damaged ({error})") from None


def _fields(header: BinaryIO, count: int) -> Array:
    """The next numbers, on however many lines."""
    words: list[bytes] = []
    while len(words) < count and (line := header.readline()):
        words += [] if line.startswith(b"#") else line.split()
    try:
        return _finite(np.array([float(word) for word in words]).reshape(count))
    except ValueError:
        raise ValueError("its header is incomplete or holds something other than numbers") from None


def _finite(numbers: Array) -> Array:
    if not (np.abs(numbers) < 1e15).all():
        raise ValueError("a scale or bias is not a usable number")
    return numbers


def _whole(header: BinaryIO, count: int) -> list[int]:
    return [int(number) for number in _fields(header, count)]


def _payload(path: Path, header: BinaryIO, size: int) -> Array:
    if (present := path.stat().st_size - header.tell()) < size:
        raise RtilabError(f"{path} is truncated: it holds {present} of {size} bytes of picture")
    return np.asarray(np.memmap(path, np.uint8, "r", header.tell(), size))


def _read_rti(path: Path, header: BinaryIO) -> Relightable:
    kind, width, height, channels, terms, _, depth = _whole(header, 7)
    # RTIBuilder's early files give the order in place of the number of terms.
    terms = {1: 4, 2: 9}.get(terms, terms)
    if (kind, channels, depth) != (3, 3, 1) or terms not in (4, 9, 16):
        raise RtilabError(f"{path}: only colour .rti files of 4, 9 or 16 one-byte harmonics can be rendered")
    check_size(path, width, height)
    numbers = header.read(8 * terms)
    data = _payload(path, header, height * width * 3 * terms).reshape(height, width, 3, terms)
    scale, offset = _finite(np.frombuffer(numbers, "<f4")).astype(float).reshape(2, terms).repeat(3, axis=1)
    # A term that is the same everywhere has no scale, and must keep its offset.
    scale[np.abs(scale) < 1e-9] = 1e-9
    coding = Coding("hsh", scale, -offset / scale)
    return Relightable(width, height, coding, lambda rows: np.moveaxis(data[rows], -1, 0))


def _read_ptm(path: Path, header: BinaryIO) -> Relightable:
    version, kind = (header.readline().strip().decode("ascii", "replace")[:40] for _ in range(2))
    if (kind := kind.removeprefix("PTM_FORMAT_")) not in ("RGB", "LRGB", "JPEG_LRGB"):
        raise RtilabError(f"{path}: only RGB, LRGB and JPEG_LRGB .ptm files can be rendered, not '{kind}'")
    numbers = _fields(header, 14)
    width, height = int(numbers[0]), int(numbers[1])
    check_size(path, width, height)
    scale, bias = numbers[2:8][_WEB_ORDER], numbers[8:][_WEB_ORDER] / 255
    if kind == "RGB":
        data = _payload(path, header, 18 * height * width).reshape(3, height, width, 6)[:, ::-1]
        coding = Coding("ptm", scale.repeat(3), bias.repeat(3))
        return Relightable(width, height, coding, lambda rows: data[:, rows].swapaxes(0, 3)[_WEB_ORDER])
    if kind == "JPEG_LRGB":
        planes = _jpeg_planes(path, header, width, height)
    elif version == "PTM_1.1":
        planes = list(np.moveaxis(_payload(path, header, 9 * height * width).reshape(height, width, 9), 2, 0))
    else:
        blocks = np.split(_payload(path, header, 9 * height * width), [6 * height * width])
        planes = [plane for block in blocks for plane in np.moveaxis(block.reshape(height, width, -1), 2, 0)]
    layers = [[planes[k][::-1] for k in three] for three in ([6, 7, 8], _WEB_ORDER[:3], _WEB_ORDER[3:])]
    coding = Coding("ptm", np.r_[1, 1, 1, scale], np.r_[0, 0, 0, bias], is_lrgb=True)
    return Relightable(
        width, height, coding, lambda rows: np.stack([np.dstack([p[rows] for p in each]) for each in layers])
    )


def _jpeg_planes(path: Path, header: BinaryIO, width: int, height: int) -> list[Array]:
    """Nine grey JPEGs, each perhaps a difference from another, and each followed by its corrections."""
    from PIL.JpegImagePlugin import JpegImageFile

    _whole(header, 1)
    transforms, across, down, order, references, sizes, corrections = (_whole(header, 9) for _ in range(7))
    if any(transforms + across + down):
        raise RtilabError(f"{path}: planes predicted with inversion or motion cannot be rendered")
    if min(sizes) < 1 or min(corrections) < 0:
        raise ValueError("a plane has no size")
    ends = np.cumsum(np.column_stack([sizes, corrections]))
    parts = np.split(_payload(path, header, ends[-1]), ends[:-1])
    planes: dict[int, Array] = {}
    for k in np.argsort(order, kind="stable").tolist():
        data = parts[2 * k].tobytes()
        if JpegImageFile(io.BytesIO(data)).size != (width, height):
            raise ValueError(f"plane {k} is not {width} × {height}")
        plane = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE")
        if references[k] >= 0:
            if references[k] not in planes:
                raise ValueError(f"plane {k} refers to one that comes after it")
            plane = (plane + planes[references[k]].astype(np.int16) - 128).clip(0, 255).astype(np.uint8)
        fixes = np.frombuffer(parts[2 * k + 1], [("pixel", ">u4"), ("value", "u1")])
        plane.ravel()[fixes["pixel"]] = fixes["value"]
        planes[k] = plane
    return [planes[k] for k in range(9)]
