import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import x3pio

from rtilab import open_stack
from rtilab.shape.api import compute_normals
from rtilab.stack.encoding import to_display
from rtilab.stack.images import read_image, write_png
from rtilab.stack.lights import direction
from tests.builders import dome, ring, write_stack
from tests.shape.surfaces import degrees_between, hills

HEIGHTS, NORMALS = hills(60, 90, waves=25)
MM_PER_PIXEL, RADIUS_MM = 0.5, 120


def frames_under(lights, normals=NORMALS):
    return 0.6 * np.einsum("lc,hwc->lhw", lights, normals).clip(0)


def near_frames(normals):
    y, x = np.mgrid[29.5:-30:-1, -44.5:45] * MM_PER_PIXEL
    rays = dome()[:, None, None] - np.dstack([x, y, 0 * x]) / RADIUS_MM
    return 0.5 * (rays * normals).sum(-1).clip(0) / np.linalg.norm(rays, axis=-1) ** 3


@pytest.fixture
def stack(tmp_path):
    return write_stack(tmp_path / "pièce à voir", (frames_under(dome()) * 65535).astype("u2"), dome())


@pytest.fixture
def near_stack(tmp_path):
    return write_stack(tmp_path / "near", near_frames(NORMALS).astype("f4"), dome())


def mean_error(folder):
    truth = tifffile.imread(folder / "truth/normals.tif")
    return degrees_between(compute_normals(folder).normals, truth)[truth.any(-1)].mean()


def test_path_traced_scenes(data):
    errors = {folder.name: mean_error(folder) for folder in (data / "scenes").iterdir()}
    assert np.mean(list(errors.values())) < 1.7, errors
    assert max(errors.values()) < 3.6, errors


@pytest.mark.parametrize(("name", "limit"), [("ball", 1.9), ("cat", 5.4)])
def test_diligent(data, name, limit):
    assert mean_error(data / f"stacks/diligent-{name}") < limit


def test_normals_writes_its_files(cli, stack, tmp_path):
    status, printed, _ = cli("normals", stack, "-o", out := tmp_path / "out", "--png", "--json")
    assert status == 0
    assert json.loads(printed) == json.loads((out / "normals.json").read_text())
    assert json.loads(printed)["lamps"] == "distant"
    normals = tifffile.imread(out / "normals.tif")
    assert normals.dtype == np.float32
    assert degrees_between(normals, NORMALS).max() < 0.5
    assert read_image(out / "normals.png") / 65535 * 2 - 1 == pytest.approx(normals, abs=1e-4)
    assert tifffile.imread(out / "albedo.tif") == pytest.approx(0.6, abs=0.02)
    assert 0 < tifffile.imread(out / "uncertainty.tif").max() < 2
    assert cli("normals", stack, "-o", out)[0] == 0
    assert not (out / "normals.png").exists()


def test_srgb_colour_frames_give_a_colour_albedo(tmp_path):
    frames = to_display(frames_under(dome())[..., None] * [1, 0.6, 0.4])
    result = compute_normals(write_stack(tmp_path, frames, dome()), colour=True)
    assert degrees_between(result.normals, NORMALS).mean() < 0.5
    assert result.albedo.mean((0, 1)) == pytest.approx([0.6, 0.36, 0.24], abs=0.02)


def test_a_masked_region_has_the_normals_of_the_whole_frame(cli, near_stack, tmp_path):
    mask = np.random.default_rng(0).random((60, 90)) < 0.8
    write_png(tmp_path / "mask.png", mask.astype("u1") * 255)
    cli("normals", near_stack, "-o", tmp_path, "--roi", "50,5,33,21", "--mask", tmp_path / "mask.png")
    inside = np.zeros_like(mask)
    inside[5:26, 50:83] = mask[5:26, 50:83]
    expected = compute_normals(near_stack).normals * inside[..., None]
    assert tifffile.imread(tmp_path / "normals.tif") == pytest.approx(expected, abs=1e-3)
    assert np.array_equal(np.isfinite(tifffile.imread(tmp_path / "uncertainty.tif")), inside)


