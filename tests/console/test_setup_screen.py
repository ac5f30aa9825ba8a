import threading
from contextlib import asynccontextmanager

import pytest

from rtilab.acquire.bench import Bench
from rtilab.console.capture_app import CaptureApp
from rtilab.console.dialogs import Pick
from rtilab.console.setup_screen import SetupScreen
from tests.builders import RING8, small_rig
from tests.console.driving import until


@asynccontextmanager
async def setting_up(bench, home):
    app = CaptureApp(bench, RING8, home)
    try:
        async with app.run_test(size=(80, 24)) as pilot:
            await pilot.press("s")
            await until(pilot, lambda: isinstance(app.screen, SetupScreen) and app.screen.settings.current)
            yield pilot, app.screen
    finally:
        app.release()
    assert not bench.dome.controller.leds.lit


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """Pilot waits for an idle processor after each key, which a live view at full rate never leaves."""
    monkeypatch.setattr("rtilab.console.setup_screen.LOOK_EVERY_S", 1)


async def test_live_view_under_a_focus_light_that_ends_by_itself(tmp_path):
    bench, threads = Bench(small_rig({"room_light": 0.3}, max_on_s=0.5)), set()
    live_view, leds = bench.camera.live_view, bench.dome.controller.leds
    bench.camera.live_view = lambda: threads.add(threading.current_thread()) or live_view()
    async with setting_up(bench, tmp_path) as (pilot, screen):
        await until(pilot, lambda: screen.sharpness)
        before = screen.close.covers
        await pilot.press("right", "z")
        assert screen.close.covers.x > before.x and screen.close.covers.width < before.width
        await pilot.press("f")
        await until(pilot, lambda: leds.burns and not leds.lit)
        await pilot.pause(0.4)
        (burn,) = leds.burns
        assert burn.end - burn.start <= 0.501
        await pilot.press("n")
        assert screen.viewfinder.numbers == [2, 3, 4, 5, 6, 7, 8, 1]
    assert threading.main_thread() not in threads


async def test_leaving_darkens_the_dome(tmp_path):
    bench = Bench(small_rig(max_on_s=25))
    async with setting_up(bench, tmp_path) as (pilot, _):
        await pilot.press("f")
        await until(pilot, lambda: bench.dome.controller.leds.lit)
        await pilot.press("escape")
        await until(pilot, lambda: not bench.dome.controller.leds.lit, timeout=15)


async def test_test_shots_settings_and_exposure_without_live_view(tmp_path):
    bench = Bench(small_rig({"live_view": False, "exposure_s": 0.1}))
    async with setting_up(bench, tmp_path) as (pilot, screen):
        await until(pilot, lambda: "no live view" in str(screen.status.content))
        assert not bench.dome.controller.leds.burns
        await pilot.press("space")
        await until(pilot, lambda: screen.view.border_title == "Last test shot")
        assert screen.histogram.frame.clipped > 0.1
        await pilot.press("c", "down", "enter")
        await until(pilot, lambda: isinstance(pilot.app.screen, Pick))
        await pilot.press("down", "enter")
        await until(pilot, lambda: screen.settings.current["aperture"] == "11")
        await pilot.press("e")
        await until(pilot, lambda: screen.settings.current["shutter"] != "1/10")
        assert screen.histogram.frame.clipped < 0.002
        await pilot.press("escape", "space")
        await until(pilot, lambda: pilot.app.session.capture)
        assert pilot.app.session.capture.folder.manifest.camera["aperture"] == "11"
