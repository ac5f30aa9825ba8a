"""Which way up, which channel and which unit: each format against a shape with no symmetry."""

import struct

import numpy as np
import pytest
import scipy.io
import surfalize
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from rtilab import RtilabError
from rtilab.topography.formats import is_height_file
from rtilab.topography.parameters import surface_parameters
from rtilab.topography.reading import read_height_map
from tests.topography.damage import assert_read_or_refused

SHAPE = np.random.default_rng(0).random((6, 9)).round(3)
SHAPE[1, 2] = -3
ROWS, COLUMNS = np.indices(SHAPE.shape).reshape(2, -1)
HEADER = "# Channel: Height\n# Width: 4.50 µm\n# Height: 12.00 µm\n# Value units: m\n"


def table(values, separator="\t"):
    return "".join(separator.join(f"{value:.6g}" for value in row) + "\n" for row in values)


def points(x, y, z, separator="\t"):
    return table(np.c_[x, y, z.ravel()], separator)


def gwy(channels, encoding="utf-8"):
    """As Gwyddion's user guide lays it out. `channels` are (title, unit, values in µm)."""

    def pack(kind, members):
        body = b"".join(name.encode() + b"\0" + value for name, value in members.items())
        return b"o" + kind + b"\0" + struct.pack("<I", len(body)) + body

    def text(value):
        return b"s" + value.encode(encoding) + b"\0"

    items = {}
    for index, (title, unit, values) in enumerate(channels):
        sizes = {"xres": struct.pack("<ci", b"i", 9), "yres": struct.pack("<ci", b"i", 6)}
        sizes |= {"xreal": struct.pack("<cd", b"d", 4.5e-6), "yreal": struct.pack("<cd", b"d", 12e-6)}
        for axes, name in (("xy", "m"), ("z", unit)):
            sizes[f"si_unit_{axes}"] = pack(b"GwySIUnit", {"unitstr": text(name)})
        data = struct.pack("<cI", b"D", values.size) + (values * 1e-6).tobytes()
        items[f"/{index}/data"] = pack(b"GwyDataField", sizes | {"data": data})
        items[f"/{index}/data/title"] = text(title)
    return b"GWYP" + pack(b"GwyContainer", items)[1:]


def gsf():
    head = b"Gwyddion Simple Field 1.0\nXRes = 9\nYRes = 6\nXReal = 4.5e-6\nYReal = 12e-6\n"
    head += b"XYUnits = m\nZUnits = m\n"
    return head + bytes(4 - len(head) % 4) + (SHAPE * 1e-6).astype("<f4").tobytes()


GWYDDIONS_SDF = (
    "aBCR-0.0\nManufacID   = Gwyddion\nCreateDate  = 020001271719\nModDate     = 020001271719\n"
    "NumPoints   = 9\nNumProfiles = 6\nXscale      = 5e-07\nYscale      = 2e-06\nZscale      = 1e+00\n"
    "Zresolution = -1\nCompression = 0\nDataType    = 3\nCheckType   = 0\n"
    "NumDataSet  = 1\nNanPresent  = 0\n*\n"
)
WRITTEN = {
    "latin.gwy": gwy([("Amplitude", "m", SHAPE**2), ("Bias", "V", -SHAPE), ("Höhe", "m", SHAPE)], "latin-1"),
    "a.gsf": gsf(),
    "draft.sdf": (GWYDDIONS_SDF + table(SHAPE.reshape(-1, 1) * 1e-6)).encode(),
    "matrix.txt": (HEADER + table(SHAPE * 1e-6)).encode(),
    "latin.asc": (HEADER + table(SHAPE * 1e-6)).replace(".", ",").encode("cp1252"),
    "wide.csv": (HEADER + table(SHAPE * 1e-6, ";")).replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
    "upwards.xyz": points(COLUMNS * 0.5e-6, -ROWS * 2e-6, SHAPE * 1e-6).encode(),
    "gwyddion.xyz": points((COLUMNS + 0.5) * 0.5e-6, (ROWS + 0.5) * 2e-6, SHAPE * 1e-6).encode(),
    "units.csv": ("X,Y,Z\nmm,mm,µm\n" + points(COLUMNS * 5e-4, -ROWS * 2e-3, SHAPE, ",") + "End\n").encode(),
    "intensity.xyz": (
        "x [um]\ty [um]\tz [um]\tIntensity\n"
        + table(np.c_[COLUMNS * 0.5, -ROWS * 2, SHAPE.ravel(), ROWS + 9])
    ).encode(),
    "titled.csv": ("Y [mm],X (UM),Z/nm\n" + points(-ROWS * 2e-3, COLUMNS * 0.5, SHAPE * 1e3, ",")).encode(),
}
SAVED_BY_SURFALIZE = {
    "utf8.sur": {},
    "packed.sur": {"compressed": True, "encoding": "latin-1"},
    "a.sflz": {},
    "lzma.sflz": {"compression": "lzma", "unit": "nm"},
    "a.tmd": {},
    "a.al3d": {},
}
NAMES = [*WRITTEN, *SAVED_BY_SURFALIZE]


pytestmark = pytest.mark.filterwarnings("ignore:The surface has different pixel size")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name, content in WRITTEN.items():
        (folder / name).write_bytes(content)
    for name, options in SAVED_BY_SURFALIZE.items():
        surfalize.Surface(SHAPE, 0.5, 2).save(folder / name, **options)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_the_same_way_up_in_the_same_unit(files, name):
    surface = read_height_map(files / name)
    assert surface.heights - surface.heights[0, 0] == approx(SHAPE - SHAPE[0, 0], abs=1e-5)
    assert surface.pixel_size == approx((0.5, 2)) and is_height_file(files / name)


