import subprocess
import sys
import zipfile

import numpy as np
import pytest
import sdfio
import tifffile
import x3pio
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from rtilab import RtilabError
from rtilab.shape.api import compute_heights
from rtilab.topography.formats import instruments, standard, stored
from rtilab.topography.parameters import surface_parameters
from rtilab.topography.reading import read_height_map
from tests.builders import rendered_stack
from tests.topography.damage import assert_read_or_refused

HEIGHTS = np.arange(20.0).reshape(4, 5) ** 1.5
HEIGHTS[1, 2] = np.nan


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("état de surface")
    metres, steps = HEIGHTS[::-1] * 1e-6, {"x_scale": 0.5e-6, "y_scale": 2e-6}
    x3pio.write(folder / "a.x3p", metres, **steps)
    sdfio.write(folder / "binary.sdf", metres, **steps)
    sdfio.write(folder / "text.SDF", metres, format=sdfio.FileFormat.ASCII, **steps)
    np.save(folder / "a.npy", HEIGHTS)
    marked = np.nan_to_num(HEIGHTS, nan=-9999).astype("f4")
    tifffile.imwrite(folder / "gis.TIF", marked, resolution=(72, 72), extratags=[(42113, "s", 0, "-9999")])
    tifffile.imwrite(
        folder / "imagej.tif", HEIGHTS.astype("f4"), imagej=True, resolution=(2, 0.5), metadata={"unit": "um"}
    )
    return folder


NAMES = ["a.x3p", "binary.sdf", "text.SDF", "imagej.tif", "a.npy", "gis.TIF"]


@pytest.mark.parametrize("name", NAMES)
def test_every_format_gives_the_same_map(files, name):
    surface = read_height_map(files / name)
    assert surface.heights == approx(HEIGHTS, rel=1e-6, nan_ok=True)
    assert surface.pixel_size == (None if name in NAMES[-2:] else approx((0.5, 2)))
    changed = read_height_map(files / name, pixel_size="0,25 × 3", height_scale=1000)
    assert changed.pixel_size == (0.25, 3) and changed.heights[3, 4] == approx(1000 * HEIGHTS[3, 4])


@given(st.sampled_from(NAMES), st.floats(0, 1), st.integers(0, 255), st.booleans())
def test_a_damaged_file_is_read_or_refused_plainly(files, name, share, byte, cut):
    assert_read_or_refused(files, name, share, byte, cut)


def test_changed_heights_in_an_x3p_are_noticed(files, tmp_path):
    with zipfile.ZipFile(files / "a.x3p") as source, zipfile.ZipFile(tmp_path / "a.x3p", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name))
    content = (tmp_path / "a.x3p").read_bytes()
    (tmp_path / "a.x3p").write_bytes(content.replace(np.float64(1e-6).tobytes(), np.float64(7e-6).tobytes()))
    with pytest.raises(RtilabError, match="damaged"):
        read_height_map(tmp_path / "a.x3p")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros(9), "not one grid"),
        (np.zeros((4, 4, 3)), "4 × 4 × 3"),
        (np.zeros((4, 4), "u2"), "height_scale"),
        (np.zeros((4, 4), complex), "not heights"),
        (np.full((4, 4), 3.4e38), "fewer than 4 measured"),
        (np.full((4, 4), None), "not a height map"),
    ],
)
def test_what_is_no_height_map_is_refused(tmp_path, values, message):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(RtilabError, match=message):
        read_height_map(tmp_path / "a.npy")


def test_size_limits(files, monkeypatch):
    monkeypatch.setattr(stored, "MAX_POINTS", 10)
    with pytest.raises(RtilabError, match="the limit is"):
        read_height_map(files / "gis.TIF")
    monkeypatch.setattr(standard, "MAX_BYTES", 100)
    with pytest.raises(RtilabError, match="unpacks to more"):
        read_height_map(files / "a.x3p")


def test_decimal_commas_in_an_sdf(files, tmp_path):
    first, rest = (files / "text.SDF").read_bytes().split(b"\n", 1)
    (tmp_path / "a.sdf").write_bytes(first + b"\n" + rest.replace(b".", b","))
    assert read_height_map(tmp_path / "a.sdf").heights == approx(HEIGHTS, nan_ok=True)


