"""Segment a stack."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rtilab.core.arrays import Array
from rtilab.core.files import PathLike, check_output_folder
from rtilab.core.threads import serial_blas
from rtilab.learning.label_maps import OVERLAY_SIDE, PALETTE
from rtilab.learning.model_file import check_model_path
from rtilab.segment.classes import describe_classes
from rtilab.segment.methods import Labelling, check_model, load_method, needs_colour
from rtilab.segment.naming import name_classes
from rtilab.segment.options import Options, stored_options
from rtilab.segment.overview import Overview
from rtilab.segment.result import Segmentation
from rtilab.segment.spots import find_spots
from rtilab.stack.opening import open_stack
from rtilab.stack.pictures import factor_for_side, mean_picture
from rtilab.stack.planes import Planes
from rtilab.stack.region import region_in_frame
from rtilab.stack.stack import Stack


def segment_stack(
    stack: PathLike | Stack,
    out: PathLike | None = None,
    *,
    encoding: str | None = None,
    scale: float | None = None,
    plots: bool = False,
    save_model: PathLike | None = None,
    **choices: Any,
) -> Segmentation:
    """Sort a stack's pixels into classes, and write the result into the folder `out` if one is given.

    `choices` are the fields of `Options`: method, classes, by, model, teach, roi, exclude, mask, names, seed.
    Those left out or None come from a capture folder's analysis.yaml.
    """
    given = {key: value for key, value in choices.items() if value is not None}
    options = Options().changed(**given)
    stack = open_stack(stack, encoding=encoding, scale=scale)
    if stack.is_capture:
        options = stored_options(stack.path).overridden(**given)
    region = region_in_frame(options.roi, stack.info.width, stack.info.height)
    inside = options.inside(region, stack.info)
    if out is not None:
        check_output_folder(out)
    if save_model is not None:
        check_model_path(save_model)
    if options.model:
        check_model(options.model, stack.lights, stack.info.is_colour)
    planes = Planes.read(stack, region, colour=needs_colour(options), prepare=lambda: load_method(options))
    result = segment_planes(stack, Overview(planes), inside, options)
    if save_model is not None:
        result.save_model(save_model)
    if out is not None:
        result.save(out, plots=plots)
    return result


def segment_planes(
    stack: Stack,
    overview: Overview,
    inside: Array,
    options: Options,
    choose_colours: Callable[[Labelling], Sequence[str]] = lambda _: PALETTE,
    found: Labelling | None = None,
) -> Segmentation:
    """The one path to a full-resolution map, for stored stacks and for captures.

    `found` is that of an earlier result which differs from this one at most in its names.
    """
    planes = overview.planes
    factor = factor_for_side(planes.shape, OVERLAY_SIDE)
    with serial_blas, ThreadPoolExecutor(1) as painter:
        picture = painter.submit(mean_picture, planes, factor)
        found = found or load_method(options).label(overview, inside, options)
        labelling, found_names = name_classes(found, options.names)
    classes = describe_classes(
        labelling, planes.points, choose_colours(labelling), stack.scale_mm, stack.info.encoding.primaries,
        measure_gloss=labelling.model is not None,
    )  # fmt: skip
    spots = [] if labelling.anomaly is None else find_spots(labelling.anomaly, planes)
    return Segmentation(
        stack, options, planes.region, labelling, classes, spots, found, found_names, picture.result(), factor
    )
