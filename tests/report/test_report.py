import base64
import hashlib
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from rtilab import capture, compare_stacks, open_stack
from rtilab.relight.api import fit_preview
from rtilab.report.api import report_stack
from rtilab.report.record import as_text
from rtilab.segment.api import read_and_segment
from rtilab.segment.options import Options, store_options
from rtilab.segment.spots import Spot
from rtilab.stack import stack as stack_module
from rtilab.stack.light_list import format_lp
from rtilab.stack.lights import direction
from tests.builders import RING8, dome, small_rig, write_stack
from tests.condition.test_compare import OTHER_DOME, painting

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"> {{ 7 * 7 }} é"
WIDTH, HEIGHT = 160, 100
expect.set_options(timeout=120_000)


@pytest.fixture
def visit(browser):
    """Open a file offline. The test fails if the page throws or asks for anything but itself."""
    context, troubles = browser.new_context(offline=True, viewport={"width": 900, "height": 800}), []
    context.set_default_timeout(120_000)

    def open_page(path, script=""):
        page = context.new_page()
        page.add_init_script(script)
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        if not script:
            page.on("pageerror", troubles.append)
        page.goto(path.as_uri())
        if not script:
            page.wait_for_selector(".running")
        return page

    yield open_page
    context.close()
    assert not troubles


@pytest.fixture(scope="module")
def roof(tmp_path_factory):
    """A roof whose left half faces left. The top is red and the bottom blue."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    normals = np.where((x < WIDTH / 2)[..., None], [-0.3, 0, 0.954], [0.3, 0, 0.954])
    albedo = np.where((y < 40)[..., None], [0.8, 0.2, 0.1], [0.1, 0.2, 0.6])
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("roof")
    frames = [albedo * (normals @ lamp)[..., None] + rng.normal(0, 0.003, albedo.shape) for lamp in dome(6)]
    write_stack(folder, [(frame.clip(0, 1) * 65535).astype("u2") for frame in frames], dome(6))
    report_stack(folder, folder / "roof.html", classes=2, scale=0.1)
    return folder


def shown(page):
    """The canvas without its margins, at the stack's size."""
    data = page.evaluate("""async () => {
        await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
        return document.getElementById("canvas").toDataURL();
    }""")
    image = Image.open(io.BytesIO(base64.b64decode(data.split(",")[1])))
    return np.array(image.crop(image.getbbox()).convert("RGB").resize((WIDTH, HEIGHT), Image.BOX), float)


def drag(page, selector, start, end):
    box = page.locator(selector).bounding_box()
    places = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)]
    page.mouse.move(*places[0])
    page.mouse.down()
    page.mouse.move(*places[1])
    page.mouse.up()


def test_the_viewer_relights_as_the_library_does(visit, roof):
    page, image = visit(roof / "roof.html"), fit_preview(roof, WIDTH)
    page.locator("#exposure").fill("1")
    assert np.abs(shown(page) - image.render([-0.5, 0.5, 0.707])).mean() < 2
    drag(page, "#lamp", (0.5, 0.5), (0.5 + 80 / 216, 0.5 + 30 / 216))
    assert np.abs(shown(page) - image.render([0.8, -0.3, 0.52])).mean() < 2
    drag(page, "#canvas", (0.5, 0.5), (0.25, 0.5))
    assert (picture := shown(page))[:, :70].mean() > picture[:, 90:].mean() + 20
    expect(page.locator("#caption")).to_contain_text("azimuth 180°")
    for _ in range(18):
        page.keyboard.press("ArrowRight")
    assert (picture := shown(page))[:, :70].mean() < picture[:, 90:].mean() - 20


def test_modes(visit, roof):
    page = visit(roof / "roof.html")
    page.click("[data-mode=specular]")
    assert (picture := shown(page))[:, :70].mean() > picture[:, 90:].mean() + 20
    page.click("[data-mode=normals]")
    assert np.allclose(shown(page)[60, [30, 140]], [[89, 128, 249], [166, 128, 249]], atol=12)
    page.click("[data-mode=classes]")
    page.locator("#tint").fill("1")
    both = shown(page)[[10, 90], 30]
    page.click("#classes tbody tr:first-child")
    one = shown(page)[[10, 90], 30]
    assert np.ptp(both, axis=1).min() > 40 and sorted(np.ptp(one, axis=1) < 2) == [False, True]
    assert page.locator(".curves svg").count() == 2


