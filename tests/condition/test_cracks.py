import csv

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from rtilab import find_cracks, run_batch
from tests.condition.objects import blotches, distance_from, photographed

SHAPE = 160, 200


def groove(width, depth, degrees=20, length=120):
    rows, columns = np.indices(SHAPE) - np.array([60, 100])[:, None, None]
    turned = (columns + 1j * rows) * np.exp(-1j * np.radians(degrees))
    return -depth * 0.5 ** ((2 * turned.imag / width) ** 2) * (abs(turned.real) < length / 2)


@pytest.mark.parametrize(("width", "degrees"), [(3, 0), (3, 20), (2, 45), (9, 160)])
def test_a_groove_is_measured_in_millimetres_and_a_drawn_line_is_not(width, degrees):
    colours = np.full((*SHAPE, 3), 0.6)
    colours[130:132] = 0.1
    heights = groove(width, width / 3, degrees) + 0.3 * blotches(SHAPE, 8, 1)
    found = find_cracks(photographed(heights, colours, scale=0.05), widest=16)
    [crack] = found.cracks
    assert crack["length_mm"] == pytest.approx(6, rel=0.15)
    assert crack["width_mm"] == pytest.approx(0.05 * width, abs=0.05)
    assert found.totals["density_per_mm"] == pytest.approx(6 / 80, rel=0.15)
    assert not found.labels[125:].any()


def test_pits_and_flakes_are_listed_apart_from_cracks_and_a_step_is_neither(tmp_path):
    heights = -2 * np.exp(-((distance_from(SHAPE, 50, 60) / 4) ** 2))
    heights += 2 * np.exp(-((distance_from(SHAPE, 140, 80) / 5) ** 2))
    heights += np.tanh(np.indices(SHAPE)[0] - 130)
    found = find_cracks(photographed(heights, np.full(3, 0.6)), tmp_path, roi=(10, 20, 180, 140))
    with (tmp_path / "pits-and-flakes.csv").open() as file:
        middles = {row["kind"]: int(row["x"]) + int(row["box_width"]) // 2 for row in csv.DictReader(file)}
    assert middles == pytest.approx({"pit": 50, "lifted flake": 140}, abs=1)
    assert tifffile.imread(tmp_path / "pits-and-flakes.tif")[[60, 80], [50, 140]].tolist() == [2, 3]
    assert not found.cracks and not tifffile.imread(tmp_path / "cracks.tif").any()
    assert (tmp_path / "cracks.csv").read_text().startswith("rank,length_px,width_px")


def test_a_batch_finds_the_path_traced_cracks(data, tmp_path):
    for item in run_batch("cracks", data / "cracks", tmp_path, scale=0.1, jobs=1).items:
        truth = np.array(Image.open(data / "cracks" / item.name / "truth/cracks.png")) > 0
        lines = tifffile.imread(tmp_path / item.folder / "centre-lines.tif") > 0
        assert (ndimage.distance_transform_edt(~truth)[lines] <= 2).mean() > 0.97
        assert (ndimage.distance_transform_edt(~lines)[truth] <= 2).mean() > 0.92
        assert item.values["length_mm"] > 150


@pytest.mark.parametrize("scene", ["varnish", "two-black-ridged", "coin", "rust"])
def test_brush_marks_ridges_and_rims_are_no_cracks(data, scene):
    found = find_cracks(data / "scenes" / scene)
    assert found.totals["length_px"] < 15 and not found.patches


def test_a_region_of_one_pixel_has_no_cracks():
    flat = photographed(np.zeros((40, 40)), np.full((40, 40, 3), 0.5))
    assert find_cracks(flat, roi=(5, 5, 1, 1)).totals["cracks"] == 0
