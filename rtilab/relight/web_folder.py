"""relight's web format: `info.json`, and a JPEG for every three planes."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.files import read_text
from rtilab.core.progress import report
from rtilab.core.threads import row_bands, thread_map
from rtilab.relight import jpeg
from rtilab.relight.model import Coding, Relightable, check_size
from rtilab.stack.encoding import LINEAR, SRGB
from rtilab.stack.frame_store import FrameStore
from rtilab.stack.images import inspect_image, read_image
from rtilab.stack.pixels import as_rgb

INFO = "info.json"
MAX_PLANES = 96
_STRIPS_AT_ONCE = 64
_PLANE_COUNTS = {
    ("ptm", "rgb"): [18],
    ("ptm", "lrgb"): [9],
    ("hsh", "rgb"): [12, 27, 48],
    ("bilinear", "mrgb"): range(1, MAX_PLANES + 1),
    ("rbf", "mrgb"): range(1, MAX_PLANES + 1),
}
_P3_TO_SRGB = np.array([[1.2249, -0.0421, -0.0196], [-0.2249, 1.0421, -0.0786], [0, 0, 1.0983]])
_ENCODINGS = {"sRGB": SRGB, "RGB": LINEAR, "P3": replace(SRGB, name="display p3", primaries=_P3_TO_SRGB)}


def describe(image: Relightable) -> dict[str, Any]:
    """The part of `info.json` that a viewer needs."""
    coding = image.coding
    material = {"scale": coding.scale.tolist(), "bias": coding.bias.tolist()}
    info = {
        "width": image.width,
        "height": image.height,
        "format": "jpg",
        "type": coding.basis,
        "colorspace": "lrgb" if coding.is_lrgb else "rgb",
        "colorprofile": "sRGB",
        "nplanes": len(coding.scale),
        "materials": [material],
    }
    if coding.table is not None and coding.ranges is not None:
        material["range"] = coding.ranges.tolist()
        side, table = round(coding.table.shape[1] ** 0.5), coding.table.astype(int).ravel().tolist()
        info |= {"colorspace": "mrgb", "resolution": side, "basis": table}
    return info


def write_web(
    image: Relightable, folder: Path, extras: Mapping[str, object], quality: int, *, tiles: bool = False
) -> None:
    """Into an empty folder."""
    if tiles:
        from rtilab.relight.deep_zoom import write_pyramids

        write_pyramids(image, folder, quality)
    else:
        _write_layers(image, folder, quality)
    entries = {"quality": quality, **extras, **describe(image)}
    lines = ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in entries.items())
    (folder / INFO).write_text(f"{{\n{lines}\n}}\n")


def _write_layers(image: Relightable, folder: Path, quality: int) -> None:
    strips = row_bands(image.height, 1, jpeg.strip_rows(image.width))
    with ExitStack() as closing:
        paths = [folder / f"plane_{number}.jpg" for number in range(len(image.coding.scale) // 3)]
        files = [closing.enter_context(path.open("wb")) for path in paths]
        for first in range(0, len(strips), _STRIPS_AT_ONCE):
            report("Writing planes", first, len(strips))
            encoded = thread_map(
                lambda rows: [jpeg.encode(layer, quality) for layer in image.band(rows)],
                strips[first : first + _STRIPS_AT_ONCE],
            )
            for file, own in zip(files, zip(*encoded, strict=True), strict=True):
                jpeg.append_strips(file, own, first, image.width, image.height)


def read_web(path: Path) -> Relightable:
    """`path` is the folder's `info.json`."""
    try:
        info = json.loads(read_text(path))
        width, height, coding = int(info["width"]), int(info["height"]), _coding(info, path)
    except KeyError as error:
        raise RtilabError(f"{path} lacks {error}") from None
    except (TypeError, IndexError, RecursionError):
        raise RtilabError(f"{path} is damaged (it is not laid out as a web folder's {INFO})") from None
    except (ValueError, OverflowError) as error:
        raise RtilabError(f"{path} is damaged ({error})") from None
    check_size(path, width, height)
    files = [path.with_name(f"plane_{number}.jpg") for number in range(-(-len(coding.scale) // 3))]
    files = [tiled if not f.exists() and (tiled := f.with_suffix(".dzi")).exists() else f for f in files]
    for file in files:
        if file.suffix == ".jpg":
            found = inspect_image(file)
            if (found.width, found.height, found.dtype.itemsize) != (width, height, 1):
                raise RtilabError(f"{file} is {found.layout}, but {INFO} says {width} × {height} 8-bit")
    store = FrameStore((height, width, 3), np.dtype(np.uint8))

    def load(number: int) -> None:
        if files[number].suffix == ".jpg":
            store.put(number, as_rgb(read_image(files[number])))
        else:
            from rtilab.relight.deep_zoom import read_finest

            store.put(number, read_finest(files[number], width, height))

    thread_map(load, range(len(files)), "Reading planes")
    return Relightable(width, height, coding, store.block)


def _coding(info: dict[str, Any], path: Path) -> Coding:
    basis, space = info["type"], info["colorspace"]
    if (basis, space) not in _PLANE_COUNTS:
        known = ", ".join(" in ".join(pair) for pair in _PLANE_COUNTS)
        raise RtilabError(f"{path}: {basis} in {space} cannot be rendered; these can: {known}")
    if (planes := info["nplanes"]) not in _PLANE_COUNTS[basis, space]:
        raise ValueError(f"{basis} in {space} cannot have {planes} planes")
    if (profile := info.get("colorprofile", "sRGB")) not in _ENCODINGS:
        raise ValueError(f"the colorprofile {profile} is none of {', '.join(_ENCODINGS)}")
    material = info["materials"][0]
    scale, bias = _numbers(material, "scale", planes), _numbers(material, "bias", planes)
    coding = Coding(basis, scale, bias, space == "lrgb", encoding=_ENCODINGS[profile])
    if space != "mrgb":
        return coding
    if basis == "rbf":
        lamps, sigma = _numbers(info, "lights").reshape(-1, 3), float(info["sigma"])
        coding, nodes = replace(coding, lamps=lamps, sigma=sigma), len(lamps)
        is_usable = nodes > 0 and 1e-6 < sigma < 1e6
    else:
        nodes, is_usable = int(info["resolution"]) ** 2, info["resolution"] > 1
    ranges = _numbers(material, "range", planes)
    if not is_usable or np.abs(ranges).min() < 1e-9:
        raise ValueError("a range, or the sigma or resolution, is too small")
    table = _numbers(info, "basis", (planes + 1) * nodes * 3).reshape(-1, nodes, 3)
    return replace(coding, table=table, ranges=ranges)


def _numbers(holder: dict[str, Any], key: str, count: int | None = None) -> Array:
    values = np.array(holder[key], float)
    if values.ndim != 1 or count not in (None, len(values)) or not (np.abs(values) < 1e15).all():
        raise ValueError(f"'{key}' should list {count or 'its'} numbers")
    return values
