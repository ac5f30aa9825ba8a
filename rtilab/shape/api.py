"""Normals and heights of a stack."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict

from rtilab.core.analysis import Analysis, Flag, input_files
from rtilab.core.documents import Number, one_of, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_folder
from rtilab.shape.heights import MESH_SUFFIXES, HeightMap, check_height_file
from rtilab.shape.integrate import HeightEquations
from rtilab.shape.lamp_distance import with_distances
from rtilab.shape.mesh import mesh_colours
from rtilab.shape.normals import KIND, NormalMap, file_names, solve_rows, tinted
from rtilab.shape.solver import solve
from rtilab.stack.illumination import Illumination
from rtilab.stack.opening import open_stack
from rtilab.stack.options import MaskOptions, StackOptions
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.stack import Stack

HALF_TRUSTED_DEG = 4
"""A normal of this uncertainty counts half towards the heights."""


class ShapeOptions(StackOptions, MaskOptions):
    model_config = ConfigDict(allow_inf_nan=True)

    dome_radius: Annotated[
        Number | None,
        Flag("MM", "From the object to the lamps, or inf. By default the rig's, else estimated."),
    ] = None

    def opened(self, source: PathLike | Stack) -> Stack:
        """The stack, if it suits these options."""
        check_lights(stack := open_stack(source, **self.reading()))
        _known_illumination(stack, self.dome_radius)
        self.region(stack.info)
        return stack


class NormalOptions(ShapeOptions):
    png: Annotated[bool, Flag("", "Also write the normals as a 16-bit PNG.")] = False
    colour: Annotated[bool, Flag("", "Write the albedo in colour.")] = False


class HeightOptions(ShapeOptions):
    format: Annotated[
        Annotated[Literal["tif", "x3p", "ply", "obj", "glb"], one_of("tif", "x3p", "ply", "obj", "glb")]
        | None,
        Flag("NAME", "tif, x3p, ply, obj or glb: the suffix of the files that a batch writes."),
    ] = None


def compute_normals(stack: PathLike | Stack, out: PathLike | None = None, **options: Any) -> NormalMap:
    """Fit each pixel's normal, albedo and uncertainty.

    Parameters
    ----------
    stack : path or Stack
        A capture folder, a folder of images or a light list.
    out : path, optional
        The folder to write the result into.
    roi, exclude, mask
        As for `segment_stack`.
    dome_radius : float, optional
        In mm, which needs the scale; infinity stands for distant lamps. By default the rig's, else estimated.
    colour, png : bool, default False
        Give the albedo in colour; also write the normals as a 16-bit PNG.
    **options
        Those of `open_stack`.

    Returns
    -------
    NormalMap
        Of the region: (h, w, 3) unit `normals`, `albedo` in linear light and `uncertainty` in degrees.
    """
    given = validated(NormalOptions, options)
    stack = given.opened(stack)
    if out is not None:
        check_folder(out, KIND, file_names(png=given.png), [*stack.files, *input_files(given)])
    result = _fit(stack, given, colour=given.colour)
    if out is not None:
        result.save(out, png=given.png)
    return result


def _fit(stack: Stack, options: ShapeOptions, *, colour: bool = False, with_albedo: bool = True) -> NormalMap:
    region = options.region(stack.info)
    inside = options.inside(stack.info) if options.mask or options.exclude else None
    planes = Planes.read(stack, region, Layers(mean_colour=colour), lambda: solve(np.ones((3, 1)), np.eye(3)))
    check_lights(stack := planes.stack)
    known = _known_illumination(stack, options.dome_radius)
    illumination = with_distances(known, planes) if options.dome_radius is None else known
    distance = None if illumination.distances is None else round(float(illumination.distances.mean()), 3)
    lamps, notes = "distant" if distance is None else "given", stack.notes
    if illumination is not known:
        lamps = "estimated"
        notes += (
            f"corrected for lamps that seem {distance:.2g} frame widths away (`dome_radius` overrides)",
        )
    normals, albedo, uncertainty = solve_rows(
        planes.block, planes.table, region, illumination, inside, gaps=planes.gaps, with_albedo=with_albedo
    )
    used = options.model_dump(mode="json", include={"mask", "exclude"})
    record = stack.provenance() | {
        "options": {"roi": list(region), **used, "colour": colour},
        "lamps": lamps,
        "lamp_distance_in_widths": distance,
        "measured_falloff": stack.lights.falloff is not None,
    }
    albedo = tinted(albedo, planes) if planes.has_colour else albedo
    shape, inputs = (stack.info.height, stack.info.width), (*stack.files, *input_files(options))
    return NormalMap(normals, albedo, uncertainty, region, shape, record, notes, inputs)


def compute_heights(stack: PathLike | Stack, out: PathLike | None = None, **options: Any) -> HeightMap:
    """Integrate a stack's normals into heights.

    Parameters
    ----------
    stack : path or Stack
        A capture folder, a folder of images or a light list.
    out : path, optional
        The .tif, .x3p, .ply, .obj or .glb file to write.
    **options
        `roi`, `exclude`, `mask` and `dome_radius` as for `compute_normals`, and those of `open_stack`.

    Returns
    -------
    HeightMap
        The region's (h, w) heights, in µm if the scale is known and else in pixels.
    """
    given = validated(HeightOptions, options)
    stack = given.opened(stack)
    if out is not None:
        if given.format and not Path(out).suffix.lower().startswith(f".{given.format}"):
            raise RtilabError(f"{out} is not named as a .{given.format} file")
        check_height_file(Path(out), stack.scale_mm is not None, [*stack.files, *input_files(given)])
    is_mesh = out is not None and Path(out).suffix.lower() in MESH_SUFFIXES
    fitted = _fit(stack, given, colour=is_mesh, with_albedo=is_mesh)
    colours = mesh_colours(fitted.albedo) if is_mesh else None
    normals, record, notes, inputs = fitted.normals, fitted.record, fitted.notes, fitted.inputs
    trust = np.maximum(1 / (1 + (fitted.uncertainty / HALF_TRUSTED_DEG) ** 2), 0.01)
    del fitted
    equations = HeightEquations(normals, trust=trust)
    del normals, trust
    heights, step = equations.solve(), (stack.scale_mm or 0) * 1000
    heights *= step or 1
    result = HeightMap(
        heights,
        (step, step) if step else None,
        str(stack.path),
        notes,
        not step,
        record,
        inputs,
        colours=colours,
    )
    if out is not None:
        result.save(out)
    return result


def check_lights(stack: Stack) -> None:
    stack.check_directions()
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
        raise RtilabError("the dome's radius needs the scale too: give `scale` in mm per pixel")
    distances = np.full(len(stack), dome_radius) if dome_radius < math.inf else None
    return Illumination.of(replace(stack, lights=replace(stack.lights, distances_mm=distances)))


NORMALS = Analysis(NormalOptions, compute_normals, ("frames", "lamps", "median_uncertainty_deg"))
HEIGHT = Analysis(
    HeightOptions,
    compute_heights,
    ("frames", "lowest", "highest", "unit"),
    writes="FILE",
    name_in_batch=lambda options: f"height.{options.format or 'tif'}",
)
