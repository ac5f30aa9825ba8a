import json

import numpy as np
import pytest
import surfalize
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import ndimage

from rtilab import RtilabError
from rtilab.topography.filters import GaussianFilter
from rtilab.topography.form import remove_form
from rtilab.topography.parameters import surface_parameters
from rtilab.topography.reading import read_height_map


def smooth_noise(shape=(300, 400), sigma=3, seed=0):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma, mode="wrap")


def waves(length, lay=90, shape=(240, 320), pixel=(1, 1)):
    rows, columns = np.indices(shape) + 0.5
    x, y, lay = columns * pixel[0], -rows * pixel[1], np.radians(lay)
    return np.cos(2 * np.pi * (x * np.sin(lay) - y * np.cos(lay)) / length)


@pytest.mark.parametrize(("form", "key"), [("plane", "plane_removed"), ("2", "degree2_removed")])
def test_mountainsmap_agrees(data, cli, form, key):
    folder = data / "surfaces/mountains_reference"
    expected = json.loads((folder / "expected.json").read_text())[key]
    found = json.loads(cli("topo", "params", folder / "bcrf-1.bcrf", "--form", form, "--json")[1])
    assert {name: found[name] for name in expected} == approx(expected, rel=1e-5)


@pytest.mark.filterwarnings("ignore:The surface has different pixel size")
def test_surfalize_agrees_on_a_real_map_with_oblong_pixels(data):
    ours = surface_parameters(data / "surfaces/heightmaps_formats/x3p-2.x3p", p=2.5, q=50)
    theirs = surfalize.Surface(ours.texture.heights, *ours.texture.pixel_size)
    for names, tolerance in [
        ("Sa Sq Ssk Sku Sp Sv Sz Sdq Sdr Ssw", 1e-9),
        ("Sxp Sdc Sk Spkx Svkx Smr1 Smr2", 1e-3),
        ("Spk Svk Vmp Vmc Vvc Vvv", 5e-3),
    ]:
        for name in names.split():
            assert ours[name] == approx(getattr(theirs, name)(), rel=tolerance), name
    assert (ours["Smr"], ours["Smc"]) == approx((theirs.Smr(0), theirs.Smc(2.5)), rel=1e-3)
    assert 100 * ours["Sak1"] == approx(theirs.Sak1(), rel=5e-3)


def test_surfalize_agrees_on_autocorrelation_and_filter():
    heights = smooth_noise(sigma=(2, 5))
    ours, theirs = surface_parameters(heights, pixel_size=0.5), surfalize.Surface(heights, 0.5, 0.5)
    assert (ours["Sal"], ours["Str"]) == approx((theirs.Sal(), theirs.Str()), rel=0.03)
    smooth = GaussianFilter(heights, (0.5, 0.5)).low_pass(15)
    assert smooth == approx(theirs.filter("lowpass", 15).data, abs=1e-3 * smooth.std())


def test_closed_forms():
    sine = surface_parameters(3 * waves(80, shape=(80, 1600)), pixel_size=0.5, form="none")
    assert [sine[name] for name in ("Sa", "Sq", "Sku", "Ssw")] == approx([6 / np.pi, 4.5**0.5, 1.5, 40], 1e-3)
    assert sine["Sal"] == approx(40 * np.arccos(0.2) / (2 * np.pi), rel=0.03)
    assert sine["Str"] is None

    # A ramp's heights are uniform over 1000 µm, so its core is all of it.
    ramp = surface_parameters(np.tile(np.arange(1000.0), (4, 1)), pixel_size=(2, 7), form="none", level=250)
    assert (ramp["Sdq"], ramp["Sdr"]) == approx((0.5, 100 * (1.25**0.5 - 1)))
    expected = {
        "Sk": 1000, "Smr": 25, "Smc": 400, "Sdc": 800, "Sxp": 475,
        "Vmp": 5, "Vmc": 315, "Vvc": 385, "Vvv": 20, "Vv": 405, "Vm": 5,
    }  # fmt: skip
    assert {name: ramp[name] for name in expected} == approx(expected, rel=2e-3, abs=0.1)


@pytest.mark.parametrize("lay", [0.5, 30, 90, 125])
def test_lay_is_anticlockwise_from_x_whatever_the_pixel_shape(lay):
    found = surface_parameters(waves(9, lay, pixel=(1, 2)), pixel_size="1x2")
    assert abs((found["Std"] - lay + 90) % 180 - 90) <= 1
    assert found["Ssw"] == approx(9, rel=0.02)


def test_surfalize_gives_the_direction_across_the_lay():
    grooves = waves(9, 30, pixel=(1, 1))
    across = surfalize.Surface(grooves, 1, 1).Std()
    assert surface_parameters(grooves, pixel_size=1)["Std"] == approx(across - 90, abs=1.5)


