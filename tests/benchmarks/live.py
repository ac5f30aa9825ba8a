"""A 24-frame, 24 MP capture with a simulated camera that takes a second a shot."""

import tempfile
import time

from rtilab import Capture, load_plan, load_rig
from rtilab.acquire.bench import Bench
from rtilab.acquire.events import Finished, FrameSaved
from rtilab.acquire.rig import DeviceEntry
from rtilab.segment.live import MapUpdate
from rtilab.segment.result import Segmentation
from tests.benchmarks.measure import floor


def devices_alone(bench, plan):
    started = time.perf_counter()
    for shot in plan.shots(bench.rig):
        with bench.lamp.lit(bench.rig.leds[shot.light - 1]):
            bench.camera.expose()
        bench.camera.download()
    return time.perf_counter() - started


if __name__ == "__main__":
    camera = DeviceEntry(driver="simulated", width=6000, height=4000, shot_s=1)
    plan, log = load_plan("ring24"), []
    with (
        Bench(load_rig("simulated").model_copy(update={"camera": camera})) as bench,
        tempfile.TemporaryDirectory() as out,
    ):
        alone = devices_alone(bench, plan)
        with Capture(
            plan, bench, out, subscribers=[lambda event: log.append((time.perf_counter(), event))]
        ) as running:
            running.run()
    saved = {event.saved: at for at, event in log if isinstance(event, FrameSaved)}
    delays = sorted(at - saved[len(event.lights)] for at, event in log if isinstance(event, MapUpdate))
    (shooting,) = (event.seconds for _, event in log if isinstance(event, Finished))
    (mapped,) = (at for at, event in log if isinstance(event, Segmentation))
    median, unit = delays[len(delays) // 2], floor()
    print(f"live map after a frame: median {median:.2f} s, worst {delays[-1]:.2f} s")
    print(f"that median: {median / unit:.2f} floors (target 0.15)")
    print(f"shooting time over the devices alone: {shooting / alone - 1:.1%} (target 1%)")
    print(f"last frame to full-resolution map: {(mapped - saved[24]) / unit:.2f} floors (target 2)")
