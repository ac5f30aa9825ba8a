import base64
import io

import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect

from rtilab import open_stack
from rtilab.workbench.api import serving
from tests.workbench.driving import ACROSS_PATCH, BLUE, HEIGHT, PATCH, RED, WIDTH, finished, panel

MARKUP = "<img src=x>"
expect.set_options(timeout=120_000)


@pytest.fixture
def visit(browser):
    """The test fails if the page throws, or asks anything of another server."""
    context, troubles = browser.new_context(viewport={"width": 920, "height": 480}, has_touch=True), []
    context.set_default_timeout(120_000)

    def open_page(workbench):
        page, address = context.new_page(), workbench.server.address
        page.on("request", lambda request: request.url.startswith(address) or troubles.append(request.url))
        page.on("pageerror", troubles.append)
        page.goto(address)
        settled(page)
        return page

    yield open_page
    context.close()
    assert not troubles


def settled(page):
    expect(page.locator("#status")).to_have_text("Saved · full resolution")


def on_screen(page, x, y, size=(WIDTH, HEIGHT)):
    """Of a pixel of the frame, while all of it is in view."""
    box = page.locator("#canvas").bounding_box()
    scale = min(box["width"] / size[0], box["height"] / size[1])
    middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    return (middle + scale * (np.array([x, y]) + 0.5 - np.divide(size, 2))).tolist()


def drag(page, start, end, size=(WIDTH, HEIGHT)):
    page.mouse.move(*on_screen(page, *start, size))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end, size))
    page.mouse.up()


def shown(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.wait_for_selector(".sharp")
    data = page.evaluate("document.getElementById('canvas').toDataURL()")
    image = Image.open(io.BytesIO(base64.b64decode(data.split(",")[1])))
    return np.array(image.crop(image.getbbox()).convert("RGB").resize((WIDTH, HEIGHT), Image.BOX), float)


def test_painting_by_mouse_pen_touch_and_keys(visit, tmp_path):
    with serving(panel(tmp_path / "panel"), tmp_path / "out", scale=0.1) as workbench:
        editor = workbench.editor
        editor.choose(classes=2)
        page = visit(workbench)
        before = shown(page)
        page.keyboard.press("n")
        page.locator("#class-table input").last.fill(MARKUP)
        page.keyboard.press("Enter")
        drag(page, *ACROSS_PATCH)
        expect(page.locator("#class-table tr.picked")).to_contain_text("%")
        settled(page)
        result, change = finished(editor), np.abs(shown(page) - before).max(axis=2)
        assert result.classes[2].name == MARKUP and not page.locator("img").count()
        assert change[84, 135] > 15 > change[RED]
        assert editor.painted[PATCH] == 3 and result.classes[2].area_mm2 == pytest.approx(15, rel=0.15)

        def after(act):
            number = editor.edit_number
            act()
            with editor.changed:
                assert editor.changed.wait_for(lambda: editor.edit_number > number, 120)
            return editor.painted

        def press(*keys):
            for key in keys:
                page.keyboard.press(key)

        def tap_with_pen():
            x, y = on_screen(page, 150, 95)
            for kind in ("mousePressed", "mouseReleased"):
                event = {"type": kind, "x": x, "y": y, "button": "left", "pointerType": "pen"}
                devices.send("Input.dispatchMouseEvent", event)

        devices = page.context.new_cdp_session(page)
        assert after(lambda: page.touchscreen.tap(*on_screen(page, 135, 84)))[84, 135] == 3
        assert after(lambda: press("Control+z"))[84, 135] != 3
        press("e")
        assert after(tap_with_pen)[95, 150] == 0
        assert after(lambda: press("b", " ", "ArrowUp", " "))[92, 150] == 3

        press("x")
        for corner in [(5, 5), (40, 5), (5, 40)]:
            page.mouse.click(*on_screen(page, *corner))
        after(lambda: press("Enter"))
        press("m")
        drag(page, (20, 100), (120, 100))
        expect(page.locator("#pointer")).to_have_text("10 mm")
        for button, name in [("results", "out"), ("model", "materials.model"), ("figure", "figure-1.png")]:
            page.get_by_text(f"Save {button}").click()
            expect(page.locator("#message")).to_contain_text(name)
        labels = tifffile.imread(tmp_path / "out/labels.tif")
        assert labels[10, 10] == 0 and len({0, labels[RED], labels[BLUE], labels[PATCH]}) == 4
        assert Image.open(tmp_path / "out/figure-1.png").width > WIDTH
    expect(page.locator("#status")).to_contain_text("rtilab has stopped")


def test_light_frames_normals_and_zoom(visit, tmp_path):
    with serving(stack := open_stack(panel(tmp_path / "panel")), tmp_path / "out") as workbench:
        page = visit(workbench)
        page.keyboard.press("t")
        page.locator("#exposure").fill("1")
        drag(page, (100, 60), (190, 60))
        assert (picture := shown(page))[:, :90].mean() < picture[:, 110:].mean() - 20
        page.keyboard.press(".")
        expect(page.locator("#caption")).to_contain_text("Frame 2, 001.tif")
        assert np.abs(shown(page) - 255 * (stack.read(1) / 65535) ** (1 / 2.2)).mean() < 4
        page.click("[data-mode=normals]")
        assert np.allclose(shown(page)[20, [30, 170]], [[89, 147, 248], [166, 147, 248]], atol=12)
        page.click("[data-mode=colour]")
        page.mouse.move(*on_screen(page, 60, 20))
        for _ in range(7):
            page.mouse.wheel(0, -150)
        assert ((picture := shown(page))[..., 0] > picture[..., 2]).all()