def test_holes_are_left_out():
    heights = smooth_noise((500, 500), (1.5, 3))
    whole = surface_parameters(heights, pixel_size=(1, 2))
    assert whole["Sal"] == approx(2.537 * 3, rel=0.04)
    heights[np.random.default_rng(1).random(heights.shape) < 0.3] = heights[100:250, 50:300] = np.nan
    holed = surface_parameters(heights, pixel_size=(1, 2))
    for name in ("Sa", "Sq", "Sku", "Sdq", "Sdr", "Sal", "Str", "Sk", "Vmc"):
        assert holed[name] == approx(whole[name], rel=0.04), name


def test_a_perfect_plane_has_no_shape_parameters(cli, tmp_path):
    np.save(tmp_path / "flat.npy", np.add.outer(np.arange(9) * 0.1, np.arange(12) * 0.7))
    found = json.loads(cli("topo", "params", tmp_path / "flat.npy", "--pixel-size", "1", "--json")[1])
    assert [found[name] for name in ("Sa", "Sk", "Sdr", "Ssk", "Sal", "Std")] == [0, 0, 0, None, None, None]


def test_without_a_pixel_size_only_heights_are_given(cli, tmp_path):
    np.save(tmp_path / "map.npy", waves(40))
    status, out, err = cli("topo", "params", tmp_path / "map.npy")
    assert status == 0 and "320 × 240 pixels of unknown size" in out and "--pixel-size" in err
    found = surface_parameters(tmp_path / "map.npy")
    assert found["Sq"] == approx(0.5**0.5) and found["Sdq"] is found["Sal"] is None
    with pytest.raises(RtilabError, match="pixel_size"):
        surface_parameters(tmp_path / "map.npy", high_pass=80)


@given(
    st.integers(2, 12), st.integers(2, 12), st.floats(0, 0.6), st.sampled_from(["none", "plane", "2", "3"])
)
@pytest.mark.filterwarnings("error")
def test_any_small_map_gives_consistent_numbers(rows, columns, missing, form):
    random = np.random.default_rng(rows * columns)
    heights = np.where(random.random((rows, columns)) < missing, np.nan, random.normal(size=(rows, columns)))
    heights.flat[:4] = 1, 0, 2, 5
    found = surface_parameters(heights, pixel_size=1, form=form)
    json.dumps(found.summary(), allow_nan=False)
    assert found["Sa"] - 1e-12 <= found["Sq"] <= found["Sz"] == approx(found["Sp"] + found["Sv"])


@given(st.sampled_from([("none", 0), ("plane", 1), ("2", 2), ("3", 3)]), st.integers(0, 99))
def test_form_removal_is_the_least_squares_fit_to_the_measured_points(choice, seed):
    (form, degree), random = choice, np.random.default_rng(seed)
    heights = 1e4 + random.normal(size=(15, 22)).cumsum(0).cumsum(1)
    heights[random.random(heights.shape) < 0.3] = heights[:4] = np.nan
    y, x = np.nonzero(~np.isnan(heights))
    terms = np.array([x**i * y**j for i in range(degree + 1) for j in range(degree + 1 - i)], float).T
    expected = heights[y, x] - terms @ np.linalg.lstsq(terms, heights[y, x])[0]
    assert remove_form(heights, form)[y, x] == approx(expected, abs=1e-6)


@pytest.mark.parametrize(("length", "kept"), [(80, 2**-0.25), (40, 0.5), (20, 0.0625)])
@pytest.mark.parametrize("lay", [0, 90])
def test_transmission_is_that_of_the_standard(length, kept, lay):
    heights = waves(length, lay, pixel=(0.5, 2))
    low, band, high = GaussianFilter(heights, (0.5, 2)).decompose([40])
    assert np.allclose(low, kept * heights) and np.allclose(high, (1 - kept) * heights)
    assert np.allclose(band, (kept**0.36 - kept**1.96) * heights)
    found = surface_parameters(heights, pixel_size=(0.5, 2), form="none", low_pass=20, high_pass=40)
    assert found["Sq"] == approx(kept**0.25 * (1 - kept) / 2**0.5)


def test_filters_weigh_only_measured_points(data):
    heights = read_height_map(data / "surfaces/weller_breech_faces/TW01-01.x3p").heights
    known, sigma = ~np.isnan(heights), 0.18739 * 200 / 6.25
    total, weight = (ndimage.gaussian_filter(each, sigma) for each in (np.nan_to_num(heights), 1.0 * known))
    smooth = GaussianFilter(heights, (6.25, 6.25)).low_pass(200)
    assert np.isnan(smooth[~known]).all()
    assert np.allclose(smooth[known], total[known] / weight[known], atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": "plain"}, "did you mean 'plane'"),
        ({"low_pass": 80, "high_pass": 8}, "must be shorter"),
        ({"p": 95}, "must be less than"),
        ({"pixel_size": 0}, "greater than"),
        ({"pixel_size": "1,250"}, "fraction or thousands"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(RtilabError, match=message):
        surface_parameters(waves(40), **options)
