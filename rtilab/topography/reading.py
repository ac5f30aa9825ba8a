"""Read a height map from any source, with the user's corrections."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field

from rtilab.core.analysis import Flag
from rtilab.core.arrays import Array
from rtilab.core.documents import Document, Number, one_of, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.shape.heights import HeightMap
from rtilab.stack.stack import Stack
from rtilab.topography.formats import read_height_file
from rtilab.topography.formats.stored import UM_PER, Stored, check_shape

Source: TypeAlias = PathLike | Array | HeightMap | Stack
PixelSize: TypeAlias = float | tuple[float, float] | str
Positive = Annotated[Number, Field(gt=1e-12, lt=1e12)]
# Instruments mark a missing point with a huge number. No real height is 10 km.
_LARGEST_HEIGHT = 1e10
# From a tunnelling microscope's pixel to a laser scanner's.
_PIXEL_SIZES = (1e-6, 1e5)
_MOST_DEPTH_IN_WIDTHS = 100
# In any unit but metres, a step below this would be too fine for an instrument that uses that unit.
_FINEST_STEP_IN_MM = 1e-5
_LEAST_RELIEF_IN_UM = 1e-3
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
    unit: Annotated[
        Annotated[str, one_of("nm", "um", "µm", "μm", "mm", "m")] | None,
        Flag("UNIT", "nm, um, mm or m: the unit of a file that names none."),
    ] = None
    channel: Annotated[str | None, Flag("NAME", "Name or number of the channel to read (the heights).")] = (
        None
    )

    def overrides(self) -> dict[str, Any]:
        """The keyword arguments of `read_height_map`."""
        return {name: getattr(self, name) for name in Overrides.model_fields}


@dataclass(frozen=True, eq=False)
class ChannelMap(HeightMap):
    """A height map that its file gives a name."""

    channel: str = ""

    def extent(self) -> dict[str, Any]:
        return super().extent() | {"channel": self.channel}

    def __str__(self) -> str:
        return f"{super().__str__()}, channel {self.channel}"


def _computed(stack: Path | Stack) -> HeightMap:
    from rtilab.shape.api import compute_heights

    with _ONE_STACK_AT_A_TIME:
        return compute_heights(stack)


def _relief(heights: Array) -> float:
    """The range of the heights, without spikes."""
    sample = heights.ravel()[:: 1 + heights.size // 100_000]
    known = sample[~np.isnan(sample)]
    return float(np.ptp(np.percentile(known, (1, 99)))) if len(known) else 0


def _missing_unit(path: Path, stored: Stored, relief: float) -> tuple[str, str]:
    """The one unit that makes sense, and a note that says so."""
    if stored.is_usually_um and not 0 < relief < _LEAST_RELIEF_IN_UM:
        return "um", "the file names no unit, so heights are taken as µm; `unit` says otherwise"
    step = max(stored.bare_steps or [np.inf])
    if step < _FINEST_STEP_IN_MM and relief < step * max(stored.heights.shape):
        return "m", f"the file names no unit; steps of {step:.3g} are taken as metres; `unit` says otherwise"
    raise RtilabError(
        f"{path} names no unit for its heights, which span {relief:.3g}; give `unit` as nm, um, mm or m"
    )


def _in_microns(path: Path, stored: Stored, given: Overrides) -> Stored:
    """Scales the heights in place."""
    gain, size, notes = given.height_scale or 1.0, stored.pixel_size, stored.notes
    if not stored.has_unit and (given.unit or not given.height_scale):
        unit, note = (given.unit, "") if given.unit else _missing_unit(path, stored, _relief(stored.heights))
        gain, notes = gain * UM_PER[unit], (*notes, note) if note else notes
        if steps := stored.bare_steps:
            size = steps[0] * UM_PER[unit], steps[1] * UM_PER[unit]
    size = given.pixel_size or size
    if size and not all(_PIXEL_SIZES[0] <= step <= _PIXEL_SIZES[1] for step in size):
        raise RtilabError(
            f"{path}: no instrument has pixels of {size[0]:g} × {size[1]:g} µm; "
            f"give `pixel_size` in µm, from {_PIXEL_SIZES[0]:g} to {_PIXEL_SIZES[1]:g}"
        )
    if stored.in_pixels:
        if size is None:
            raise RtilabError(f"{path} has no scale, so its heights are in pixels; give `pixel_size` in µm")
        gain *= size[0]
    heights = np.multiply(stored.heights, gain, out=stored.heights)
    width = max(np.multiply(size, heights.shape[::-1])) if size else np.inf
    relief = 0 if given.height_scale else _relief(heights)
    if relief and not _PIXEL_SIZES[0] <= relief <= _MOST_DEPTH_IN_WIDTHS * width:
        raise RtilabError(
            f"{path}: heights that span {relief:.4g} µm make no sense at its size, so a unit is wrong; "
            "give `pixel_size` in µm, or `height_scale`"
        )
    return replace(stored, pixel_size=size and (float(size[0]), float(size[1])), notes=notes)


def read_height_map(
    source: Source,
    *,
    pixel_size: PixelSize | None = None,
    height_scale: float | str | None = None,
    unit: str | None = None,
    channel: str | int | None = None,
) -> HeightMap:
    """Read heights, and convert them to µm.

    Parameters
    ----------
    source : path, (H, W) array, HeightMap or Stack
        A height file, an array with its top row first and NaN for holes, or a stack whose heights are
        computed.
    pixel_size : float, (x, y) or str, optional
        In µm, such as 0.5 or "0.5x0.8". It overrides the file's.
    height_scale : float, optional
        Multiplies the heights: the µm in one step of a file of whole numbers.
    unit : "nm", "um", "mm" or "m", optional
        That of an array, or of all lengths in a file that names none.
    channel : str or int, optional
        The name, or the number from 1, of one of a file's maps. By default, the heights.

    Returns
    -------
    HeightMap
        `heights` is (H, W) in µm, with the top row first and NaN for holes.
    """
    choices = {"pixel_size": pixel_size, "height_scale": height_scale, "unit": unit, "channel": channel}
    given = validated(Overrides, choices)
    if isinstance(source, Stack):
        source = _computed(source)
    elif isinstance(source, str | os.PathLike) and (
        Path(source).is_dir() or Path(source).suffix.lower() in (".lp", ".dome")
    ):
        source = _computed(Path(source))
    inputs: tuple[Path, ...] = ()
    if isinstance(source, HeightMap):
        path, inputs = Path(source.name), source.inputs
        stored = Stored(source.heights, source.pixel_size, source.in_pixels, notes=source.notes)
    elif isinstance(source, np.ndarray):
        path, stored = Path("the array"), Stored(source, has_unit=not given.unit)
    else:
        stored, inputs = read_height_file(path := Path(source), given.channel), (path,)
    check_shape(path, stored.heights.shape)
    if stored.heights.dtype.kind not in "fiu":
        raise RtilabError(f"{path} holds values of type {stored.heights.dtype}, not heights")
    if stored.heights.dtype.kind != "f" and not (given.height_scale or given.unit):
        raise RtilabError(
            f"{path} holds whole numbers, as a picture does; if they are heights, give `height_scale`, "
            "the µm in one step"
        )
    with np.errstate(invalid="ignore"):
        heights = np.array(stored.heights.squeeze(), np.float64, order="C")
    holes = ~(np.abs(heights) < _LARGEST_HEIGHT) | np.ma.getmask(stored.heights.squeeze())
    if np.count_nonzero(~holes) < 4:
        raise RtilabError(f"{path} has fewer than 4 measured points")
    heights[holes] = np.nan
    stored = _in_microns(path, replace(stored, heights=heights), given)
    facts = heights, stored.pixel_size, str(path), stored.notes
    if stored.channel.lower() in ("", "default"):
        return HeightMap(*facts, inputs=inputs)
    return ChannelMap(*facts, inputs=inputs, channel=stored.channel)
