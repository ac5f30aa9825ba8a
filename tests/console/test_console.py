import pytest
from textual.events import Key

from rtilab import open_stack, verify
from rtilab.acquire.bench import Bench
from rtilab.console.capture_app import CaptureApp
from rtilab.console.dialogs import Help
from rtilab.console.relight_screen import RelightScreen
from rtilab.console.review_app import ReviewApp
from rtilab.segment.options import stored_options
from rtilab.stack.capture_folder import CaptureFolder
from tests.builders import RING8, rendered_stack, small_rig
from tests.console.driving import until


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
async def test_two_objects_without_leaving(tmp_path, size):
    app = CaptureApp(Bench(small_rig()), RING8, tmp_path)
    try:
        async with app.run_test(size=size) as pilot:
            await pilot.press("n", *"[b]/a", "enter", "space")
            await until(pilot, lambda: app.result)
            first = app.folder
            assert app.dome.states == ["done"] * 8 and not app.map.is_empty
            assert "[b]/a" in str(app.heading.render())
            await pilot.press("m")
            await until(pilot, lambda: app.result and app.result.options.method == "som")
            await pilot.press("plus")
            await until(pilot, lambda: app.result and len(app.result.classes) == 5)
            await pilot.press("t", "enter")
            await until(pilot, lambda: list(first.glob("extras/*-replaced.jpg")) and app.state == "done")
            await pilot.press("n", *"two", "enter", "p", "down", "enter", "space")
            await until(pilot, lambda: app.folder not in (None, first) and app.result)
    finally:
        app.release()
    assert verify(first) == verify(app.folder) == 8
    assert (first.parent, CaptureFolder(first).manifest.object.name) == (tmp_path, "[b]/a")
    assert stored_options(first).classes == 5
    assert CaptureFolder(app.folder).manifest.plan["name"] == "dome"


async def test_pause_abort_and_carry_on(tmp_path):
    app = CaptureApp(Bench(small_rig({"shot_s": 1})), RING8, tmp_path, start=True)
    try:
        async with app.run_test() as pilot:
            await until(pilot, lambda: "done" in app.dome.states)
            await pilot.press("space")
            await until(pilot, lambda: app.state == "paused")
            assert not app.session.bench.dome.controller.leds.lit
            await pilot.press("a")
            await until(pilot, lambda: app.state == "stopped")
            await pilot.press("space")
            await until(pilot, lambda: app.state == "done")
    finally:
        app.release()
    assert verify(app.folder) == 8
    assert (app.folder / "results/labels.tif").exists()


async def test_drawing_and_probing_on_stored_frames(tmp_path):
    rendered_stack(tmp_path / "coin")
    app = ReviewApp(open_stack(tmp_path / "coin"), tmp_path)
    try:
        async with app.run_test(size=(160, 50)) as pilot:
            await until(pilot, lambda: app.result)
            await pilot.press("i", "enter", "escape")
            await until(pilot, lambda: app.table.probe)
            assert abs(app.table.probe.x - 80) < 4 and len(app.table.probe.signal) == 12
            await pilot.press("r")
            await pilot.mouse_down("#frame", offset=(10, 12))
            await pilot.mouse_up("#frame", offset=(50, 26))
            await pilot.press("x", "enter", "shift+right", "down", "enter")
            await until(pilot, lambda: app.result and app.result.options.exclude)
            roi, (excluded,) = app.options.roi, app.options.exclude
            assert 95 < roi.width < 115 and app.result.region == roi
            assert not app.result.labels[excluded.slices].any()
            await pilot.press("s", "question_mark")
            assert isinstance(app.screen, Help)
    finally:
        app.release()
    assert (tmp_path / "coin-results/labels.tif").exists()


async def test_naming_merging_and_keeping_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rendered_stack(tmp_path / "rust", "rust")
    app = ReviewApp(open_stack(tmp_path / "rust"), tmp_path)
    try:
        async with app.run_test() as pilot:
            await until(pilot, lambda: app.result)
            app.choose(classes=3)
            await until(pilot, lambda: app.result and len(app.result.classes) == 3)
            await pilot.press("e", *"[a]", "tab", "b", "tab", "b", "enter")
            await until(pilot, lambda: app.result and app.result.options.names)
            await pilot.press("k", "enter")
            await until(pilot, lambda: app.result and app.result.options.model)
            assert [each.name for each in app.result.classes][:2] == ["[a]", "b"]
            await pilot.press("f")
            await until(pilot, lambda: app.result and app.result.options.by == "finish")
            await pilot.press("l")
            assert isinstance(app.screen, RelightScreen)
    finally:
        app.release()
    assert (tmp_path / "materials.model").exists()


async def test_a_burst_of_closing_keys_closes_one_screen(tmp_path):
    rendered_stack(tmp_path / "rust", "rust")
    app = ReviewApp(open_stack(tmp_path / "rust"), tmp_path)
    try:
        async with app.run_test() as pilot:
            await until(pilot, lambda: app.result)
            for opening, closing in [("e", "enter"), ("e", "escape"), ("?", "escape"), ("l", "escape")]:
                await pilot.press(opening)
                assert len(app.screen_stack) == 2
                for _ in range(4):
                    app.post_message(Key(closing, None))
                await until(pilot, lambda: len(app.screen_stack) == 1 and app.result)
    finally:
        app.release()