def test_our_own_heights(tmp_path):
    stack = tmp_path / "coin"
    rendered_stack(stack, size=(64, 48))
    expected = compute_heights(stack, tmp_path / "scaled.tif", scale=0.02).heights
    compute_heights(stack, tmp_path / "scaled.x3p", scale=0.02)
    compute_heights(stack, tmp_path / "unscaled.tif")
    for name, size in [("scaled.tif", None), ("scaled.x3p", None), ("unscaled.tif", 20), ("coin", 20)]:
        surface = read_height_map(tmp_path / name, pixel_size=size)
        assert surface.pixel_size == approx((20, 20)), name
        assert surface.heights == approx(expected, abs=1e-3, nan_ok=True), name
    with pytest.raises(RtilabError, match="heights are in pixels"):
        read_height_map(tmp_path / "unscaled.tif")


def test_masked_arrays_have_holes():
    assert np.isnan(read_height_map(np.ma.masked_greater(np.eye(4), 0.5)).heights).sum() == 4


@pytest.mark.parametrize(
    ("name", "shape", "pixel", "sq"),
    [
        ("x3p_quirks/sample-land.x3p", (256, 918), 2.58, None),
        ("heightmaps_formats/nms-1.nms", (512, 512), 0.3125, 0.71872),
        ("heightmaps_formats/sur-2.sur", (484, 563), 3.484, 0.017518),
        ("x3p_quirks/testing.x3p", (20, 30), 27_500, None),
        ("heightmaps_formats/sdf-1.sdf", (4, 7), 1, 0.013603),
        ("heightmaps_formats/metropro-1.dat", (480, 640), 1.09825, 0.075288),
        ("heightmaps_formats/tmd-1.tmd", (300, 300), 63.189, 74.341),
        ("heightmaps_formats/di-1.di", (512, 512), 0.00097656, 0.009946),
        ("heightmaps_formats/al3d-1.al3d", (296, 200), 0.43803, 7.6883),
    ],
)
def test_files_from_the_field(data, name, shape, pixel, sq):
    found = surface_parameters(data / "surfaces" / name, form="none")
    assert found.source.heights.shape == shape and found.source.pixel_size[0] == approx(pixel, rel=1e-4)
    assert found["Sq"] == approx(sq, rel=1e-4) if sq else found["Sq"] > 0


@pytest.mark.parametrize(("name", "remedy"), [("pyramid", "pixel_size"), ("csafe-logo", "height_scale")])
def test_absurd_sizes_from_the_field(data, name, remedy):
    with pytest.raises(RtilabError, match=remedy):
        read_height_map(data / f"surfaces/x3p_quirks/{name}.x3p")


def test_unknown_formats(tmp_path, monkeypatch):
    (tmp_path / "a.opd").write_bytes(bytes(range(256)))
    with pytest.raises(RtilabError, match="damaged"):
        read_height_map(tmp_path / "a.opd")
    monkeypatch.setattr(instruments, "find_spec", lambda _: None)
    with pytest.raises(RtilabError, match=r"rtilab\[instruments\]"):
        read_height_map(tmp_path / "a.opd")


def test_a_unit_after_the_pixel_size_and_any_huge_marker_of_holes():
    surface = read_height_map(np.nan_to_num(HEIGHTS, nan=-1e20), pixel_size="0,5 µm x 2um")
    assert surface.pixel_size == (0.5, 2)
    np.testing.assert_array_equal(surface.heights, HEIGHTS)


def test_a_cut_instrument_file_gets_one_line(data, tmp_path):
    whole = (data / "surfaces/heightmaps_formats/opd-1.opd").read_bytes()
    (cut := tmp_path / "cut.opd").write_bytes(whole[: len(whole) // 2])
    # In a process of its own: pytest would catch what libraries log.
    done = subprocess.run([sys.executable, "-m", "rtilab", "topo", "params", cut], capture_output=True)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and b"damaged" in done.stderr
