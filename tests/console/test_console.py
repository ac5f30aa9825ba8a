import numpy as np
import pytest
from textual.events import Key
from textual.widgets._footer import FooterKey

from rtilab import open_stack, segment_stack, verify
from rtilab.acquire.bench import Bench
from rtilab.acquire.capture import named
from rtilab.console.capture_app import CaptureApp
from rtilab.console.dialogs import Help, Notice, Pick
from rtilab.console.graphics import TerminalImage
from rtilab.console.relight_screen import RelightScreen
from rtilab.console.review_app import ReviewApp
from rtilab.segment.options import stored_options
from rtilab.stack.capture_folder import CaptureFolder
from tests.builders import RING8, rendered_stack, small_rig
from tests.console.driving import until
from tests.workbench.driving import PATCH, RED, ask, panel, state_when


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
            await pilot.press("t", "home")
            await until(pilot, lambda: "Frame 1" in str(app.screen.picture.border_title))
            assert not app.screen.picture.is_empty
            await pilot.press("enter")
            await until(pilot, lambda: list(first.glob("extras/*-replaced.jpg")) and app.state == "done")
            await pilot.press("n", *"two", "enter")
            assert app.frame.is_empty and app.map.is_empty and not app.table.entries
            await pilot.press("p", "down", "enter", "space")
            await until(pilot, lambda: app.folder not in (None, first) and app.result)
    finally:
        app.release()
    assert verify(first) == verify(app.folder) == 8
    assert (first.parent, CaptureFolder(first).manifest.object.name) == (tmp_path, "[b]/a")
    assert stored_options(first).classes == 5
    assert CaptureFolder(app.folder).manifest.plan["name"] == "dome"


async def test_pause_abort_and_carry_on(tmp_path):
    app = CaptureApp(Bench(small_rig({"shot_s": 1})), named(RING8, "coin"), tmp_path, start=True)
    bells = []
    app.bell = lambda: bells.append(True)
    try:
        async with app.run_test() as pilot:
            await until(pilot, lambda: "done" in app.dome.states)
            await pilot.press("space")
            await until(pilot, lambda: app.state == "paused")
            assert not app.session.bench.dome.controller.leds.lit
            await pilot.press("a")
            await until(pilot, lambda: app.state == "stopped")
            assert bells
            await pilot.press("space")
            await until(pilot, lambda: app.state == "shooting")
            await pilot.press("a")
            await until(pilot, lambda: app.state == "stopped")
            aborted = app.folder
            await pilot.press("n", *"Coin", "enter")
            assert isinstance(app.screen, Pick)
            await pilot.press("enter")
            await until(pilot, lambda: app.state == "done")
            assert app.dome.states == ["done"] * 8
    finally:
        app.release()
    assert app.folder == aborted and verify(app.folder) == 8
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
            await pilot.press("h", "r")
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
            await until(pilot, lambda: app.result and len(app.result.classes) == 2)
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


def cell_of(app, x, y):
    """Where the map shows this pixel of the frame."""
    image, box = app.map.query_one(TerminalImage).region, app.map.covers
    return image.x + (x - box.x) * image.width // box.width, image.y + (
        y - box.y
    ) * image.height // box.height


async def test_zooming_paging_and_painting_at_80_columns(tmp_path):
    app = ReviewApp(open_stack(stack := panel(tmp_path / "panel")), tmp_path)
    try:
        async with app.run_test(size=(80, 24)) as pilot:
            app.choose(classes=2)
            await until(pilot, lambda: app.result and not app.map.is_empty)
            keys = {key.description for key in app.query(FooterKey) if key.region.right <= 80}
            assert {"Save", "Keys", "Quit", "Zoom", "Brush", "Undo"} <= keys
            badges = [str(badge.render()).strip() for badge in app.map.query(".badge") if badge.display]
            assert badges == ["1", "2"]
            await pilot.press("z", "z", "z", "z", "z", "z", "right", "full_stop")
            await until(pilot, lambda: app.views.preview.index == app.views.paged)
            assert app.frame.covers == app.map.covers and app.map.covers.width < 20 < app.map.covers.x - 70
            assert not (tmp_path / "panel-results").exists()
            await pilot.press("h", "B", *"teal", "enter")
            await pilot.mouse_down(offset=cell_of(app, 142, 95))
            await pilot.mouse_up(offset=cell_of(app, 168, 95))
            await until(pilot, lambda: app.result and len(app.result.classes) == 3)
            labels = app.result.labels
            assert app.result.classes[labels[PATCH] - 1].name == "teal" and labels[RED] != labels[PATCH]
            stored = segment_stack(stack, **dict(stored_options(tmp_path / "panel-results")))
            assert np.array_equal(stored.labels, labels)
            for key in ("0", "u"):
                await pilot.press(key)
                await until(pilot, lambda: app.result)
            assert np.array_equal(app.result.labels, labels)
    finally:
        app.release()


async def test_the_browser_follows_a_capture_and_its_strokes_survive_a_retake(tmp_path):
    app = CaptureApp(Bench(small_rig()), RING8, tmp_path)
    try:
        async with app.run_test() as pilot:
            await pilot.press("W")
            assert isinstance(app.screen, Notice)
            address = app.workbench.server.address
            assert b"Waiting" in ask(address)
            await pilot.press("escape", "space")
            await until(pilot, lambda: app.result)
            state = state_when(address, lambda state: True)
            assert len(state["frames"]) == 8
            stroke = {"action": "paint", "label": 30, "name": "corner", "points": [[6, 6]], "width": 9}
            ask(f"{address}edit", stroke | {"object_number": state["objectNumber"]})
            await until(pilot, lambda: app.result)
            painted = app.result
            await pilot.press("t", "enter")
            await until(pilot, lambda: app.result not in (None, painted) and app.state == "done")
            assert app.table.entries[app.result.labels[6, 6] - 1].name == "corner"
            assert np.array_equal(segment_stack(app.folder).labels, app.result.labels)
            await pilot.press("n", "enter")
            assert app.options.teach is None and b"Waiting" in ask(address)
    finally:
        app.release()