@pytest.mark.parametrize(
    ("radius", "lamps", "least", "most"),
    [(RADIUS_MM, "given", 0, 0.2), (None, "estimated", 0, 0.7), (np.inf, "distant", 5, 20)],
)
def test_near_lamps(near_stack, radius, lamps, least, most):
    result = compute_normals(near_stack, scale=MM_PER_PIXEL, dome_radius=radius)
    assert result.summary()["lamps"] == lamps
    assert least <= degrees_between(result.normals, NORMALS).mean() < most


def test_a_falloff_measured_on_a_card_is_not_counted_twice(tmp_path):
    rng = np.random.default_rng(0)
    v, u = np.mgrid[29.5:-30:-1, -44.5:45] / 45
    gains, beams = rng.uniform(0.7, 1.3, 36), np.exp(rng.normal(0, 0.2, (36, 1, 1)) * u - 0.2 * v * v)
    terms = np.stack([u * 0 + 1, u, v, u * u, u * v, v * v]).reshape(6, -1).T
    card = np.log(near_frames(np.array([0, 0, 1])) * beams).reshape(36, -1).T
    frames = near_frames(NORMALS) * beams * gains[:, None, None]
    stack = open_stack(write_stack(tmp_path, frames.astype("f4"), dome()), scale=MM_PER_PIXEL)
    falloff = np.linalg.lstsq(terms, card, rcond=None)[0][1:].T
    lights = replace(stack.lights, gains=gains, falloff=falloff, distances_mm=np.full(36, RADIUS_MM))
    assert degrees_between(compute_normals(replace(stack, lights=lights)).normals, NORMALS).mean() < 0.2


def test_heights_are_in_micrometres_when_the_scale_is_known(cli, stack, tmp_path):
    for name in "h.tif", "h.X3P":
        assert cli("height", stack, "-o", tmp_path / name, "--scale", 0.02)[0] == 0
    with tifffile.TiffFile(tmp_path / "h.tif") as file:
        page, heights = file.pages.first, file.asarray()
        assert page.get_resolution("micrometer") == pytest.approx((1 / 20, 1 / 20))
        assert json.loads(page.description)["unit"] == "um"
    assert heights == pytest.approx(HEIGHTS * 20, abs=1.5)
    x3p = x3pio.read(tmp_path / "h.X3P")
    assert x3p.header.x.increment == pytest.approx(20e-6)
    assert x3p.layers[0].z[::-1] * 1e6 == pytest.approx(heights, abs=1e-3)


def test_heights_of_a_masked_region_are_in_pixels_without_a_scale(cli, stack, tmp_path):
    write_png(tmp_path / "mask.png", np.uint8(255 * (np.indices((60, 90))[1] < 40)))
    options = "--mask", tmp_path / "mask.png", "--roi", "10,20,50,30", "--json"
    assert json.loads(cli("height", stack, "-o", tmp_path / "h.tif", *options)[1])["unit"] == "px"
    heights, truth = tifffile.imread(tmp_path / "h.tif"), HEIGHTS[20:50, 10:40]
    assert np.isnan(heights[:, 30:]).all()
    assert heights[:, :30] == pytest.approx(truth - truth.mean(), abs=0.1)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("h.x3p", [], "give --scale"),
        ("h.png", [], "unknown kind of height file"),
        ("h.tif", ["--dome-radius", 200], "needs the scale"),
        ("h.tif", ["--dome-radius", "nan", "--scale", 1], "above 0"),
        ("h.tif", ["--dome-radius", 0.2, "--scale", 1], "does not fit"),
        ("h.tif", ["--roi", "80,0,20,20"], "leaves the"),
    ],
)
def test_bad_options_leave_the_old_file(cli, stack, tmp_path, name, options, message):
    (tmp_path / name).write_text("old")
    status, _, error = cli("height", stack, "-o", tmp_path / name, *options)
    assert (status, (tmp_path / name).read_text()) == (1, "old")
    assert message in error


@pytest.mark.parametrize(
    ("lights", "message"), [(ring(2), "3 lights or more"), (direction(30, [20, 50, 80, 120]), "one plane")]
)
def test_lights_that_cannot_give_normals_are_refused(cli, tmp_path, lights, message):
    write_stack(tmp_path, frames_under(lights).astype("f4"), lights)
    assert message in cli("normals", tmp_path, "-o", tmp_path / "out")[2]
