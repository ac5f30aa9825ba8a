"""How long each key of the console takes on a stored stack, which is the big one unless another is named."""

import asyncio
import inspect
import sys
import tempfile
import time
from pathlib import Path

from rtilab import open_stack
from rtilab.console.review_app import ReviewApp
from rtilab.segment.live import MapUpdate
from rtilab.segment.result import Segmentation
from rtilab.segment.worker import Probe
from rtilab.stack.region import Region
from tests.benchmarks.measure import big_stack, floor


class Watched(ReviewApp):
    CSS_PATH = Path(inspect.getfile(ReviewApp)).with_name(ReviewApp.CSS_PATH)
    longest_stall = 0

    def handle(self, event):
        super().handle(event)
        self.seen.setdefault(type(event), time.perf_counter())

    async def tick(self):
        while True:
            before = time.perf_counter()
            await asyncio.sleep(0.01)
            self.longest_stall = max(self.longest_stall, time.perf_counter() - before - 0.01)


async def main(stack, home, base):
    app = Watched(stack, home)
    app.seen, width, height = {}, stack.info.width, stack.info.height

    async def step(name, act, is_done=lambda: Segmentation in app.seen):
        app.seen, app.longest_stall, started = {}, 0, time.perf_counter()
        act()
        while not is_done():
            await asyncio.sleep(0.01)
        done = (time.perf_counter() - started) / base
        await asyncio.sleep(0.3)
        preview = f"preview {(app.seen[MapUpdate] - started) / base:.2f}" if MapUpdate in app.seen else ""
        print(
            f"{name:12} {done:5.2f} floors  {preview:14} longest stall {app.longest_stall:.2f} s", flush=True
        )

    async with app.run_test(size=(160, 50)):
        ticking = asyncio.create_task(app.tick())
        await step("open", lambda: None)
        await step("probe", lambda: app.probe(9, 9), lambda: Probe in app.seen)
        await step("more", lambda: app.action_classes(1))
        await step("names", lambda: app.editor.rename({1: "a", 2: "b"}))
        await step("auto", lambda: app.action_classes(0))
        await step("exclude", lambda: app.choose(exclude=[Region(0, 0, width // 4, height // 4)]))
        await step("region", lambda: app.choose(roi=Region(width // 4, height // 4, width // 2, height // 2)))
        await step("clear", app.action_clear)
        await step("finish", app.action_by_gloss)
        await step("som", app.action_method)
        await step("kmeans-std", app.action_method)
        await step("materials", app.action_method)
        await step("save", app.action_save, lambda: any(home.glob("*/summary.json")))
        await step("relight", app.action_relight, lambda: getattr(app.screen, "image", None))
        ticking.cancel()
    app.release()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(main(open_stack(sys.argv[1] if sys.argv[1:] else big_stack()), Path(home), floor()))
