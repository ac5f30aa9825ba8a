"""Which further exposures a frame needs."""

import math

from rtilab.acquire.bench import Bench
from rtilab.acquire.plan import Plan
from rtilab.acquire.run_state import Take
from rtilab.acquire.shutter import Shutter
from rtilab.core.errors import RtilabError
from rtilab.stack.capture_folder import CaptureFolder

AUTO_STEP, AUTO_LIMIT = -2, -8
# A mirror shows the lamp itself at any exposure.
TOLERATED_CLIPPING = 0.0005
# In stops: how far the camera's nearest speed may lie from the one wanted.
NEAR_ENOUGH = 0.4


def check_shutter(plan: Plan, bench: Bench) -> None:
    """Refuse before the first shot any speed that the camera lacks, or the light would not last for."""
    if not (plan.bracket or plan.shutter):
        return
    shutter = Shutter(bench.camera)
    if bench.dome.runs_itself or shutter.usual_s is None:
        raise RtilabError(f"plan {plan.name}: bracket and shutter need a camera that rtilab sets and fires")
    base = plan.shutter.get(plan.band, shutter.usual_s)
    bracketed = (base * 2**stops for stops in ((0,) if plan.bracket == "auto" else plan.bracket))
    for seconds in (*plan.shutter.values(), *bracketed):
        if abs(math.log2((nearest := shutter.nearest(seconds)) / seconds)) > NEAR_ENOUGH:
            raise RtilabError(
                f"plan {plan.name} needs {seconds:.2g} s; the camera's nearest is {nearest:.2g} s"
            )
        bench.check_exposure(nearest)


def brackets_due(plan: Plan, folder: CaptureFolder, shutter: Shutter, index: int) -> list[Take]:
    """All that a fixed bracket lacks, or the next shorter one while a frame still clips."""
    frame, have = folder.frames[index], folder.brackets.get(index, ())
    if not plan.bracket or folder.manifest.shots[index].band != folder.manifest.main_band:
        return []
    if plan.bracket != "auto":
        return [Take(index, stops) for stops in plan.bracket if all(each.stops != stops for each in have)]
    stops = min((each.stops for each in have), default=0) + AUTO_STEP
    seconds = (frame.exposure_s or shutter.usual_s or 1) * 2**stops
    is_clipped = ((have[-1] if have else frame).checks or {}).get("clipped", 0) > TOLERATED_CLIPPING
    is_possible = stops >= AUTO_LIMIT and math.log2(shutter.nearest(seconds) / seconds) < 1
    return [Take(index, stops)] if is_clipped and is_possible else []
