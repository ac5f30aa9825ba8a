"""Segment a stack."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from rtilab.core.analysis import Analysis, Flag, input_files
from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file, check_folder
from rtilab.core.threads import row_bands, serial_blas
from rtilab.learning.label_maps import OVERLAY_SIDE
from rtilab.segment.classes import describe_classes
from rtilab.segment.methods import Labelling, check_model, layers_for, load_method
from rtilab.segment.naming import name_classes
from rtilab.segment.options import AnalysisFile, Options, stored_files
from rtilab.segment.overview import Overview
from rtilab.segment.result import KIND, Segmentation, file_names
from rtilab.segment.spots import find_spots
from rtilab.stack.opening import open_stack
from rtilab.stack.options import StackOptions
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.planes import Planes
from rtilab.stack.stack import Stack


class SegmentOptions(StackOptions, Options):
    analysis: AnalysisFile = None
    save_model: Annotated[
        Path | None, Flag("MODEL", "Save the classes, to label other objects with.", is_for_one_item=True)
    ] = None
    plots: Annotated[bool, Flag("", "Also plot each class's signal against light.")] = False


def segment_stack(stack: PathLike | Stack, out: PathLike | None = None, **options: Any) -> Segmentation:
    """Sort a stack's pixels into classes.

    Options that are left out come from the file `analysis`, or from a capture's analysis.yaml.

    Parameters
    ----------
    stack : path or Stack
        A capture folder, a folder of images or a light list.
    out : path, optional
        The folder to write the result into.
    method : "materials" (default), "som" or "kmeans-std"
    by : "material" (default), "colour" or "finish"
    classes : int, optional
        From 1 to 32. By default the count is found, or is 4 for the paper's methods.
    teach : path or (H, W) array, optional
        Some pixels of each class, numbered from 1, at the size of the frames. 0 is unpainted.
    model, save_model : path, optional
        A saved model to apply, and where to save these classes as one.
    names, aside, keep : sequence of str, optional
        The classes' names in order; the classes that get no share; and what counts though it would not.
    split : sequence of int or of (x, y), optional
        The classes to split, by their numbers or by a pixel of each.
    merge : sequence of sequences, optional
        Each holds the numbers or names of classes that become one.
    roi, exclude : (x, y, width, height) in pixels, and a sequence of those, optional
    mask : path or (H, W) array, optional
        Pixels that are 0 are left out.
    seed : int, default 0
        For the paper's methods.
    plots : bool, default False
        Also write a plot of each class's signal.
    **options
        Those of `open_stack`.

    Returns
    -------
    Segmentation
        `labels` is (H, W) uint8, with 0 outside. `classes` describes the labels from 1 up.
    """
    given = validated(SegmentOptions, options)
    stack = open_stack(stack, **given.reading())
    choices = given.for_stack(stack, given.analysis)
    inputs, names = [*stack.files, *input_files(choices)], file_names(choices, plots=given.plots)
    if out is not None:
        check_folder(out, KIND, names, inputs)
    if given.model and given.teach and not given.save_model:
        raise RtilabError("`model` with `teach` adds this object to the model: give `save_model` too")
    if given.save_model:
        if choices.method != "materials":
            raise RtilabError("only the materials method has a model to save")
        if out is not None and given.save_model.resolve() in [
            Path(out, name).resolve() for name in ("", *names)
        ]:
            raise RtilabError(f"{given.save_model} is part of the result; give the model another name")
        check_file(given.save_model, "model", inputs)
    result = read_and_segment(stack, choices)[0]
    if given.save_model:
        result.save_model(given.save_model)
    if out is not None:
        result.save(out, plots=given.plots)
    return result


def read_and_segment(
    stack: Stack, options: Options, display: int | None = None
) -> tuple[Segmentation, Planes]:
    """Also returns what was decoded, with a `display` layer for another analysis to use."""
    inside = options.inside(stack.info)
    if options.model:
        check_model(options.model, stack.lights, stack.info.is_colour)
    layers = replace(layers_for(options), display=display)
    planes = Planes.read(stack, options.region(stack.info), layers, lambda: load_method(options))
    return segment_planes(planes.stack, Overview(planes), inside, options), planes


def segment_planes(
    stack: Stack,
    overview: Overview,
    inside: Array,
    options: Options,
    choose_colours: Callable[[Labelling], Sequence[str]] | None = None,
    found: Labelling | None = None,
) -> Segmentation:
    """The one path to a full-resolution map, for stored stacks and for captures.

    `found` is that of an earlier result which differs from this one at most in how its classes are named.
    """
    planes = overview.planes
    factor = factor_for_side(planes.shape, OVERLAY_SIDE)
    with serial_blas, ThreadPoolExecutor(1) as painter:
        if planes.has_colour:
            # This keeps every core busy, while finding the classes leaves some to paint with.
            overview.raster()
        picture = painter.submit(overview.photograph, factor)
        if found is None:
            found = load_method(options).label(overview, _measured(planes, inside), options)
            if stack.bands:
                from rtilab.segment.bands import BandPictures, split_by_bands

                found = split_by_bands(found, BandPictures.of(stack, planes.region), options)
        if choose_colours and not (options.model or options.teach):
            found = replace(found, colours=tuple(choose_colours(found)))
        naming = name_classes(found, options, planes.region)
    classes = describe_classes(
        naming.labelling, planes.points, stack.scale_mm, stack.info.encoding.primaries,
        measure_gloss=found.model is not None,
    )  # fmt: skip
    spots = [] if found.anomaly is None else find_spots(found.anomaly, planes)
    return Segmentation(
        stack, options, planes.region, naming, classes, spots, found, picture.result(), factor
    )


def _measured(planes: Planes, inside: Array) -> Array:
    """Without the pixels that no frame has."""
    gaps = planes.missing()
    if gaps is None or not (gaps := gaps & inside).any():
        return inside
    for rows in row_bands(*inside.shape):
        if gaps[rows].any() and (each := planes.gaps(rows)) is not None:
            gaps[rows] &= each.all(axis=0)
    return inside & ~gaps if (inside & ~gaps).any() else inside


SEGMENT = Analysis(
    SegmentOptions,
    segment_stack,
    ("frames", "classes", "anomalies"),
    check=lambda options: check_model(options.model) if options.model else None,
    also_reads=stored_files,
)
