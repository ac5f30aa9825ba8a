from contextlib import suppress

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from rtilab.core.errors import RtilabError
from rtilab.polarimetry.pbsdf import read_table
from rtilab.polarimetry.pictures import GAP, TILE
from rtilab.polarimetry.reading import read_mueller
from rtilab.stack.images import read_image
from tests.polarimetry.building import describe, write_table

MATRICES = np.random.default_rng(0).random((6, 7, 3, 4, 4), np.float32)
PAGES = np.moveaxis(MATRICES, (0, 1), (-2, -1))
MITSUBA = [0.153014, 0.00154, -0.000554, -0.000112, 0.001425, -0.00236, 0.000334]


def append_pages(path):
    for page in PAGES.reshape(48, 6, 7):
        tifffile.imwrite(path, page, append=True)


@pytest.mark.parametrize(
    "name, write",
    [
        ("mueller.npy", lambda path: np.save(path, MATRICES)),
        ("my scan é.npy", lambda path: np.save(path, np.asfortranarray(MATRICES, ">f8"))),
        ("mueller.npy", lambda path: np.save(path, MATRICES.reshape(6, 7, 3, 16))),
        ("mueller.tif", lambda path: tifffile.imwrite(path, MATRICES, photometric="minisblack")),
        ("MUELLER.TIFF", lambda path: tifffile.imwrite(path, PAGES, photometric="minisblack")),
        ("mueller.tif", lambda path: tifffile.imwrite(path, PAGES.reshape(3, 16, 6, 7), imagej=True)),
        ("mueller.tif", append_pages),
    ],
)
def test_layouts_read_alike(tmp_path, name, write):
    write(describe(tmp_path) / name)
    (tmp_path / "._mueller.npy").write_text("left by macOS")
    for source in (tmp_path, tmp_path / name):
        np.testing.assert_array_equal(read_mueller(source).matrices, MATRICES)


def test_one_wavelength_as_people_type_it(tmp_path):
    np.save(tmp_path / "mueller.npy", MATRICES[:, :, 0])
    (tmp_path / "Mueller.yml").write_text(
        "Wavelengths-nm: 632,8\r\n\r\nphase_angle: 40,5\r\nstokes_x: Parallel\r\n"
    )
    image = read_mueller(tmp_path)
    assert image.matrices.shape == (6, 7, 1, 4, 4)
    assert (image.description.wavelengths_nm, image.description.phase_angle) == ((632.8,), 40.5)


@pytest.mark.parametrize(
    "array, changes, message",
    [
        (MATRICES[:, :, :2], {}, "should be height × width × 3 × 4 × 4"),
        (MATRICES[:0], {}, "should be height"),
        (MATRICES.astype(np.uint16), {}, "not floating-point"),
        (np.array([{}]), {}, "not an array of numbers"),
        (MATRICES, {"stokes_x": "vertical"}, "stokes_x"),
        (MATRICES, {"wavelengths_nm": [0.45, 0.55, 0.65]}, "wavelengths_nm"),
        (MATRICES, {"wavelengths_nm": [450, 450, 650]}, "twice"),
        (MATRICES, {"format": 2}, "upgrade"),
    ],
)
def test_bad_images_are_refused(tmp_path, array, changes, message):
    np.save(describe(tmp_path, **changes) / "mueller.npy", array)
    with pytest.raises(RtilabError, match=message):
        read_mueller(tmp_path)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = describe(tmp_path_factory.mktemp("files"))
    np.save(folder / "a.npy", MATRICES)
    tifffile.imwrite(folder / "a.tif", PAGES, photometric="minisblack")
    write_table(folder / "a.pbsdf", np.ones((3, 3, 3, 3, 4, 4)))
    return folder


@pytest.mark.parametrize("suffix", [".npy", ".tif", ".pbsdf"])
@given(place=st.integers(0, 250), byte=st.integers(0, 255))
def test_damage_gives_a_plain_error(files, suffix, place, byte):
    whole, path = (files / f"a{suffix}").read_bytes(), files / f"b{suffix}"
    path.write_bytes(whole[: 20 * place])
    with pytest.raises(RtilabError):
        read_mueller(path, size=8)
    path.write_bytes(whole[:place] + bytes([byte]) + whole[place + 1 :])
    with suppress(RtilabError):
        assert read_mueller(path, size=8).matrices.shape[2:] == (3, 4, 4)


@pytest.mark.parametrize("phase_angle", [10, 40, 100])
def test_a_table_is_looked_up_by_half_angles(tmp_path, phase_angle):
    matrices = np.ones((5, 4, 6, 3, 4, 4))
    matrices[..., 0, 1] = np.linspace(0, 90, 4)[:, None, None]
    matrices[..., 0, 2] = 90 * np.linspace(0, 1, 6)[:, None] ** 2
    image = read_mueller(write_table(tmp_path / "a.pbsdf", matrices), phase_angle=phase_angle, size=33)
    lit = image.matrices[:, :, 0, 0, 0] > 0
    first, theta_d, theta_h, _ = image.matrices[lit][:, 0, 0].T
    light, half = ([np.sin(angle), 0, np.cos(angle)] for angle in np.radians([phase_angle, phase_angle / 2]))
    np.testing.assert_allclose(first, image.normals[lit] @ light, atol=1e-5)
    np.testing.assert_allclose(theta_d / first, phase_angle / 2, atol=1e-3)
    np.testing.assert_allclose(np.cos(np.radians(theta_h / first)), image.normals[lit] @ half, atol=1e-5)


def test_measured_spectralon(data):
    folder = data / "surfaces/kaist_spectralon"
    assert not read_table(folder / "spectralon_with_axes.pbsdf")["M"].flags.owndata
    matrix = read_mueller(folder / "spectralon_with_axes.pbsdf", size=16).matrices[4, 11, 2]
    # The first row and column from Mitsuba 3.9's measured_polarized at this normal.
    np.testing.assert_allclose([*matrix[0], *matrix[1:, 0]], MITSUBA, atol=1e-5)
    with pytest.raises(RtilabError, match="empty angle axes"):
        read_mueller(folder / "spectralon_lowres.pbsdf")


def test_the_picture_shows_each_element_in_its_place(tmp_path, cli):
    matrices = np.zeros((8, 8, 3, 4, 4), np.float32)
    matrices[..., 0, 0], matrices[:, :, 2, 1, 2], matrices[:, :, 2, 3, 0] = 2, 1, -1
    np.save(describe(tmp_path) / "mueller.npy", matrices)
    assert cli("mueller", "show", tmp_path, "-o", tmp_path / "m.png", "--wavelength", 650)[0] == 0
    centres = read_image(tmp_path / "m.png")[TILE // 2 :: TILE + GAP, TILE // 2 :: TILE + GAP].astype(int)
    redness = np.sign(centres[..., 0] - centres[..., 2])
    assert redness.tolist() == [[0, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0], [-1, 0, 0, 0]]
    assert "not 500" in cli("mueller", "show", tmp_path, "-o", tmp_path / "m.png", "--wavelength", 500)[2]
