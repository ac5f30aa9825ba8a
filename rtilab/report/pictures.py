"""The pictures in a report: the viewer's textures, and stills for paper."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image

from rtilab.condition.findings import marked, shrunk
from rtilab.condition.visit import Visit
from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map, together
from rtilab.learning.label_maps import Key, LabelMap, number_places
from rtilab.publish.figure import scale_bar
from rtilab.relight.fitting import fit
from rtilab.relight.model import Relightable
from rtilab.relight.web_folder import describe
from rtilab.segment.result import Segmentation
from rtilab.shape.normals import as_colours
from rtilab.stack.lights import angles, direction
from rtilab.stack.pictures import brightened_render, brightness_for, stack_picture
from rtilab.stack.pixels import pooled
from rtilab.stack.planes import Planes

STILL_SIDE = 1100
FIRST_AZIMUTH = 135
# The page, and then mail, each make the pictures a third larger. Only a larger --size exceeds this.
_LAYER_BYTES_PER_PIXEL = 1.5
_LAYER_BYTES = 6_500_000
_OVERLAY_TITLES = {"cracks": "Cracks, pits and lifted flakes", "changes": "Changes between the visits"}
_BAND_TITLES = {"uv": "Ultraviolet fluorescence", "ir": "Infrared"}
_NORMALS_CAPTION = "Red faces right, green faces up, blue faces the camera."
_QUALITIES = (92, 85, 75, 60, 45)


@dataclass(frozen=True)
class Still:
    title: str
    caption: str
    source: str
    shape: float
    """Width over height."""
    bar: tuple[float, str]
    keys: Sequence[Key]
    numbers: Sequence[tuple[Key, float, float]]
    """Each with its place from the left and the top, in per cent."""


@dataclass(frozen=True)
class Pictures:
    viewer: dict[str, Any]
    """What viewer.js reads."""
    stills: list[Still]
    samples: dict[int, Array]
    """By label: a piece of the object that lies within the class."""


def png_source(image: Array) -> str:
    return _source("png", imagecodecs.png_encode(np.ascontiguousarray(image)))


def jpeg_source(image: Array, quality: int = 85) -> str:
    pixels = np.ascontiguousarray(image)
    return _source("jpeg", imagecodecs.jpeg8_encode(pixels, quality, subsampling="444", optimize=True))


def _source(kind: str, data: bytes | bytearray) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def viewer_data(visit: Visit, overlays: Mapping[str, LabelMap]) -> tuple[dict[str, Any], Relightable]:
    """What viewer.js needs to relight a visit and show `overlays` on it, with no classes yet."""
    planes, factor = visit.planes, visit.factor
    image, lamps = fit(planes).in_memory(), planes.lights.directions
    first_light = direction(FIRST_AZIMUTH, _elevations(lamps)[1])
    return {
        **textures(image, visit.normals),
        "labels": png_source(np.zeros((1, 1), np.uint8)),
        "anomaly": None,
        "classes": [],
        "overlays": [
            {
                "mode": mode,
                "labels": png_source(shrunk(marks, planes.region, factor)),
                "classes": [key._asdict() for key in marks.keys],
                "caption": f"{_OVERLAY_TITLES[mode]}.",
            }
            for mode, marks in overlays.items()
        ],
        "lamps": lamps.round(3).tolist(),
        "light": first_light.tolist(),
        "exposure": brightness_for(image.render(first_light)),
        "origin": planes.region[:2],
        "factor": factor,
        "mmPerPixel": planes.stack.scale_mm,
    }, image


def textures(image: Relightable, normals: Array) -> dict[str, Any]:
    return {
        "model": describe(image),
        "layers": _layer_sources(image),
        "normals": jpeg_source(as_colours(normals)),
    }


def _elevations(lamps: Array) -> list[float]:
    """Low, middle and high."""
    return list(map(float, np.percentile(angles(lamps)[1], [15, 50, 75]).clip(15, 70).round()))


def make_pictures(planes: Planes, result: Segmentation, overlays: Mapping[str, LabelMap]) -> Pictures:
    """From the display layer of `planes`."""
    visit, region = Visit.of(planes), planes.region
    (viewer, image), factor = viewer_data(visit, overlays), visit.factor
    labels, anomaly = result.labelling.labels[::factor, ::factor], result.labelling.anomaly
    keys, places = result.label_map().keys, number_places(labels)
    viewer |= {
        "labels": png_source(labels),
        # The highest score in each box, so that shrinking loses no small spot.
        "anomaly": None if anomaly is None else png_source(pooled(anomaly, factor, np.maximum) & 0xF8),
        "classes": [key._asdict() | {"places": places.get(key.label, [])} for key in keys],
    }
    numbers = [
        (key, 100 * x / labels.shape[1], 100 * y / len(labels))
        for key in keys
        for x, y in places.get(key.label, [])
    ]

    def relit(azimuth: float, elevation: float) -> tuple[str, Array]:
        picture, gain = brightened_render(image.render(direction(azimuth, elevation)))
        caption = f"Computed for azimuth {azimuth}°, elevation {elevation:.0f}°; brightness × {gain}."
        return caption, picture

    low, _, high = _elevations(planes.lights.directions)
    (caption, lit), scale = relit(FIRST_AZIMUTH, high), result.stack.scale_mm
    still, whole = partial(_still, scale_bar(region.width, scale)), scale_bar(result.stack.info.width, scale)
    plates = [
        partial(still, "Light from the upper left", caption, lit),
        partial(still, "Low light from the right", *relit(10, low)),
        partial(still, "Surface normals", _NORMALS_CAPTION, as_colours(visit.normals)),
        partial(still, "Classes", "Numbered as in the table.", result.picture(), keys, numbers),
        *(
            partial(still, _OVERLAY_TITLES[mode], "", marked(lit, marks, region, factor), marks.keys)
            for mode, marks in overlays.items()
        ),
        *(
            partial(
                _still,
                whole,
                _BAND_TITLES.get(band, band),
                "The whole frame.",
                stack_picture(frames, STILL_SIDE),
            )
            for band, frames in result.stack.bands.items()
        ),
    ]
    samples = {label: _sample(lit, labels == label, *own[0]) for label, own in places.items()}
    return Pictures(viewer, together(*plates), samples)


def _sample(picture: Array, is_own: Array, x: int, y: int) -> Array:
    """The largest square about a place, up to a limit, that holds little of any other class."""
    for reach in (48, 32, 16, 8, 4, 2, 1, 0):
        window = slice(max(y - reach, 0), y + reach + 1), slice(max(x - reach, 0), x + reach + 1)
        if is_own[window].mean() > 0.9:
            break
    return picture[window]


def _still(
    bar: tuple[float, str],
    title: str,
    caption: str,
    picture: Array,
    keys: Sequence[Key] = (),
    numbers: Sequence[tuple[Key, float, float]] = (),
) -> Still:
    image = Image.fromarray(picture)
    image.thumbnail((STILL_SIDE, STILL_SIDE))
    return Still(
        title, caption, jpeg_source(np.asarray(image)), image.width / image.height, bar, keys, numbers
    )


def _layer_sources(image: Relightable) -> list[str]:
    """At the best quality that leaves the page small enough to mail."""
    layers = image.band(slice(None))
    allowed = max(_LAYER_BYTES, _LAYER_BYTES_PER_PIXEL * image.width * image.height) * 4 / 3
    for quality in _QUALITIES:
        sources = thread_map(partial(jpeg_source, quality=quality), layers, "Packing pictures")
        if sum(map(len, sources)) <= allowed:
            break
    return sources
