"""How soon the workbench answers on the big stack, from the start of `rtilab view` to pixels in Chromium.

Chromium draws in software here, on the same cores. The second figure is the server's share alone.
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time

from playwright.sync_api import sync_playwright

from tests.benchmarks.measure import RTILAB, big_stack, floor
from tests.workbench.driving import ask, state_when

VIEW = "width=820&height=547"
WHOLE = f"box=0,0,6000,4000&{VIEW}"
DRAWN = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def seconds(act, *arguments):
    started = time.perf_counter()
    act(*arguments)
    return time.perf_counter() - started


def is_finished(state):
    return state["isFinished"]


def by_requests(address, started):
    ask(address)
    ask(f"{address}photo?{WHOLE}&u=-0.5&v=0.5")
    times = {"first picture": time.perf_counter() - started}
    state = state_when(address, lambda state: state["classes"])
    times["painting starts"] = time.perf_counter() - started
    state_when(address, is_finished)

    def stroke(y):
        edit = {"action": "paint", "label": 1, "points": [[900, y], [1300, y]], "width": 60}
        before = json.loads(ask(f"{address}state"))["mapNumber"]
        ask(f"{address}edit", edit | {"object_number": state["objectNumber"]})
        state_when(address, lambda state: state["mapNumber"] > before)
        ask(f"{address}labels?{WHOLE}&overlay=classes")

    def zoom(side):
        ask(f"{address}photo?box=500,500,{side},{side * 2 // 3}&{VIEW}&u=-0.5&v=0.5")
        ask(f"{address}labels?box=500,500,{side},{side * 2 // 3}&{VIEW}&overlay=classes")

    times["zoom"] = statistics.median(seconds(zoom, side) for side in (4000, 2500, 1500, 820))
    return times | {"stroke": statistics.median(seconds(stroke, y) for y in range(600, 1600, 200))}


def in_page(page, address, started):
    def sharp():
        page.evaluate(DRAWN)
        page.wait_for_function("() => document.body.classList.contains('sharp')")

    def stroke(y):
        before = page.evaluate("document.body.dataset.map")
        page.mouse.move(300, y)
        page.mouse.down()
        page.mouse.move(360, y)
        started = time.perf_counter()
        page.mouse.up()
        page.wait_for_function("(before) => document.body.dataset.map !== before", arg=before)
        return time.perf_counter() - started

    def zoom(_):
        page.mouse.wheel(0, -150)
        sharp()

    page.goto(address)
    sharp()
    times = {"first picture": time.perf_counter() - started}
    page.wait_for_selector("#class-table tbody tr")
    times["painting starts"] = time.perf_counter() - started
    state_when(address, is_finished)
    sharp()
    page.keyboard.press("b")
    times["stroke"] = statistics.median(map(stroke, range(250, 450, 40)))
    state_when(address, is_finished)
    return times | {"zoom": statistics.median(seconds(zoom, step) for step in range(5))}


def run(measure):
    """Seconds for each step, and the server's peak GiB."""
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        command = [*RTILAB, "view", big_stack(), "-o", out, "--no-browser"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        try:
            times = measure(process.stdout.readline().strip(), started)
        finally:
            process.send_signal(signal.SIGTERM)
            usage = os.wait4(process.pid, 0)[2]
    return times, usage.ru_maxrss / 2**20


if __name__ == "__main__":
    run(by_requests)
    base, (served, memory) = floor(), run(by_requests)
    with sync_playwright() as playwright:
        arguments = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
        page = browser.new_page(viewport={"width": 1300, "height": 780})
        page.set_default_timeout(300_000)
        drawn, more_memory = run(lambda *given: in_page(page, *given))
    for step, target in {"first picture": 1, "painting starts": 4, "stroke": 0.2, "zoom": 0.2}.items():
        print(
            f"{step:16} {drawn[step] / base:5.2f} floors, {served[step] / base:5.2f} served (target {target})"
        )
    print(f"{max(memory, more_memory):.2f} GiB  (target 2); a floor is {base:.2f} s")
