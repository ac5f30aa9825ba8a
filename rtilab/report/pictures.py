"""The pictures in a report: the viewer's textures, and stills for paper."""

import base64
from dataclasses import dataclass
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image

from rtilab.core.arrays import Array
from rtilab.core.threads import thread_map
from rtilab.relight.fitting import fit
from rtilab.relight.model import Relightable
from rtilab.relight.web_folder import describe
from rtilab.segment.result import Segmentation
from rtilab.shape.lamp_distance import with_distances
from rtilab.shape.normals import as_colours, solve_rows
from rtilab.stack.encoding import SRGB
from rtilab.stack.illumination import Illumination
from rtilab.stack.lights import angles, direction
from rtilab.stack.pixels import pooled, to_grey
from rtilab.stack.planes import Planes
from rtilab.stack.stack import Stack

STILL_SIDE = 1100
FIRST_AZIMUTH = 135
# The page, and then mail, each make the pictures a third larger. Only a larger --size exceeds this.
_LAYER_BYTES_PER_PIXEL = 1.5
_LAYER_BYTES = 6_500_000
_QUALITIES = (92, 85, 75, 60, 45)


@dataclass(frozen=True)
class Still:
    title: str
    caption: str
    source: str


@dataclass(frozen=True)
class Pictures:
    viewer: dict[str, Any]
    """What viewer.js reads."""
    stills: list[Still]


def png_source(image: Array) -> str:
    return _source("png", imagecodecs.png_encode(np.ascontiguousarray(image)))


def jpeg_source(image: Array, quality: int = 85) -> str:
    pixels = np.ascontiguousarray(image)
    return _source("jpeg", imagecodecs.jpeg8_encode(pixels, quality, subsampling="444", optimize=True))


def _source(kind: str, data: bytes | bytearray) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def make_pictures(planes: Planes, result: Segmentation) -> Pictures:
    """From the display layer of `planes`."""
    image, factor = fit(planes).in_memory(), planes.layers.display or 1
    elevations = angles(result.stack.lights.directions)[1]
    low, middle, high = np.percentile(elevations, [15, 50, 75]).clip(15, 70).round().tolist()
    first_light = direction(FIRST_AZIMUTH, middle)
    exposure = _exposure(image.render(first_light))
    normals, anomaly = _normal_map(planes, result.stack), result.labelling.anomaly
    viewer = {
        "model": describe(image),
        "layers": _layer_sources(image),
        "normals": jpeg_source(normals, 85),
        "labels": png_source(result.labelling.labels[::factor, ::factor]),
        # The highest score in each box, so that shrinking loses no small spot.
        "anomaly": None if anomaly is None else png_source(pooled(anomaly, factor, np.maximum) & 0xF8),
        "classes": [{"label": c.label, "name": c.name, "colour": c.display_colour} for c in result.classes],
        "light": first_light.tolist(),
        "exposure": exposure,
        "origin": planes.region[:2],
        "factor": factor,
        "mmPerPixel": result.stack.scale_mm,
    }

    def relit(title: str, azimuth: float, elevation: float) -> tuple[str, str, Array]:
        picture = image.render(direction(azimuth, elevation))
        gain = _exposure(picture)
        caption = f"Computed for azimuth {azimuth}°, elevation {elevation:.0f}°; brightness × {gain}."
        return title, caption, (np.arange(256) * gain).clip(0, 255).astype(np.uint8)[picture]

    plates = [
        relit("Light from the upper left", FIRST_AZIMUTH, high),
        relit("Low light from the right", 10, low),
        ("Surface normals", "Red faces right, green faces up, blue faces the camera.", normals),
        ("Classes", "Coloured as in the table.", result.picture()),
    ]
    return Pictures(viewer, thread_map(lambda plate: _still(*plate), plates))


def _normal_map(planes: Planes, stack: Stack) -> Array:
    """In 8-bit colours, with the same allowance for near lamps as `rtilab normals` makes."""
    illumination = with_distances(Illumination.of(stack), planes).after_flat_field()

    def grey(rows: slice) -> Array:
        block = planes.display.block(rows)
        return to_grey(block.reshape(-1, *block.shape[2:])).reshape(block.shape[:3])

    table, factor = SRGB.table(np.dtype(np.uint8)), planes.layers.display or 1
    return as_colours(solve_rows(grey, table, planes.region, illumination, factor=factor)[0])


def _still(title: str, caption: str, picture: Array) -> Still:
    image = Image.fromarray(picture)
    image.thumbnail((STILL_SIDE, STILL_SIDE))
    return Still(title, caption, jpeg_source(np.asarray(image)))


def _exposure(picture: Array) -> float:
    """Stacks are exposed for their highlights, so most want brightening."""
    return round(float(np.clip(225 / max(np.percentile(picture[::3, ::3].max(2), 99), 1), 1, 4)), 1)


def _layer_sources(image: Relightable) -> list[str]:
    """At the best quality that leaves the page small enough to mail."""
    layers = image.band(slice(None))
    allowed = max(_LAYER_BYTES, _LAYER_BYTES_PER_PIXEL * image.width * image.height) * 4 / 3
    for quality in _QUALITIES:
        sources = thread_map(partial(jpeg_source, quality=quality), layers, "Packing pictures")
        if sum(map(len, sources)) <= allowed:
            break
    return sources
