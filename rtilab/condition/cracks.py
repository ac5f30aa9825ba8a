"""Cracks, pits and lifted flakes, from the relief alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import Field

from rtilab.condition.findings import Units, box_columns, marked, rounded, write_table
from rtilab.condition.grooves import Grooves, find_grooves
from rtilab.condition.pits import find_patches
from rtilab.core.analysis import Analysis, Flag, Result, input_files
from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.files import PathLike, write_json
from rtilab.core.outputs import check_folder, filling
from rtilab.core.threads import thread_map
from rtilab.learning.label_maps import OVERLAY_SIDE, Key, LabelMap
from rtilab.shape.api import check_lights
from rtilab.shape.lamp_distance import with_distances
from rtilab.shape.normals import solve_rows
from rtilab.stack.illumination import Illumination
from rtilab.stack.images import write_png
from rtilab.stack.opening import open_stack
from rtilab.stack.options import MaskOptions, StackOptions
from rtilab.stack.pictures import factor_for_side, mean_picture
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from rtilab.stack.stack import Stack, stack_figures

KIND = "cracks"
CRACK, PIT, FLAKE = Key(1, "crack", "#ff2050"), Key(2, "pit", "#00b8ff"), Key(3, "lifted flake", "#ffd000")
MAPS = ("cracks.tif", "centre-lines.tif", "pits-and-flakes.tif")
FILES = (*MAPS, "cracks.csv", "pits-and-flakes.csv", "cracks.png", "cracks.json")
WIDEST_SHARE = 1 / 64
"""Of the frame's longer side. A wider hollow is taken for part of the object's shape."""
_PIXELS_ACROSS = 4
_PATCH_SIDE = 1400
# Black velvet is darker than this share of the object, and black paint is not.
_DARKEST = 0.02
_MOST_PRINTED = 10


class CrackOptions(StackOptions, MaskOptions):
    widest: Annotated[
        Annotated[int, Field(ge=1, le=1000)] | None,
        Flag("PIXELS", "About the widest crack to find (default: 1/64 of the frame)."),
    ] = None


@dataclass(frozen=True, eq=False)
class Cracks(Result):
    """Maps are of `region`; the lists give places in the frame."""

    stack: Stack
    region: Region
    labels: Array
    """0 for none, 1 a crack, 2 a pit and 3 a lifted flake."""
    centre_lines: Array
    cracks: list[dict[str, Any]]
    """Each connected crack or network, the longest first."""
    patches: list[dict[str, Any]]
    """Pits and lifted flakes, the largest first."""
    totals: dict[str, Any]
    photograph: Array
    options: CrackOptions

    @property
    def notes(self) -> list[str]:
        return [*self.stack.notes, *Units(self.stack.scale_mm).notes]

    def label_map(self) -> LabelMap:
        return self._in_frame(self.labels, CRACK, PIT, FLAKE)

    def _in_frame(self, labels: Array, *keys: Key) -> LabelMap:
        shape = self.stack.info.height, self.stack.info.width
        return LabelMap(self.region.placed(labels.view(np.uint8), shape), keys, self.stack.scale_mm)

    def summary(self) -> dict[str, Any]:
        options = self.options.model_dump(mode="json")
        return {
            "format": 1,
            **self.stack.provenance(),
            "notes": self.notes,
            "options": options,
            **self.totals,
        }

    def figures(self) -> dict[str, object]:
        return stack_figures(self.summary(), *self.totals)

    def heading(self) -> str:
        unit, totals = Units(self.stack.scale_mm).name, self.totals
        return (
            f"cracks: {totals['cracks']}, {totals[f'length_{unit}']:g} {unit} in all, "
            f"{totals[f'density_per_{unit}']:g} {unit} per {unit}²; "
            f"pits: {totals['pits']}; lifted flakes: {totals['flakes']}"
        )

    def rows(self) -> list[dict[str, Any]]:
        return self.cracks[:_MOST_PRINTED]

    def picture(self) -> Array:
        factor = factor_for_side(self.labels.shape, OVERLAY_SIDE)
        return marked(self.photograph, self.label_map(), self.region, factor)

    def save(self, folder: PathLike) -> None:
        """Write the result. If that fails, an earlier result in the folder stays whole."""
        units = Units(self.stack.scale_mm)
        writers: tuple[Callable[[Path], None], ...] = (
            self._in_frame(self.labels == CRACK.label, CRACK).write,
            self._in_frame(self.centre_lines, CRACK._replace(name="centre line")).write,
            self._in_frame(self.labels * (self.labels != CRACK.label), PIT, FLAKE).write,
            partial(write_table, self.cracks, _crack_row(units, 0, 0, 0, 0, Region(0, 0, 0, 0))),
            partial(write_table, self.patches, _patch_row(units, 0, PIT, 0, Region(0, 0, 0, 0))),
            lambda path: write_png(path, self.picture()),
            lambda path: write_json(path, self.summary()),
        )
        with filling(folder, KIND, [*self.stack.files, *input_files(self.options)]) as scratch:
            thread_map(lambda job: job[0](scratch / job[1]), zip(writers, FILES, strict=True), "Writing")


def find_cracks(stack: PathLike | Stack, out: PathLike | None = None, **options: Any) -> Cracks:
    """Find grooves, pits and lifted flakes in the normals.

    Parameters
    ----------
    stack : path or Stack
        A capture folder, a folder of images or a light list.
    out : path, optional
        The folder to write.
    widest : int, optional
        About the widest crack, in pixels. By default 1/64 of the frame's longer side.
    roi : (x, y, width, height), optional
        The rectangle to search, in pixels from the top left corner.
    exclude : sequence of (x, y, width, height), optional
        Rectangles to leave out.
    mask : path or (H, W) array, optional
        Of the frame's size; white or true where to search.
    **options
        Those of `open_stack`.

    Returns
    -------
    Cracks
        Sizes are in mm if the scale is known, else in pixels. Each key ends in its unit.
    """
    given = validated(CrackOptions, options)
    check_lights(stack := open_stack(stack, **given.reading()))
    inside = given.inside(stack.info)
    if out is not None:
        check_folder(out, KIND, FILES, [*stack.files, *input_files(given)])
    result = cracks_in(Planes.read(stack, given.region(stack.info), Layers()), inside, given)
    if out is not None:
        result.save(out)
    return result


def cracks_in(planes: Planes, inside: Array | None = None, options: CrackOptions | None = None) -> Cracks:
    """From frames that are decoded already. `inside` marks the pixels of their region to search."""
    stack, region, options = planes.stack, planes.region, options or CrackOptions()
    inside = np.ones(planes.shape, bool) if inside is None else inside
    widest = options.widest or WIDEST_SHARE * max(stack.info.width, stack.info.height)
    slopes, inside = _slopes(planes, inside)
    grooves, patches = _search(slopes, inside, widest)
    labels, centre_lines, grooves = _drawn(grooves, planes.shape)
    units = Units(stack.scale_mm)
    cracks, measures = _measured(labels, grooves, units, region, max(int(np.count_nonzero(inside)), 1))
    rows = _drawn_patches(labels, patches, units, region)
    pits = sum(row["kind"] == PIT.name for row in rows)
    totals = {"cracks": len(cracks), **measures, "pits": pits, "flakes": len(rows) - pits}
    photograph = mean_picture(planes, factor_for_side(planes.shape, OVERLAY_SIDE))
    return Cracks(stack, region, labels, centre_lines, cracks, rows, totals, photograph, options)


def _slopes(planes: Planes, inside: Array) -> tuple[Array, Array]:
    """The normals with y down, and where they can be trusted."""
    illumination = with_distances(Illumination.of(planes.stack), planes)
    normals = solve_rows(
        planes.block, planes.table, planes.region, illumination, inside, gaps=planes.gaps, with_albedo=False
    )[0]
    normals[..., 1] *= -1
    every = slice(None, None, factor_for_side(planes.shape, 200))
    # The median passes over the darkness of a crack itself.
    ground = cv2.medianBlur(planes.signals(1, every, every).mean(axis=0), 5)
    is_lit = ground > _DARKEST * np.percentile(ground, 95)
    lit = cv2.resize(is_lit.view(np.uint8), planes.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return normals, inside & lit.view(bool)


def _search(slopes: Array, inside: Array, widest: float) -> tuple[list[Grooves], list[tuple[Key, Array]]]:
    """At full size, and again at each halving. The results are in full-size pixels, the coarsest first."""
    grooves, patches, factor = list[Grooves](), list[tuple[Key, Array]](), 1
    full_size = slopes
    while True:
        if factor == 1 or factor * _PIXELS_ACROSS <= widest:
            grooves.append(find_grooves(slopes, inside, full_size, factor))
        if max(inside.shape) <= _PATCH_SIDE:
            found = find_patches(slopes[..., :2], inside)
            patches += [(PIT if is_pit else FLAKE, each * factor + factor // 2) for is_pit, each in found]
        factor, (height, width) = 2 * factor, (side // 2 for side in inside.shape)
        if min(height, width) < 32 or (factor * _PIXELS_ACROSS > widest and max(height, width) < 300):
            return grooves[::-1], patches[::-1]
        slopes = cv2.resize(slopes[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        inside = np.ascontiguousarray(inside[: 2 * height : 2, : 2 * width : 2])


def _drawn(levels: list[Grooves], shape: tuple[int, int]) -> tuple[Array, Array, list[Grooves]]:
    """The mask, the centre lines, and the grooves without those that lie within a wider one."""
    mask, centre_lines = np.zeros((2, *shape), np.uint8)
    kept = []
    for level in levels:
        kept.append(grooves := level.only(mask[level.places[:, 1], level.places[:, 0]] == 0))
        segments = grooves.places[grooves.links].astype(np.int32)
        # OpenCV draws a line one pixel wider than an even thickness.
        thicknesses = np.maximum(grooves.widths[grooves.links].mean(axis=1) // 2 * 2, 1)
        for thickness in np.unique(thicknesses):
            cv2.polylines(mask, list(segments[thicknesses == thickness]), False, CRACK.label, int(thickness))
        cv2.polylines(centre_lines, list(segments), False, 1)
    return mask, centre_lines, kept


def _measured(
    mask: Array, levels: list[Grooves], units: Units, region: Region, searched: int
) -> tuple[list[dict[str, Any]], dict[str, float]]:
    count, owners, boxes, _ = cv2.connectedComponentsWithStats(mask)
    sums = np.zeros((3, count))
    for grooves in levels:
        owner, lengths = owners[grooves.places[:, 1], grooves.places[:, 0]], grooves.lengths()
        sums += [np.bincount(owner, lengths * each, count) for each in (1, grooves.widths, grooves.depths)]
    boxes[:, :2] += region[:2]
    longest = [owner for owner in np.argsort(-sums[0], kind="stable") if sums[0, owner]]
    rows = [
        _crack_row(units, rank, length, area / length, volume / length, Region(*box[:4]))
        for rank, ((length, area, volume), box) in enumerate(
            zip(sums.T[longest], boxes[longest], strict=True), 1
        )
    ]
    length, area = sums[:2].sum(axis=1)
    density = {f"density_per_{units.name}": rounded(length / searched / (units.scale_mm or 1))}
    sizes = units.lengths(length=length, mean_width=area / max(length, 1))
    return rows, sizes | density | units.areas(searched=searched)


def _drawn_patches(
    labels: Array, patches: list[tuple[Key, Array]], units: Units, region: Region
) -> list[dict[str, Any]]:
    """Add them to `labels`, each once however many sizes it was found at, and list them."""
    drawn = []
    for key, outline in patches:
        box = Region(*cv2.boundingRect(outline.astype(np.int32)))
        window, shape = labels[box.slices], np.zeros((box.height, box.width), np.uint8)
        cv2.fillConvexPoly(shape, (outline - box[:2]).astype(np.int32), 1)
        if window[shape > 0].max() <= CRACK.label:
            window[(shape > 0) & (window == 0)] = key.label
            drawn.append((key, int(shape.sum()), box._replace(x=box.x + region.x, y=box.y + region.y)))
    return [_patch_row(units, rank, *each) for rank, each in enumerate(sorted(drawn, key=lambda e: -e[1]), 1)]


def _crack_row(
    units: Units, rank: int, length: float, width: float, depth: float, box: Region
) -> dict[str, Any]:
    return {"rank": rank, **units.lengths(length=length, width=width, depth=depth), **box_columns(box)}


def _patch_row(units: Units, rank: int, key: Key, pixels: int, box: Region) -> dict[str, Any]:
    return {"rank": rank, "kind": key.name, **units.areas(area=pixels), **box_columns(box)}


CRACKS = Analysis(CrackOptions, find_cracks, ("cracks", "length_mm", "density_per_mm", "pits", "flakes"))
