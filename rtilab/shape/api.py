"""Normals and heights of a stack."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, check_output_folder
from rtilab.shape.heights import HeightMap, check_height_file
from rtilab.shape.integrate import integrate
from rtilab.shape.lamp_distance import FrameSamples
from rtilab.shape.normals import NormalMap, solve_rows, tinted
from rtilab.shape.solver import solve
from rtilab.stack.illumination import Illumination
from rtilab.stack.opening import open_stack
from rtilab.stack.planes import Planes
from rtilab.stack.reading import read_frames
from rtilab.stack.region import RegionLike, read_mask, region_in_frame
from rtilab.stack.stack import Stack

HALF_TRUSTED_DEG = 4
"""A normal of this uncertainty counts half towards the heights."""


def compute_normals(
    stack: PathLike | Stack,
    out: PathLike | None = None,
    *,
    roi: RegionLike | None = None,
    mask: PathLike | None = None,
    encoding: str | None = None,
    scale: float | None = None,
    dome_radius: float | None = None,
    colour: bool = False,
    png: bool = False,
) -> NormalMap:
    """Fit normals, albedo and uncertainty, and write them into the folder `out` if one is given.

    `dome_radius`, in mm, needs the scale; infinity stands for distant lamps. If neither it nor the stack
    gives the lamps' distance, it is estimated from the frames. `png` adds a 16-bit PNG of the normals.
    """
    stack = open_stack(stack, encoding=encoding, scale=scale)
    check_lights(stack)
    known = _known_illumination(stack, dome_radius)
    width, height = stack.info.width, stack.info.height
    region = region_in_frame(roi, width, height)
    inside = None if mask is None else read_mask(Path(mask), width, height)[region.slices]
    if inside is not None and not inside.any():
        raise RtilabError("the mask leaves nothing of the region")
    if out is not None:
        check_output_folder(out)

    planes = Planes(stack.info, stack.lights, region, colour=colour)
    samples = _read_frames(stack, planes)
    illumination = samples.with_distances(known) if dome_radius is None else known
    distance = None if illumination.distances is None else round(float(illumination.distances.mean()), 3)
    lamps, notes = "distant" if distance is None else "given", stack.notes
    if illumination is not known:
        lamps = "estimated"
        notes += (
            f"corrected for lamps that seem {distance:.2g} frame widths away (--dome-radius overrides)",
        )
    normals, albedo, uncertainty = solve_rows(planes.block, planes.table, region, illumination, inside)

    record = stack.provenance() | {
        "options": {"roi": list(region), "mask": None if mask is None else str(mask), "colour": colour},
        "lamps": lamps,
        "lamp_distance_in_widths": distance,
        "measured_falloff": stack.lights.falloff is not None,
    }
    albedo = tinted(albedo, planes) if planes.has_colour else albedo
    del planes
    result = NormalMap(normals, albedo, uncertainty, region, (height, width), record, notes)
    if out is not None:
        result.save(out, png=png)
    return result


def compute_heights(
    stack: PathLike | Stack,
    out: PathLike | None = None,
    *,
    encoding: str | None = None,
    scale: float | None = None,
    **choices: Any,
) -> HeightMap:
    """Integrate a stack's normals, and write the region's heights to `out` (.tif or .x3p) if it is given.

    `choices` are `roi`, `mask` and `dome_radius`, as for `compute_normals`.
    """
    stack = open_stack(stack, encoding=encoding, scale=scale)
    if out is not None:
        check_height_file(Path(out), stack.scale_mm is not None)
    fitted = compute_normals(stack, **choices)
    normals, record, notes = fitted.normals, fitted.record, fitted.notes
    trust = np.maximum(1 / (1 + (fitted.uncertainty / HALF_TRUSTED_DEG) ** 2), 0.01)
    del fitted
    heights = integrate(normals, trust=trust)
    pixel_size_um = None if stack.scale_mm is None else stack.scale_mm * 1000
    heights *= pixel_size_um or 1
    result = HeightMap(heights, pixel_size_um, record, notes)
    if out is not None:
        result.save(out)
    return result


def check_lights(stack: Stack) -> None:
    spans = np.linalg.svd(stack.lights.directions, compute_uv=False)
    if len(spans) < 3:
        raise RtilabError(f"normals take 3 lights or more, and {stack.path} has {len(stack)}")
    if spans[2] < 0.01 * spans[0]:
        raise RtilabError(
            f"the lights of {stack.path} lie in one plane with the object; normals need a third"
        )


def _known_illumination(stack: Stack, dome_radius: float | None) -> Illumination:
    if dome_radius is None:
        return Illumination.of(stack)
    if not dome_radius > 0:
        raise RtilabError(f"the dome's radius is in mm and must be above 0, not {dome_radius}")
    if dome_radius < math.inf and stack.scale_mm is None:
        raise RtilabError("the dome's radius needs the scale too: give --scale in mm per pixel")
    distances = np.full(len(stack), dome_radius) if dome_radius < math.inf else None
    return Illumination.of(replace(stack, lights=replace(stack.lights, distances_mm=distances)))


def _read_frames(stack: Stack, planes: Planes) -> FrameSamples:
    samples = FrameSamples(stack)

    def take(index: int, frame: Array) -> bool:
        samples.add(index, frame)
        return planes.add(index, frame)

    read_frames(stack, take, lambda: solve(np.ones((3, 1)), np.eye(3)), grey=not planes.has_colour)
    return samples
