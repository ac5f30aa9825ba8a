import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis.extra.numpy import arrays
from matplotlib.path import Path as Polygon
from PIL import Image
from pypdf import PdfReader

from rtilab import Figure, LabelMap, RtilabError, trace_outlines
from rtilab.learning.label_maps import Key
from rtilab.publish.outlines import polygons_of
from tests.builders import dome, rendered_stack

KEYS = [Key(1, "<b>$x$ & é", "#e69f00"), Key(2, "rust", "#0072b2")]
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def labels():
    labels = np.zeros((60, 100), "u1")
    labels[10:50, 10:90], labels[20:30, 60:80] = 1, 2
    return labels


def test_a_map_carries_its_palette_and_pixel_size(labels, tmp_path):
    LabelMap(labels, KEYS, 0.05).write(path := tmp_path / "labels.tif")
    with Image.open(path) as image:
        assert (np.array(image) == labels).all() and image.info["dpi"] == pytest.approx((508, 508))
        assert image.convert("RGB").getpixel((70, 25)) == (0x00, 0x72, 0xB2)
    again = LabelMap.read(path)
    assert (again.keys, again.scale_mm) == (KEYS, 0.05)


@given(arrays(bool, (7, 9)))
def test_polygons_hold_exactly_their_pixels_and_never_touch(mask):
    middles, held = np.argwhere(np.ones_like(mask))[:, ::-1] + 0.5, np.zeros(mask.size, int)
    for _, (outer, *holes) in polygons_of(mask):
        held += Polygon(outer).contains_points(middles)
        held -= sum(Polygon(hole).contains_points(middles).astype(int) for hole in holes)
        corners = np.vstack([ring[:-1] for ring in (outer, *holes)])
        assert len(np.unique(corners, axis=0)) == len(corners)
    assert (held == mask.ravel()).all()


def test_outlines_as_geojson_and_svg(cli, labels, tmp_path):
    LabelMap(labels, KEYS, 0.05).write(source := tmp_path / "labels.tif")
    for name in ("o.geojson", "o.svg") * 2:
        assert cli("outlines", source, "-o", tmp_path / name)[0] == 0
    first, second = json.loads((tmp_path / "o.geojson").read_text())["features"]
    assert (first["properties"]["name"], second["properties"]["area_mm2"]) == (KEYS[0].name, 0.5)
    signed = [
        (x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2 for x, y in map(np.transpose, first["geometry"]["coordinates"])
    ]
    assert signed == pytest.approx([3200, -200], abs=1)
    drawing = ElementTree.parse(tmp_path / "o.svg").getroot()
    assert drawing.get("width") == "5mm" and drawing.find(f"{SVG}g/{SVG}title").text == KEYS[0].name


def test_a_plain_tiff_is_traced_and_other_files_are_refused(labels, tmp_path):
    tifffile.imwrite(path := tmp_path / "old.tif", labels)
    assert [key.name for key, *_ in trace_outlines(path).areas] == ["class 1", "class 2"]
    for content in (path.read_bytes()[:6], b"no image"):
        path.write_bytes(content)
        with pytest.raises(RtilabError, match="cut short or not a map of labels"):
            trace_outlines(path)
    with pytest.raises(RtilabError, match="no map of labels"):
        trace_outlines(tmp_path)


def test_a_figure_has_a_legend_and_a_true_scale_bar(labels, tmp_path):
    figure = Figure(np.full((60, 100, 3), 128, "u1"), 0.1, labels, KEYS, "outline", title="Seal")
    for name in ("f.svg", "f.pdf", "f.png") * 2:
        figure.save(tmp_path / name)
    drawing = ElementTree.parse(tmp_path / "f.svg").getroot()
    assert {"Seal", "2 mm", f"1  {KEYS[0].name}", "2  rust"} <= {
        each.text for each in drawing.iter(f"{SVG}text")
    }
    start, _, end, _ = map(float, re.findall(r"[\d.]+", drawing.find(".//*[@id='scale-bar']/*").get("d")))
    assert end - start == pytest.approx(6.5 * 72 / 5)
    [page] = PdfReader(tmp_path / "f.pdf").pages
    assert "2 mm" in page.extract_text() and page.images[0].image.size == (100, 60)
    assert (np.array(Image.open(tmp_path / "f.png").convert("RGB")) == [0x00, 0x72, 0xB2]).all(axis=2).any()
    Image.new("L", (4, 4)).save(tmp_path / "f.png")
    with pytest.raises(RtilabError, match="no figure that rtilab wrote"):
        figure.save(tmp_path / "f.png")


@pytest.mark.parametrize(("view", "keys"), [("classes", 2), ("specular", 0), ("normals", 0), ("cracks", 3)])
def test_any_view_of_a_stack(cli, tmp_path, view, keys):
    rendered_stack(stack := tmp_path / "coin", directions=dome(4), size=(96, 80))
    options = "--view", view, "--classes", 2, "--scale", 0.25, "--size", 64, "--json"
    summary = json.loads(cli("figure", stack, "-o", tmp_path / "f.svg", *options)[1])
    assert (summary["width"], summary["scale_bar"], len(summary["legend"])) == (48, "5 mm", keys)


@pytest.mark.filterwarnings("error::UserWarning")
def test_letters_come_from_any_installed_font_and_are_never_drawn_as_boxes(tmp_path):
    grey = np.full((20, 30, 3), 128, "u1")
    Figure(grey, title="Seal \N{POSITION INDICATOR}").save(tmp_path / "f.pdf")
    assert len(PdfReader(tmp_path / "f.pdf").pages[0]["/Resources"]["/Font"]) > 1
    unassigned = Figure(grey, title="Seal \u0378")
    with pytest.raises(RtilabError, match="no installed font has the letters \u0378"):
        unassigned.save(tmp_path / "f.png")
    assert "\u0378" in unassigned.encoded("svg").decode()


def test_an_option_takes_a_negative_number_and_needs_its_value(cli, tmp_path):
    rendered_stack(stack := tmp_path / "coin", directions=dome(3), size=(64, 48))
    relit = "figure", stack, "--view", "relit", "-o"
    for azimuth in (-45, 315):
        assert cli(*relit, tmp_path / f"{azimuth}.svg", "--azimuth", azimuth)[0] == 0
    assert (tmp_path / "-45.svg").read_bytes() == (tmp_path / "315.svg").read_bytes()
    status, _, message = cli(*relit, tmp_path / "f.svg", "--scale")
    assert status == 2 and "requires an argument" in message
    assert cli(*relit, tmp_path / "f.svg", "--split", 0)[2].endswith(
        "split.0: Input should be greater than or equal to 1\n"
    )
