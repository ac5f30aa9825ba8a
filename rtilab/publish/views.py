"""Any view of a stack, as a figure."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from rtilab.condition.compare import compared, open_other_visit
from rtilab.condition.cracks import cracks_in
from rtilab.condition.findings import shrunk
from rtilab.condition.visit import Visit
from rtilab.core.analysis import Analysis, Flag, input_files
from rtilab.core.arrays import Array
from rtilab.core.documents import Number, one_of, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file
from rtilab.learning.label_maps import LabelMap
from rtilab.publish.figure import KIND, Figure, check_suffix
from rtilab.relight.fitting import fit
from rtilab.segment.api import read_and_segment
from rtilab.segment.options import AnalysisFile, Options, stored_files
from rtilab.shape.api import check_lights
from rtilab.shape.normals import as_colours
from rtilab.stack.lights import direction, halfway
from rtilab.stack.opening import open_stack
from rtilab.stack.options import StackOptions
from rtilab.stack.pictures import brightened_render, factor_for_side
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.stack import Stack
from rtilab.stack.subject import subject_of

VIEWS = ("classes", "relit", "specular", "normals", "cracks", "changes")
_SHARPNESS = 40

OtherVisit = Annotated[
    Path | None, Flag("STACK", "Another visit, to show what differs.", is_for_one_item=True)
]


class FigureOptions(StackOptions, Options):
    view: Annotated[
        Literal["classes", "relit", "specular", "normals", "cracks", "changes"],
        one_of(*VIEWS),
        Flag("NAME", "classes (default), relit, specular, normals, cracks or changes."),
    ] = "classes"
    style: Annotated[
        Literal["tint", "outline"], one_of("tint", "outline"), Flag("NAME", "tint (default) or outline.")
    ] = "tint"
    azimuth: Annotated[Number, Flag("DEGREES", "Of the light (default 135).")] = 135
    elevation: Annotated[Number, Field(gt=0, le=90), Flag("DEGREES", "Of the light (default 45).")] = 45
    compare: OtherVisit = None
    analysis: AnalysisFile = None
    title: Annotated[str | None, Flag("TEXT", "By default, the object's name.", is_for_one_item=True)] = None
    size: Annotated[
        int, Field(ge=64, le=8192), Flag("PIXELS", "The picture's longest side (default 3000).")
    ] = 3000


def draw_figure(stack: PathLike | Stack, out: PathLike | None = None, **options: Any) -> Figure:
    """Draw one view of a stack, with its legend and scale bar.

    Parameters
    ----------
    stack : path or Stack
        A capture folder, a folder of images or a light list.
    out : path, optional
        The .png, .pdf or .svg file to write.
    view : str, default "classes"
        Or "relit", "specular", "normals", "cracks" or "changes".
    compare : path, optional
        The other visit, for the view of changes.
    style : "tint" (default) or "outline"
        How a map is drawn.
    azimuth, elevation : float, default 135 and 45
        Of the light, in degrees: anticlockwise from +x, and up from the table.
    title : str, optional
        By default, the object's name and accession number.
    size : int, default 3000
        The most pixels along a side of the picture, from 64 to 8192.
    **options
        Those of `open_stack`, and those of `segment_stack` that decide the region and the classes.

    Returns
    -------
    Figure
        `image` is the (h, w, 3) picture in 8-bit sRGB.
    """
    given = validated(FigureOptions, options)
    if (given.view == "changes") != (given.compare is not None):
        raise RtilabError("`compare` names the other visit, and goes with the `view` of changes")
    check_lights(stack := open_stack(stack, **given.reading()))
    choices = given.for_stack(stack, given.analysis)
    if out is not None:
        check_suffix(Path(out))
        check_file(out, KIND, [*stack.files, *input_files(choices)])
    factor = factor_for_side(choices.region(stack.info)[2:], given.size)
    planes, marks, notes = _read(stack, given, choices, factor)
    scale, subject = planes.stack.scale_mm, subject_of(stack)
    title = ", ".join(filter(None, [subject.name, subject.accession])) if given.title is None else given.title
    figure = Figure(_image(planes, given), scale and scale * factor, title=title, factor=factor, notes=notes)
    if marks:
        is_classes, region = given.view == "classes", planes.region
        labels = (
            marks.labels[region.slices][::factor, ::factor] if is_classes else shrunk(marks, region, factor)
        )
        figure = replace(figure, labels=labels, keys=marks.keys, style=given.style, is_numbered=is_classes)
    if out is not None:
        figure.save(out)
    return figure


def _read(
    stack: Stack, given: FigureOptions, choices: Options, factor: int
) -> tuple[Planes, LabelMap | None, list[str]]:
    if given.view in ("classes", "changes"):
        classes, planes = read_and_segment(stack, choices, factor)
        planes.release_full_size()
        if given.compare is None:
            return planes, classes.label_map(), classes.notes
        changes = compared([planes.stack, open_other_visit(given.compare, given)], choices, classes)
        return planes, changes.label_map(), changes.notes
    planes = Planes.read(
        stack, choices.region(stack.info), Layers(grey=given.view == "cracks", display=factor)
    )
    marks = cracks_in(planes, choices.inside(stack.info)).label_map() if given.view == "cracks" else None
    return planes, marks, list(planes.stack.notes)


def _image(planes: Planes, given: FigureOptions) -> Array:
    if given.view == "normals":
        return as_colours(Visit.of(planes).normals)
    light = direction(given.azimuth, given.elevation)
    relit, _ = brightened_render(fit(planes).in_memory().render(light))
    if given.view != "specular":
        return relit
    shine = (Visit.of(planes).normals @ halfway(light).astype(np.float32)).clip(0) ** _SHARPNESS
    return np.asarray(0.35 * relit + 0.75 * 255 * shine[..., None]).clip(0, 255).astype(np.uint8)


FIGURE = Analysis(
    FigureOptions,
    draw_figure,
    ("scale_bar",),
    writes="FILE",
    name_in_batch=lambda _: "figure.png",
    also_reads=stored_files,
)
