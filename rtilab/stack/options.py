"""The options that analyses of a stack share, so that each means the same everywhere."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator

from rtilab.core.analysis import Flag
from rtilab.core.arrays import Array
from rtilab.core.documents import Document, Number, checked_by
from rtilab.core.errors import RtilabError
from rtilab.stack.encoding import named_encoding
from rtilab.stack.folder_calibration import calibration_in
from rtilab.stack.images import ImageInfo
from rtilab.stack.region import ArrayImage, Region, parse_region, read_mask, region_in_frame


def _image(given: Any) -> Path | ArrayImage:
    if isinstance(given, np.ndarray):
        return ArrayImage(given.copy())
    try:
        return given if isinstance(given, ArrayImage) else Path(given)
    except TypeError:
        raise ValueError("should be a file's path or an array") from None


def _encoding(name: str) -> str:
    named_encoding(name)
    return name


def _scale(scale: float) -> float:
    if not 1e-6 <= scale <= 1e3:
        raise ValueError(f"the scale is millimetres per pixel and must be 0.000001 to 1000, not {scale}")
    return scale


def _calibration_file(path: Path) -> Path:
    if path.is_dir() and not (path := calibration_in(path) or path).is_file():
        raise ValueError(f"{path} holds no calibration; 'rtilab calibrate' makes one")
    return path


Rectangle = Annotated[Region, BeforeValidator(checked_by(parse_region))]
ImageSource = Annotated[Path | ArrayImage, PlainValidator(_image), PlainSerializer(str, when_used="json")]
EncodingName = Annotated[
    Annotated[str, AfterValidator(checked_by(_encoding))] | None,
    Flag("NAME", "srgb, linear or a gamma; overrides the files' own."),
]


class StackOptions(Document):
    """How to read the frames: the keywords of `open_stack`."""

    encoding: EncodingName = None
    scale: Annotated[
        Annotated[Number, AfterValidator(_scale)] | None, Flag("MM", "Millimetres per pixel.")
    ] = None

    skip: Annotated[
        tuple[str, ...],
        BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
        Flag("NAME", "Leave out this frame; may be repeated.", repeats=True),
    ] = ()
    calibration: Annotated[
        Annotated[Path, AfterValidator(_calibration_file)] | None,
        Flag("FILE", "The calibration.yaml of another folder from the same dome."),
    ] = None
    white: Annotated[Rectangle | None, Flag("X,Y,W,H", "Balance the colour on this white or grey patch.")] = (
        None
    )
    chart: Annotated[bool, Flag("", "Correct the colour by a ColorChecker in the frame.")] = False
    no_align: Annotated[bool, Flag("", "Take the frames as they lie, even if they moved.")] = False
    trust_lights: Annotated[bool, Flag("", "Use the lights even if they do not fit the pictures.")] = False

    def reading(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in StackOptions.model_fields}


class RegionOptions(Document):
    roi: Annotated[Rectangle | None, Flag("X,Y,W,H", "Work on this rectangle only.")] = None

    def region(self, info: ImageInfo) -> Region:
        return region_in_frame(self.roi, info.width, info.height)


class MaskOptions(RegionOptions):
    exclude: Annotated[
        tuple[Rectangle, ...], Flag("X,Y,W,H", "Leave this rectangle out; may be repeated.", repeats=True)
    ] = ()
    mask: Annotated[ImageSource | None, Flag("FILE", "A frame-sized image, white where to work.")] = None

    def inside(self, info: ImageInfo) -> Array:
        """Which pixels of the region take part."""
        region = self.region(info)
        if self.mask:
            inside = read_mask(self.mask, info.width, info.height, info.orientation)[region.slices].copy()
        else:
            inside = np.ones((region.height, region.width), bool)
        for rectangle in self.exclude:
            inside[rectangle.relative_to(region).slices] = False
        if not inside.any():
            raise RtilabError("the mask and the excluded areas leave nothing of the region")
        return inside
