import json
import shutil
from urllib.parse import unquote
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from rtilab import segment_stack, verify
from rtilab.batch.api import run_batch
from rtilab.polarimetry.train import train_mueller
from rtilab.registry import ANALYSES
from rtilab.texture.train import train_texture
from rtilab.topography.model import train_topography
from rtilab_simulators.height_samples import write_height_samples
from rtilab_simulators.texture_samples import write_montage, write_samples
from tests.batch.trees import contents, rows_of, table, tiny_stack, write_maps
from tests.builders import rendered_stack
from tests.polarimetry.building import write_spheres

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def as_alone(cli, tree, out, tmp_path):
    """Check that a batch writes for one item the files that the single command does. Gives the table."""

    def check(analysis, item, *options, target=".", batch_options=()):
        status, printed, errors = cli("batch", *analysis.split(), tree, "-o", out, *options, *batch_options)
        assert status == 0 and "0 failed" in printed, errors
        assert cli(*analysis.split(), tree / item, "-o", tmp_path / "alone" / target, *options)[0] == 0
        folder = out / table(out)[item]["folder"]
        alone = contents(tmp_path / "alone")
        assert alone and alone == {name: contents(folder)[name] for name in alone}
        with Image.open(folder / "thumbnail.jpg") as thumbnail:
            assert max(thumbnail.size) <= 320 and np.std(thumbnail) > 3
        return table(out)

    return check


@pytest.mark.parametrize(
    "analysis, options, target, column, value",
    [
        ("segment", "--classes 2 --names rim,face --scale 0.1", ".", "class_area_mm2", None),
        ("normals", "--png --roi 4,4,60,50", ".", "frames", "12"),
        ("height", "--scale 0.1", "height.tif", "unit", "um"),
        ("export", "--basis hsh", "web", "basis", "hsh"),
        ("export", "--format ptm --lrgb", "relightable.ptm", "planes", "9"),
        ("report", "--method som --classes 3", "report.html", "classes", "3"),
        ("figure", "--view normals --scale 0.1", "figure.png", "scale_bar", "2 mm"),
    ],
)
def test_stacks(as_alone, tree, analysis, options, target, column, value):
    rendered_stack(tree / "box 1/coin", size=(80, 64))
    cell = as_alone(analysis, "box 1/coin", *options.split(), target=target)["box 1/coin"][column]
    assert cell == value if value else float(cell) > 0


def test_outlines_and_deposits(as_alone, tree, tmp_path):
    rendered_stack(tree / "coin", size=(80, 64))
    segment_stack(tree / "coin", tree / "coin/results", method="kmeans-std", classes=2)
    traced = as_alone("outlines", "coin/results/labels.tif", target="outlines.geojson")
    assert traced["coin/results/labels.tif"]["labels"] == "2"
    [item] = run_batch("archive", tree, tmp_path / "deposits").items
    assert verify(deposit := tmp_path / "deposits" / item.folder / "deposit.zip") == 12
    assert any(name.endswith("data/results/labels.tif") for name in ZipFile(deposit).namelist())


def test_the_page_names_options_as_the_command_line_does(tree, out):
    tiny_stack(tree / "seal")
    run_batch("archive", tree, out)
    assert "--results adds others" in (out / "index.html").read_text()


def test_heights_as_x3p_feed_another_batch(cli, tree, out, tmp_path):
    tiny_stack(tree / "a")
    assert cli("batch", "height", tree, "-o", out, "--format", "x3p", "--scale", "0.5")[0] == 0
    status, printed, _ = cli("batch", "topo", "params", out, "-o", tmp_path / "Sa", "--form", "2", "--json")
    [row] = json.loads(printed)["items"]
    alone = json.loads(cli("topo", "params", out / row["item"], "--form", "2", "--json")[1])
    assert status == 0 and row["Sa"] == alone["Sa"] and row["pixel_um"] == pytest.approx(500)


def test_topo_classify(as_alone, tree, tmp_path):
    write_height_samples(tmp_path / "known", count=4, side=96, finishes=["ground", "blasted-fine"])
    write_height_samples(tree, count=1, side=96, seed=9, finishes=["ground", "blasted-fine"])
    train_topography(tmp_path / "known", model := tmp_path / "model")
    rows = as_alone("topo classify", f"ground/{next(tree.glob('ground/*')).name}", "--model", model)
    assert [row["class"] for row in rows.values()] == ["blasted-fine", "ground"]


def test_texture_classify(as_alone, tree, tmp_path, out):
    train_texture(write_samples(tmp_path / "known", (0, 90, 180), size=192), model := tmp_path / "model")
    write_montage(tree / "four.png", 90, size=128)
    as_alone("texture classify", "four.png", "--model", model, "--tilt", "90", "--rotation", "0")
    assert [float(row["class_share"]) for row in rows_of(out)] == pytest.approx([0.25] * 4, abs=0.1)


def test_mueller_classify(as_alone, tree, tmp_path, out):
    for name in ("gold", "red-plastic"):
        write_spheres(tree / name, [name], (24, 24))
    train_mueller(tree, model := tmp_path / "model", method="forest")
    rows = as_alone("mueller classify", "gold", "--model", model)
    assert {name: row["class"] for name, row in rows.items()} == {
        "gold": "gold",
        "red-plastic": "red-plastic",
    }
    shutil.copy(tree / "red-plastic/mueller.npy", tree / "gold")
    batch = run_batch("mueller classify", tree, out, model=model)
    assert batch.counts["done"] == 1 and batch.items[0].values["class"] == "red-plastic"


@pytest.mark.parametrize("analysis", ANALYSES)
def test_every_option_of_an_analysis_is_offered(cli, analysis):
    def options(*command):
        status, printed, _ = cli(*command, "--help")
        assert status == 0
        return {line.split()[0] for line in printed.splitlines() if line.startswith("  -")}

    for_one_item = {"--save-model", "--analysis", "--name", "--title", "--compare", "--results"}
    assert options(*analysis.split()) - options("batch", *analysis.split()) <= for_one_item


def test_names_stay_text_in_the_table_the_page_and_the_terminal(chromium, cli, tree, out):
    names = ["=1+1", '<img src=x onerror="alert(1)">', "50% #1? é", "two\nlines\x1b[2J"]
    for name in names:
        tiny_stack(tree / name)
    (tree / names[3] / "000.tif").write_bytes(b"<b>")
    options = ["--method", "kmeans-std", "--classes", "2", "--names", "@sum,</li><b>bold"]
    status, printed, errors = cli("batch", "segment", tree, "-o", out, *options)
    assert status == 1 and "3 done, 0 skipped, 1 failed" in printed
    assert errors.count("\n") == 1 and "\x1b" not in errors
    assert [row["class_name"] for row in rows_of(out) if row["item"] == "'=1+1"] == ["'@sum", "</li><b>bold"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        page.goto((out / "index.html").as_uri())
        page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [32] * 3
        text = page.inner_text("body")
        assert all(name in text for name in [*names[:3], "</li><b>bold", "1 failed"])
        assert page.locator("b").count() == 0
        links = page.evaluate("[...document.links].filter(a => !a.hash).map(a => a.getAttribute('href'))")
    assert links and all((out / unquote(link)).is_file() for link in links)


def test_usage_errors_are_plain(cli, tree, out):
    write_maps(tree, "a.npy")
    assert cli("batch", "topo", "params", tree)[::2] == (2, "rtilab: Missing option '-o' / '--out'.\n")
    status, _, errors = cli("batch", "topo", "params", tree, "-o", out, "--form", "round")
    assert status == 1 and errors.count("\n") == 1 and not (out / "results.csv").exists()
