"""What a camera's EXIF says about a frame. A tag that is missing or malformed says nothing."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rtilab.core.arrays import Array

# Cameras step by a sixth of a stop or more; phones report the same exposure a little differently.
LEAST_DIFFERENCE = 1.03


class Exposure(NamedTuple):
    seconds: float | None = None
    iso: float | None = None
    f_number: float | None = None
    has_flash: bool = False


def exposure_in(tags: Mapping[str, Any]) -> Exposure:
    """From tags by their names in the standard."""
    flash = int(_positive(tags.get("Flash")) or 0)
    names = ("ExposureTime", "ISOSpeedRatings", "FNumber")
    seconds, iso, f_number = (_positive(tags.get(name)) for name in names)
    return Exposure(seconds, iso, f_number, bool(flash & 1))


def relative_exposures(exposures: Sequence[Exposure]) -> Array | None:
    """How much light the camera took in for each frame, with a median of 1. None if they are alike."""
    light = np.ones(len(exposures))
    # A flash is over long before the shutter closes.
    powers = {"iso": 1, "f_number": -2} | (
        {} if any(each.has_flash for each in exposures) else {"seconds": 1}
    )
    for name, power in powers.items():
        values = [getattr(each, name) for each in exposures]
        if known := [value for value in values if value]:
            light *= np.array([value or np.median(known) for value in values]) ** power
    return light / np.median(light) if light.max() > LEAST_DIFFERENCE * light.min() else None


def is_adobe_rgb(tags: Mapping[str, Any]) -> bool:
    """Cameras embed no profile. They call the colour space uncalibrated, and name DCF's option file."""
    space = tags.get("ColorSpace")
    return space == 2 or (space == 0xFFFF and tags.get("InteropIndex") == "R03")


def tags_of(exif: Any) -> dict[str, Any]:
    """By name, from Pillow's EXIF object."""
    from PIL.ExifTags import IFD, TAGS

    tags = dict(exif)
    for directory in (IFD.Exif, IFD.Interop):
        with suppress(KeyError, TypeError, ValueError, OSError):
            tags |= exif.get_ifd(directory)
    return {TAGS.get(number, ""): value for number, value in tags.items()}


def _positive(value: Any) -> float | None:
    with suppress(TypeError, ValueError, ZeroDivisionError, IndexError):
        number = value[0] / value[1] if isinstance(value, tuple) else float(value)
        return number if 0 < number < math.inf else None
    return None
