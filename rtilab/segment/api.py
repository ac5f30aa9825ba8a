"""Segment a stack."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rtilab.core.arrays import Array
from rtilab.core.files import PathLike, check_output_folder
from rtilab.segment.classes import count_pixels, describe_classes
from rtilab.segment.methods import Labelling, load_method, needs_colour
from rtilab.segment.options import Options, stored_options
from rtilab.segment.overlay import OVERLAY_SIDE, PALETTE
from rtilab.segment.result import Segmentation
from rtilab.segment.sampling import sample_pixels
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
    **choices: Any,
) -> Segmentation:
    """Sort a stack's pixels into classes, and write the result into the folder `out` if one is given.

    `choices` are the fields of `Options`: method, classes, roi, exclude, mask, names, seed. Those left out
    or None come from a capture folder's analysis.yaml.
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
    with ThreadPoolExecutor(1) as loader:
        loader.submit(load_method, options)
        planes = Planes.read(stack, region, colour=needs_colour(options))
    result = segment_planes(stack, planes, inside, options)
    if out is not None:
        result.save(out, plots=plots)
    return result


def segment_planes(
    stack: Stack,
    planes: Planes,
    inside: Array,
    options: Options,
    choose_colours: Callable[[Labelling], Sequence[str]] = lambda _: PALETTE,
) -> Segmentation:
    """The one path to a full-resolution map, for stored stacks and for captures."""
    factor = factor_for_side(planes.shape, OVERLAY_SIDE)
    with ThreadPoolExecutor(1) as painter:
        picture = painter.submit(mean_picture, planes, factor)
        labelling = load_method(options).label(planes, inside, options)
    sample = sample_pixels(inside, 20_000)
    classes = describe_classes(
        count_pixels(labelling.labels, labelling.count),
        labelling.labels[sample],
        planes.linear(planes.at(*sample)),
        options.names,
        choose_colours(labelling),
        stack.scale_mm,
    )
    return Segmentation(stack, options, planes.region, labelling, classes, picture.result(), factor)
