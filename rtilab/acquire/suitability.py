"""Refuse before the first shot an analysis that would fail after the last."""

from pathlib import Path

from rtilab.acquire.bench import Bench
from rtilab.acquire.plan import Plan
from rtilab.core.errors import RtilabError, explain
from rtilab.segment.methods import check_model
from rtilab.stack.images import inspect_image
from rtilab.stack.manifest import lights_of
from rtilab.stack.region import read_frame_sized, read_mask, region_in_frame


def check_analysis(plan: Plan, bench: Bench) -> None:
    """The bench need not be open. Where the camera does not give the frame's size, a mask does."""
    options, shots = plan.analysis, plan.shots(bench.rig)
    try:
        if options.model:
            check_model(options.model, lights_of(shots, bench.rig.light_source))
        painted = [inspect_image(path) for path in (options.mask, options.teach) if isinstance(path, Path)]
        if size := bench.camera.frame_size() or next(((each.width, each.height) for each in painted), None):
            region = region_in_frame(options.roi, *size)
            if options.teach:
                read_frame_sized(options.teach, *size)
            if options.mask and not read_mask(options.mask, *size)[region.slices].any():
                raise RtilabError("the mask leaves nothing of the region")
    except (RtilabError, OSError) as error:
        raise RtilabError(f"plan {plan.name}: analysis: {explain(error)}") from None