@given(st.sampled_from(NAMES), st.floats(0, 1), st.integers(0, 255), st.booleans())
def test_a_damaged_file_is_read_or_refused_plainly(files, name, share, byte, cut):
    assert_read_or_refused(files, name, share, byte, cut)


@pytest.mark.parametrize(
    ("name", "highest"),
    [
        ("al3d-1.al3d", (0, 0)),
        ("di-1.di", (428, 228)),
        ("metropro-1.dat", (405, 565)),
        ("mi-1.mi", (20, 0)),
        ("nid-1.nid", (0, 0)),
        ("opd-1.opd", (27, 504)),
        ("sur-2.sur", (152, 260)),
    ],
)
def test_the_highest_point_lies_where_gwyddion_shows_it(data, name, highest):
    heights = read_height_map(data / "surfaces/heightmaps_formats" / name).heights
    assert np.unravel_index(np.nanargmax(heights), heights.shape) == highest


def test_arrays_and_wykos_columns(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"z": SHAPE})
    assert read_height_map(tmp_path / "a.mat", unit="um").heights == approx(SHAPE)
    header = (
        "Wyko ASCII Data File Format 0\t1\t1\nX Size\t9\nY Size\t6\nPixel_size\t7\t4\t0.002\nOPD\t3\t54\t\n"
    )
    (tmp_path / "a.asc").write_text(header + table(SHAPE[::-1].T * 1e3))
    assert read_height_map(tmp_path / "a.asc").heights == approx(SHAPE)


@pytest.mark.parametrize(
    ("name", "sa"),
    [
        ("wrong-channel/amp-first.gwy", 0.6428),
        ("unitless/metres.xyz", 0.6428),
        ("nms-pixel/a.nms", 0.6459),
        ("park-thumbnail/a.tiff", 0.6459),
    ],
)
def test_files_that_mislead(data, name, sa):
    found = surface_parameters(data / "faults" / name)
    assert found["Sa"] == approx(sa, abs=1e-4) and found.source.pixel_size == approx((0.5, 0.5))


def test_the_channel_is_named_and_can_be_chosen(files):
    found = surface_parameters(files / "latin.gwy")
    assert found.summary()["map"]["channel"] == "Höhe" and "1 Amplitude, 2 Höhe" in found.notes[0]
    for choice in ("amplitude", 1):
        assert read_height_map(files / "latin.gwy", channel=choice).heights == approx(SHAPE**2)
    with pytest.raises(RtilabError, match="no single channel 'Bias'"):
        read_height_map(files / "latin.gwy", channel="Bias")


def test_a_missing_unit_is_asked_for_or_announced(tmp_path):
    (tmp_path / "a.xyz").write_text(points(COLUMNS * 0.5, -ROWS * 2, SHAPE))
    np.save(tmp_path / "metres.npy", SHAPE * 1e-6)
    for name in ("a.xyz", "metres.npy"):
        with pytest.raises(RtilabError, match="give `unit`"):
            read_height_map(tmp_path / name)
    surface = read_height_map(tmp_path / "a.xyz", unit="mm")
    assert surface.heights == approx(SHAPE * 1000) and surface.pixel_size == approx((500, 2000))
    np.save(tmp_path / "a.npy", SHAPE)
    assert "taken as µm" in read_height_map(tmp_path / "a.npy").notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pixel_size": 5e-7}, "no instrument"),
        ({"pixel_size": 1e-4}, "unit is wrong"),
        ({"pixel_size": 2, "high_pass": 0.8}, "0.8 mm is 800"),
        ({"pixel_size": 2, "low_pass": 2500}, "only waves of 4 to 36"),
    ],
)
def test_absurd_sizes_and_cutoffs(options, message):
    with pytest.raises(RtilabError, match=message):
        surface_parameters(SHAPE, **options)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("error.gwy", gwy([("Amplitude Error", "m", SHAPE)]), "no channel of heights"),
        ("movie.gwy", gwy([(f"Height {frame}", "m", SHAPE) for frame in range(20)]), "a movie"),
        ("movie.asd", struct.pack("<1368x2I2d4000x", 4, 4, 1, 1), "known format"),
        ("indexed.csv", table(np.c_[np.arange(6), SHAPE], ",").encode(), "holds positions"),
        ("untitled.txt", table(np.c_[COLUMNS, ROWS, ROWS + 9, SHAPE.ravel()]).encode(), "in 4 columns"),
        ("thousands.csv", b"1,1,5\n1,001,1,5\n", "thousands marks"),
        ("typo.txt", table(SHAPE).replace("-3", "#N/A").encode(), "line 2"),
        ("lights.txt", table(SHAPE[:, :3]).encode(), "scattered"),
        ("notes.txt", b"Scanned on 3 May, 20 degrees\n", "no lines of numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_map(tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(RtilabError, match=message):
        read_height_map(path, height_scale=1)
    assert is_height_file(path) == name.endswith(".gwy")


def test_a_tiffs_preview_is_never_measured(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.eye(8, dtype="u1"), subfiletype=1, metadata=None)
    with pytest.raises(RtilabError, match="preview"):
        read_height_map(path, height_scale=1)
    tifffile.imwrite(path, SHAPE, append=True, metadata=None)
    assert read_height_map(path).heights == approx(SHAPE)
