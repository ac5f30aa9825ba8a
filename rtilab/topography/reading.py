"""Read a height map from any source, with the user's corrections."""

import os
import re
from pathlib import Path
from threading import Lock
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field

from rtilab.core.analysis import Flag
from rtilab.core.arrays import Array
from rtilab.core.documents import Document, Number, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.learning.parsing import parsing
from rtilab.shape.heights import HeightMap
from rtilab.stack.stack import Stack
from rtilab.topography.formats import MAX_BYTES, READERS, Stored, check_shape, read_instrument

Source: TypeAlias = PathLike | Array | HeightMap | Stack
PixelSize: TypeAlias = float | tuple[float, float] | str
Positive = Annotated[Number, Field(gt=1e-12, lt=1e12)]
# Instruments mark a missing point with a huge number. No real height is 10 km.
_LARGEST_HEIGHT = 1e10
# The solver uses every core, and much memory.
_ONE_STACK_AT_A_TIME = Lock()


def _as_pair(value: object) -> object:
    if isinstance(value, str):
        parts = [part.strip() for part in re.split("[x×]", re.sub("[uµμ]m", "", value.lower()))]
        return parts * 2 if len(parts) == 1 else parts
    return value if np.ndim(value) else (value, value)  # type: ignore[arg-type]


class Overrides(Document):
    pixel_size: Annotated[
        Annotated[tuple[Positive, Positive], BeforeValidator(_as_pair)] | None,
        Flag("UM", "µm per pixel, or XxY; overrides the file's."),
    ] = None
    height_scale: Annotated[Positive | None, Flag("FACTOR", "Multiply heights by this to get µm.")] = None


def _computed(stack: Path | Stack) -> HeightMap:
    from rtilab.shape.api import compute_heights

    with _ONE_STACK_AT_A_TIME:
        return compute_heights(stack)


def _read_file(path: Path) -> Stored:
    if path.stat().st_size > MAX_BYTES:
        raise RtilabError(f"{path} is larger than the {MAX_BYTES >> 30} GiB allowed")
    with parsing(path, "a height map"), np.errstate(invalid="ignore"):
        return READERS.get(path.suffix.lower(), read_instrument)(path)


def read_height_map(
    source: Source, *, pixel_size: PixelSize | None = None, height_scale: float | str | None = None
) -> HeightMap:
    """Read a height file, a stack (whose heights are computed) or an array, as heights in µm.

    `pixel_size` is in µm, as one number, a pair or "0.5x0.8", and overrides the file's.
    `height_scale` multiplies the heights: 1000 for an array in millimetres.
    """
    given = validated(Overrides, {"pixel_size": pixel_size, "height_scale": height_scale})
    if isinstance(source, Stack):
        source = _computed(source)
    elif isinstance(source, str | os.PathLike) and (
        Path(source).is_dir() or Path(source).suffix.lower() in (".lp", ".dome")
    ):
        source = _computed(Path(source))
    notes: tuple[str, ...] = ()
    inputs: tuple[Path, ...] = ()
    if isinstance(source, HeightMap):
        path, stored = Path(source.name), Stored(source.heights, source.pixel_size, source.in_pixels)
        notes, inputs = source.notes, source.inputs
    elif isinstance(source, np.ndarray):
        path, stored = Path("the array"), Stored(source)
    else:
        stored, inputs = _read_file(path := Path(source)), (path,)
    check_shape(path, stored.heights.shape)
    if stored.heights.dtype.kind not in "fiu":
        raise RtilabError(f"{path} holds values of type {stored.heights.dtype}, not heights")
    if stored.heights.dtype.kind != "f" and given.height_scale is None:
        raise RtilabError(f"{path} holds whole numbers; give `height_scale`, the µm in one step")
    size = given.pixel_size or stored.pixel_size
    if size and not all(1e-12 < step < 1e12 for step in size):
        raise RtilabError(f"{path} gives a pixel size of {size[0]:g} × {size[1]:g} µm; give `pixel_size`")
    gain = given.height_scale or 1.0
    if stored.in_pixels:
        if size is None:
            raise RtilabError(f"{path} has no scale, so its heights are in pixels; give `pixel_size` in µm")
        gain *= size[0]

    with np.errstate(invalid="ignore", over="ignore"):
        heights = np.array(stored.heights.squeeze(), np.float64, order="C")
        heights *= gain
    holes = ~(np.abs(heights) < _LARGEST_HEIGHT) | np.ma.getmask(stored.heights.squeeze())
    if np.count_nonzero(~holes) < 4:
        raise RtilabError(f"{path} has fewer than 4 measured points")
    heights[holes] = np.nan
    return HeightMap(heights, size and (float(size[0]), float(size[1])), str(path), notes, inputs=inputs)