def test_zoom_pan_ruler_and_paper(visit, roof):
    page = visit(roof / "roof.html")
    expect(page.locator("#ruler")).to_have_text("2 mm")
    assert page.locator("#ruler").bounding_box()["width"] == pytest.approx(
        page.locator("#canvas").bounding_box()["width"] / 8, abs=1
    )
    for _ in range(4):
        page.click("#zoom-in")
    page.click("[data-tool=pan]")
    drag(page, "#canvas", (0.5, 0.05), (0.5, 0.95))
    assert ((picture := shown(page))[..., 0] > picture[..., 2]).all()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    paper = np.array(Image.open(io.BytesIO(page.locator("#paper").screenshot())).convert("RGB"), float)
    assert (paper[..., 0] > paper[..., 2]).mean() > 0.9 and not page.is_visible("#controls")


def test_a_spot_leads_to_its_place(visit, roof, tmp_path, monkeypatch):
    def with_one_spot(*arguments):
        result, planes = read_and_segment(*arguments)
        anomaly = np.zeros((HEIGHT, WIDTH), "u1")
        anomaly[58:63, 108:113] = 200
        labelling = replace(result.labelling, anomaly=anomaly[result.region.slices])
        return replace(
            result,
            naming=replace(result.naming, labelling=labelling),
            spots=[Spot(108, 58, 5, 5, 25, 1, np.zeros((9, 9, 3), "u1"))],
        ), planes

    monkeypatch.setattr("rtilab.report.api.read_and_segment", with_one_spot)
    report_stack(roof, tmp_path / "spot.html", roi="20,10,140,90", size=70)
    page = visit(tmp_path / "spot.html")
    page.click("[data-spot]")
    page.locator("#tint").fill("1")
    picture, canvas = shown(page), page.locator("#canvas").bounding_box()
    mark = page.locator("#marks span").first.bounding_box()
    x, y = (mark[start] + mark[size] / 2 - canvas[start] for start, size in (("x", "width"), ("y", "height")))
    red, green, _ = picture[int(HEIGHT * y / canvas["height"]), int(WIDTH * x / canvas["width"])]
    assert red > 200 > 100 > green
    page.hover("#canvas", position={"x": x, "y": y})
    assert re.match(r"1(08|10|12), (58|60|62): ", page.inner_text("#pointer"))


def test_without_webgl_it_is_a_document(visit, roof):
    page = visit(roof / "roof.html", "HTMLCanvasElement.prototype.getContext = () => null")
    assert page.is_visible("#no-viewer") and not page.is_visible("#viewer")
    assert (
        page.evaluate("[...document.querySelectorAll('.plates img')].map((i) => i.naturalWidth)") == [160] * 5
    )


def test_a_capture_shows_its_record_and_its_words_stay_text(visit, cli, tmp_path):
    folder, out = tmp_path / "capture", tmp_path / "a report é.html"
    capture(RING8.model_copy(update={"segment": False}), small_rig(), folder, name=MARKUP, notes=MARKUP)
    store_options(folder, Options(method="kmeans-std", classes=2, roi="10,6,100,80", names=(MARKUP, "b")))
    status, printed, _ = cli("report", folder, "-o", out, "--json")
    assert status == 0 and json.loads(printed)["bytes"] == out.stat().st_size
    page = visit(out)
    assert page.title() == f"{MARKUP} · RTI report" and page.locator("img[src=x]").count() == 0
    assert page.inner_text("h1") == page.inner_text(".notes") == page.inner_text("#classes button") == MARKUP
    page.click("#classes td")
    expect(page.locator("#caption")).to_contain_text(MARKUP)
    sheets = PdfReader(io.BytesIO(page.pdf())).pages
    assert len(sheets) > 2 and all("{{ 7 * 7 }}" in sheet.extract_text() for sheet in sheets)
    text, frame = page.inner_text("body"), folder / "frames/0003.jpg"
    for words in ["100 × 80 pixels", "Checksums verified", "simulated", "Clipped", "Run ended: complete"]:
        assert words in text
    assert hashlib.sha256(frame.read_bytes()).hexdigest() in text and str(tmp_path) not in text
    frame.write_bytes(frame.read_bytes() + b"\0")
    assert "0003.jpg has changed" in cli("report", folder, "-o", out)[2]
    assert "0003.jpg has changed" in out.read_text() and "Checksums verified" not in out.read_text()


@pytest.mark.parametrize("file", ["frames/0002.jpg", "frames/0005.jpg", "capture.yaml"])
def test_a_missing_resized_or_edited_file_has_its_row_marked(tmp_path, file):
    folder, out = tmp_path / "capture", tmp_path / "report.html"
    capture(RING8.model_copy(update={"segment": False}), small_rig(), folder, name="Seal")
    if (path := folder / file).stem == "0002":
        path.unlink()
    elif path.stem == "0005":
        Image.open(path).resize((60, 48)).save(path)
    else:
        path.write_text(path.read_text().replace("Seal", "Coin"))
    report_stack(folder, out, method="kmeans-std", classes=2, no_cracks=True)
    [row] = re.findall(r'<tr class="altered">.*?</tr>', page := out.read_text(), re.S)
    assert file in row and ("is missing" if path.stem == "0002" else "has changed") in row
    assert "did not pass its checks" in page and "verified" not in page


