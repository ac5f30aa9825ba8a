"""A map of labels as polygons."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
from contourpy import contour_generator

from rtilab.condition.findings import Units
from rtilab.core.analysis import Analysis, Result
from rtilab.core.arrays import Array
from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file, writing
from rtilab.core.text import printable
from rtilab.core.version import VERSION
from rtilab.learning.label_maps import OVERLAY_SIDE, Key, LabelMap
from rtilab.stack.pictures import factor_for_side

KIND = "outlines"
SUFFIXES = (".geojson", ".json", ".svg")


def polygons_of(mask: Array) -> Iterator[tuple[int, list[Array]]]:
    """Each connected area's pixels and closed rings, the outer first. (0, 0) is the top left corner."""
    _, owners, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    for owner, (x, y, width, height, pixels) in enumerate(boxes[1:].tolist(), 1):
        own = np.pad(owners[y : y + height, x : x + width] == owner, 1)
        # Just over a half keeps apart the pixels that touch only at a corner, so that no ring meets another.
        rings = contour_generator(z=own, line_type="Separate").lines(0.501)
        corners = [_corners(np.asarray(ring)) + np.array([x - 0.5, y - 0.5]) for ring in rings]
        yield pixels, sorted(corners, key=lambda ring: ring[:, 0].min())


def _corners(ring: Array) -> Array:
    points = ring[:-1].round(1)
    is_corner = abs(np.roll(points, 1, axis=0) + np.roll(points, -1, axis=0) - 2 * points).any(axis=1)
    return np.vstack([points[is_corner], points[is_corner][:1]])


@dataclass(frozen=True, eq=False)
class Outlines(Result):
    source: LabelMap
    areas: list[tuple[Key, int, list[Array]]]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: LabelMap) -> "Outlines":
        return cls(
            source, [(key, *each) for key in source.keys for each in polygons_of(source.labels == key.label)]
        )

    def figures(self) -> dict[str, int]:
        return {"labels": len(self.source.keys), "polygons": len(self.areas)}

    def rows(self) -> list[dict[str, int]]:
        return [self.figures()]

    def summary(self) -> dict[str, Any]:
        height, width = self.source.labels.shape
        about = {
            "format": "rtilab-outlines",
            "version": 1,
            "rtilab": VERSION,
            "width": width,
            "height": height,
        }
        return about | {"scale_mm": self.source.scale_mm, **self.figures()}

    def picture(self) -> Array:
        step = factor_for_side(self.source.labels.shape, OVERLAY_SIDE)
        return self.source.palette().take(self.source.labels[::step, ::step], axis=0)

    def save(self, out: PathLike) -> None:
        """As GeoJSON or SVG, by the suffix."""
        _check_suffix(path := Path(out))
        with writing(path, KIND) as scratch:
            scratch.write_bytes(self._svg() if path.suffix.lower() == ".svg" else self._geojson())

    def _geojson(self) -> bytes:
        units = Units(self.source.scale_mm)
        features = [
            {
                "type": "Feature",
                "properties": {**key._asdict(), "pixels": pixels, **units.areas(area=pixels)},
                "geometry": {"type": "Polygon", "coordinates": [ring.tolist() for ring in rings]},
            }
            for key, pixels, rings in self.areas
        ]
        collection = {"type": "FeatureCollection", "rtilab": self.summary(), "features": features}
        return json.dumps(collection, separators=(",", ":")).encode()

    def _svg(self) -> bytes:
        (height, width), scale = self.source.labels.shape, self.source.scale_mm
        size = (f"{side * scale:.6g}mm" if scale else str(side) for side in (width, height))
        root = ElementTree.Element("svg", dict(zip(("width", "height"), size, strict=True)))
        root.attrib |= {"xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {width} {height}"}
        ElementTree.SubElement(root, "metadata").text = json.dumps(self.summary())
        groups = {}
        for key in self.source.keys:
            style = {"fill": key.colour, "fill-opacity": "0.35", "fill-rule": "evenodd", "stroke": key.colour}
            groups[key] = ElementTree.SubElement(root, "g", style, id=f"label-{key.label}")
            ElementTree.SubElement(groups[key], "title").text = printable(key.name)
        for key, _, rings in self.areas:
            steps = ("M" + " ".join(f"{x:g},{y:g}" for x, y in ring[:-1].tolist()) + "Z" for ring in rings)
            ElementTree.SubElement(groups[key], "path", d="".join(steps))
        return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise RtilabError(f"{path}: {unknown('kind of outline file', path.suffix, SUFFIXES)}")


def trace_outlines(labels: PathLike | LabelMap, out: PathLike | None = None) -> Outlines:
    """Trace each connected area of a map as a polygon with its holes.

    Parameters
    ----------
    labels : path or LabelMap
        An 8-bit TIFF such as labels.tif, or a result's `label_map()`.
    out : path, optional
        The .geojson or .svg file to write.

    Returns
    -------
    Outlines
        Each ring is an (n, 2) array of x and y, in pixels from the top left corner, with y down.
    """
    if out is not None:
        _check_suffix(Path(out))
        check_file(out, KIND)
    outlines = Outlines.of(labels if isinstance(labels, LabelMap) else LabelMap.read(Path(labels)))
    if out is not None:
        outlines.save(out)
    return outlines


OUTLINES = Analysis(
    Document,
    trace_outlines,
    ("polygons",),
    "label maps",
    writes="FILE",
    name_in_batch=lambda _: "outlines.geojson",
)
