"""What the checks need to know of one shot, from a reduced picture."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.stack.encoding import LINEAR, full_scale
from rtilab.stack.frame import CLIPPED_LEVEL, Frame
from rtilab.stack.glimpse import Glimpses
from rtilab.stack.images import ImageInfo, inspect_image, read_reduced
from rtilab.stack.raw import UnknownRaw, check_raw, is_raw
from rtilab.stack.shifts import blurred

PICTURE_SIDE = 768
# In a smaller picture, every tile of the alignment would hold the outline of a round object.
SMALLEST_PICTURE_SIDE = 240
THUMBNAIL_SIDE = 160
MOST_OBLONG = 50
EXIF_BLOCK = 0x8769
EXPOSURE_TAGS = {"shutter": 0x829A, "aperture": 0x829D, "ISO": 0x8827, "focal length": 0x920A}
# Two shots under one light may differ by this share of their brightness, in all and from place to place.
SAME_BRIGHTNESS = 0.12
SAME_SHADING = 0.04
# In linear light; about one step of an 8-bit JPEG near black.
FAINTEST = 2e-4


@dataclass(frozen=True, eq=False)
class Look:
    sha256: str
    layout: str
    exposure: dict[str, float]
    """From EXIF; empty if the file has none."""
    thumbnail: Array
    """The brightest channel in linear light."""
    level: float
    clipped: float

    @property
    def is_blank(self) -> bool:
        """Nearly black, and nothing but noise."""
        return self.level < 0.01 and _structure(self.thumbnail - self.level) < FAINTEST

    def softened(self, picture: Array) -> "Look":
        """As if the shot were this H × W picture, without the finest detail, which resampling changes."""
        factor = picture.shape[1] / self.thumbnail.shape[1]
        thumbnail = _reduced(blurred(picture, 1.5 * factor), THUMBNAIL_SIDE, least=round(factor))
        return replace(self, thumbnail=thumbnail, level=float(thumbnail.mean()))

    def difference(self, other: "Look") -> float:
        """How much the shading differs beyond noise and overall brightness, as a share of the brightness."""
        if self.thumbnail.shape != other.thumbnail.shape:
            return math.inf
        residue = self.thumbnail - other.thumbnail * ((self.level + 1e-9) / (other.level + 1e-9))
        return max(_structure(residue) - FAINTEST, 0) / (self.level + 1e-9)

    def matches(self, other: "Look", shading: float = SAME_SHADING) -> bool:
        """Whether the two could be shots of one object under one light."""
        allowed = SAME_BRIGHTNESS * max(self.level, other.level) + FAINTEST
        return abs(self.level - other.level) <= allowed and self.difference(other) <= shading

    def against(self, other: "Look", ratio: float) -> tuple[float, float]:
        """For a shot at `ratio` times the exposure: the stops that it is too bright, and how unlike it is."""
        ours, theirs = self.thumbnail * min(ratio, 1), other.thumbnail / max(ratio, 1)
        # Only what is neither clipped in the longer one nor lost in the shorter one can be compared.
        is_sound = (self.thumbnail if ratio < 1 else other.thumbnail) < 0.6
        if (is_sound := is_sound & (np.maximum(ours, theirs) > 10 * FAINTEST)).mean() < 0.01:
            return 0, 0
        ours, theirs = (np.sqrt(each[is_sound].clip(FAINTEST)) for each in (ours, theirs))
        return 2 * math.log2(theirs.mean() / ours.mean()), float(
            np.std(theirs / theirs.mean() - ours / ours.mean())
        )


def _structure(picture: Array) -> float:
    """The root mean square of what neighbouring pixels share, which leaves out noise."""
    shared = max(
        abs(float((picture[1:] * picture[:-1]).mean())), abs(float((picture[:, 1:] * picture[:, :-1]).mean()))
    )
    chance = 5 * float((picture * picture).mean()) / math.sqrt(picture.size)
    return math.sqrt(max(shared - chance, 0))


def _reduced(picture: Array, side: int, least: int = 1) -> Array:
    return np.asarray(Image.fromarray(picture).reduce(max(least, math.ceil(max(picture.shape) / side))))


def glimpse_at(pictures: Sequence[Frame], planned: int) -> Glimpses:
    """What the stack's alignment takes from these pictures, if they were among `planned` frames."""
    glimpses = Glimpses(pictures[0].info, planned)
    for index, picture in enumerate(pictures):
        glimpses.take(index, picture)
    return glimpses


def read_exposure(path: Path) -> dict[str, float]:
    # Pillow opens no RAW file, and a broken EXIF block does the picture no harm.
    with suppress(OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError):
        with Image.open(path) as image:
            tags = image.getexif().get_ifd(EXIF_BLOCK)
        values = {name: float(np.ravel(tags.get(tag, 0))[0]) for name, tag in EXPOSURE_TAGS.items()}
        return {name: value for name, value in values.items() if value > 0}
    return {}


def _describe_twin(path: Path) -> str:
    try:
        check_raw(path) if is_raw(path) else None
    except UnknownRaw:
        return f"an unreadable {path.suffix} file"
    return f"a {path.suffix} file"


def look_at(files: list[Path], sha256: str) -> tuple[Look, Frame]:
    """A shot's look, and a larger picture for finding movement. Raises if a file is damaged."""
    image, *twins = files
    info = inspect_image(image)
    if min(info.width, info.height) < max(8, max(info.width, info.height) / MOST_OBLONG):
        raise RtilabError(f"{image} is too small or narrow to check: {info.layout}")
    stored = read_reduced(image, PICTURE_SIDE * 2 // 3)
    step = max(1, max(stored.shape) // (2 * PICTURE_SIDE))
    brightest = np.maximum.reduce(list(np.moveaxis(np.atleast_3d(stored[::step, ::step]), 2, 0)))
    picture = _reduced(info.encoding.to_linear(brightest), PICTURE_SIDE)
    thumbnail = _reduced(picture, THUMBNAIL_SIDE, least=2)
    if (factor := math.ceil(SMALLEST_PICTURE_SIDE / max(picture.shape))) > 1:
        size = picture.shape[1] * factor, picture.shape[0] * factor
        picture = np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC))
    layout = " with ".join([f"{info.layout} {image.suffix}", *map(_describe_twin, twins)])
    clipped = float((brightest >= CLIPPED_LEVEL * full_scale(info.dtype)).mean())
    look = Look(sha256, layout, read_exposure(image), thumbnail, float(thumbnail.mean()), clipped)
    return look, Frame(picture, ImageInfo(picture.shape[1], picture.shape[0], False, picture.dtype, LINEAR))