def test_a_row_leads_to_its_own_area_and_the_keys_outlive_a_click_on_the_dome(visit, roof):
    page = visit(roof / "roof.html")
    page.set_viewport_size({"width": 1366, "height": 625})
    for _ in range(4):
        page.click("#zoom-in")
    page.click("#classes tbody tr:last-child")
    expect(page.locator("#ruler")).to_have_text("2 mm")
    viewer, legend = (
        page.locator(each).first.bounding_box() for each in ("#viewer", "#legends li:last-child")
    )
    assert viewer["height"] <= 625 and legend["y"] + legend["height"] <= viewer["y"] + viewer["height"]
    page.click("#lamp")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#caption")).to_contain_text(re.compile("azimuth 1[78]"))
    plate = page.locator(".plate:has(.badge)")
    box = plate.bounding_box()
    assert plate.locator(".bar").bounding_box()["width"] == pytest.approx(box["width"] * 2 / 16, abs=1)
    for row in page.locator("#classes tbody tr").all():
        sample = base64.b64decode(row.locator("img").get_attribute("src").split(",")[1])
        red, _, blue = np.mean(Image.open(io.BytesIO(sample)), axis=(0, 1))
        badge = plate.locator(".badge", has_text=row.locator(".badge").inner_text()).first.bounding_box()
        assert (red > blue) == (badge["y"] - box["y"] < 0.4 * box["height"])


def test_a_phone_scrolls_down_and_never_sideways(visit, roof):
    page = visit(roof / "roof.html")
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate(
        "[...document.querySelectorAll('html, .wide')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    expect(page.locator("#canvas")).to_have_css("touch-action", "pan-y")


def test_frames_are_decoded_once_and_file_names_stay_text(roof, tmp_path, monkeypatch):
    stack, decoded, read_image = open_stack(roof), [], stack_module.read_image
    names = [f"<b>{number}.tif" for number in range(len(stack))]
    for name, frame in zip(names, stack.frames, strict=True):
        (tmp_path / name).symlink_to(frame)
    (tmp_path / "<i>.lp").write_text(format_lp(names, stack.lights.directions))
    monkeypatch.setattr(
        stack_module, "read_image", lambda path, **how: decoded.append(path) or read_image(path, **how)
    )
    report_stack(tmp_path, tmp_path / "x.html", size=64)
    page = (tmp_path / "x.html").read_text()
    assert len(decoded) == len(stack) and '"width":54' in page
    assert "&lt;b&gt;0.tif" in page and "<b>0.tif" not in page and "<i>.lp" not in page


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "x.pdf"], ".html"),
        (["-o", "x.html", "--size", "9000"], "4096"),
        (["-o", "x.html", "--roi", "0,0,999,9"], "leaves"),
    ],
)
def test_a_refusal_keeps_the_earlier_report(cli, roof, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.html").write_text("earlier")
    status, _, message = cli("report", roof, *arguments)
    assert (
        status == 1 and words in message and [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    )


def test_lights_in_one_plane_give_no_made_up_normals(cli, tmp_path):
    lights = direction(0, np.array([20, 40, 60, 80]))
    stack = write_stack(tmp_path / "arc", np.full((4, 8, 8), 99, "u1"), lights)
    status, _, message = cli("report", stack, "-o", tmp_path / "arc.html")
    assert status == 1 and "one plane" in message


def test_settings_read_as_a_person_writes_them():
    assert [as_text(0.008, "shutter"), as_text(5.6, "aperture"), as_text([{"a_b": True}])] == [
        "1/125 s",
        "f/5.6",
        "(a b yes)",
    ]


def test_a_comparison_shows_both_visits_under_one_light_either_side_of_a_slider(visit, tmp_path):
    after = painting(stain=25, degrees=90, lights=OTHER_DOME, exposure=0.7)
    compare_stacks([painting(), after], tmp_path, classes=2)
    page = visit(tmp_path / "compare.html")
    page.click("[data-mode=colour]")
    drag(page, "#lamp", (0.5, 0.5), (0.8, 0.6))
    views = []
    for place in ("100", "0"):
        page.locator("#wipe input").fill(place)
        expect(page.locator("#stage")).to_have_css("--seam", f"{place}%")
        image = Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB")
        margin = (image.width - image.height) // 2
        views.append(
            np.array(image.crop((margin, 0, image.width - margin, image.height)).resize((200, 200)), float)
        )
    difference = abs(views[0] - views[1]).mean(axis=2)
    assert difference[60:80, 60:80].mean() > 12 and difference[110:180, 60:180].mean() < 4
