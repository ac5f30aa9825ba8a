"""What a camera's EXIF says about a frame. A tag that is missing or malformed says nothing."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple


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
