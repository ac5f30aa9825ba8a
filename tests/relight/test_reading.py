import contextlib
import json
import shutil

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rtilab import RtilabError
from rtilab.relight.api import relight_image
from rtilab.relight.bases import grid_directions, grid_weights, hsh_terms
from rtilab.relight.export import export_stack
from rtilab.relight.model import unit_light
from tests.builders import ring, write_stack

LIGHT = np.array([0.48, 0.6, 0.64])
# u², v², uv, u, v, 1 at that light.
TERMS = np.array([0.2304, 0.36, 0.288, 0.48, 0.6, 1])
SCALES, BIASES = np.array([0.1, 0.2, 0.15, 0.3, 0.25, 0.5]), np.array([10, 20, 30, 40, 50, 0])


@pytest.mark.parametrize("name", ["hsh", "ptm", "bilinear", "hsh.rti"])
def test_relights_own_files_render_as_it_does(data, name):
    samples = data / "relight-samples"
    theirs = np.array(Image.open(samples / f"{name.removesuffix('.rti')}-lit.png").convert("RGB"), float)
    assert np.abs(relight_image(samples / name, "0.5,0.5,0.707") - theirs).mean() < 1


def test_our_rti_agrees_with_relights(data, tmp_path):
    samples = data / "relight-samples"
    export_stack(samples / "stack", tmp_path / "ours.rti")
    assert (tmp_path / "ours.rti").read_bytes().startswith(b"#HSH1.2\n3\n192 128 3\n9 2 1\n")
    ours, theirs = (relight_image(path, LIGHT) for path in (tmp_path / "ours.rti", samples / "hsh.rti"))
    assert np.abs(ours - theirs.astype(float)).mean() < 1.5


def test_sixteen_harmonics_are_orthonormal():
    z, phi = np.meshgrid((np.arange(400) + 0.5) / 400, np.arange(16) * np.pi / 8)
    lights = np.stack([np.sqrt(1 - z * z) * np.cos(phi), np.sqrt(1 - z * z) * np.sin(phi), z], -1)
    terms = hsh_terms(lights.reshape(-1, 3), 16)
    assert np.allclose(terms.T @ terms * 2 * np.pi / len(terms), np.eye(16), atol=0.02)


def test_each_grid_direction_falls_on_its_own_node():
    assert np.allclose(grid_weights(grid_directions(5), 5), np.eye(25))


def ptm_header(version, kind):
    lines = [version, f"PTM_FORMAT_{kind}", 8, 4, " ".join(map(str, SCALES)), " ".join(map(str, BIASES))]
    return "".join(f"{line}\n" for line in lines).encode()


@pytest.mark.parametrize("layout", ["rgb", "lrgb", "interleaved", "jpeg"])
def test_ptm_layouts_by_their_definition(tmp_path, layout):
    planes = np.random.default_rng(0).integers(70, 180, (4, 8, 18), "u1")
    expected = ((planes[..., :6] - BIASES) * SCALES @ TERMS)[..., None] * planes[..., 6:9] / 255
    if layout == "rgb":
        blocks = np.stack(np.split(planes, 3, axis=2))
        content = ptm_header("PTM_1.2", "RGB") + blocks.tobytes()
        expected = np.moveaxis((blocks - BIASES) * SCALES @ TERMS, 0, 2)
    elif layout == "lrgb":
        content = ptm_header("PTM_1.2", "LRGB") + planes[..., :6].tobytes() + planes[..., 6:9].tobytes()
    elif layout == "interleaved":
        content = ptm_header("PTM_1.1", "LRGB") + planes[..., :9].tobytes()
    else:
        # Plane 0 is a difference from plane 1, and the last plane has one pixel corrected.
        stored = np.moveaxis(planes[..., :9], 2, 0).copy()
        stored[0], stored[8, 1, 2] = stored[0] + 128 - stored[1], 0
        jpegs = [imagecodecs.jpeg8_encode(plane, 100) for plane in stored]
        rows = [[100], *[[0] * 9] * 3, [1, 0, *range(2, 9)], [1] + [-1] * 8, map(len, jpegs), [0] * 8 + [5]]
        content = ptm_header("PTM_1.2", "JPEG_LRGB")
        content += "".join(" ".join(map(str, row)) + "\n" for row in rows).encode() + b"".join(jpegs)
        content += bytes([0, 0, 0, 10, planes[1, 2, 8]])
    (tmp_path / "x.ptm").write_bytes(content)
    assert np.abs(relight_image(tmp_path / "x.ptm", LIGHT) - expected[::-1]).max() < 1.5


def test_rbf_and_linear_colour(tmp_path):
    Image.new("RGB", (2, 2), (255, 255, 255)).save(tmp_path / "plane_0.jpg")
    info = {
        "width": 2, "height": 2, "type": "rbf", "colorspace": "mrgb", "nplanes": 1, "sigma": 0.3,
        "lights": [0.6, 0, 0.8, -0.6, 0, 0.8], "materials": [{"scale": [2], "bias": [0.5], "range": [255]}],
        "basis": [100, 100, 100, 20, 20, 20, 137, 127, 117, 127, 127, 127],
    }  # fmt: skip
    (tmp_path / "info.json").write_text(json.dumps(info))
    assert relight_image(tmp_path, "0.6,0,0.8")[0, 0].tolist() == [110, 100, 90]
    assert relight_image(tmp_path, "0,0,1")[0, 0].tolist() == [65, 60, 55]
    (tmp_path / "info.json").write_text(json.dumps(info | {"colorprofile": "RGB"}))
    assert relight_image(tmp_path, "0,0,1")[0, 0, 2] == 128


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    write_stack(folder / "stack", np.random.default_rng(0).integers(0, 256, (4, 5, 6, 3), "u1"), ring(4))
    for name in ("web", "x.rti", "x.ptm"):
        export_stack(folder / "stack", folder / name)
    return folder


@given(st.sampled_from(["x.rti", "x.ptm"]), st.integers(0, 130), st.binary(max_size=4), st.integers(0, 4))
def test_damaged_headers_render_or_get_a_plain_error(exports, name, place, junk, removed):
    whole = (exports / name).read_bytes()
    (exports / "damaged").write_bytes(whole[:place] + junk + whole[place + removed :])
    with contextlib.suppress(RtilabError):
        assert relight_image(exports / "damaged", LIGHT).dtype == np.uint8
    (exports / "short").write_bytes(whole[: place * 4])
    with pytest.raises(RtilabError):
        relight_image(exports / "short", LIGHT)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"width": 10**9}, "250 MP"),
        ({"width": 7}, "says 7 × 5"),
        ({"height": None}, "damaged"),
        ({"nplanes": 10**9}, "cannot have"),
        ({"resolution": 10**6}, "'basis' should list"),
        ({"materials": []}, "damaged"),
        ({"materials": [{}]}, "lacks 'scale'"),
        ({"materials": [{"scale": [float("nan")] * 12}]}, "'scale' should list 12"),
        ({"colorspace": "mycc"}, "cannot be rendered"),
        ({"type": ["hsh"]}, "damaged"),
    ],
)
def test_damaged_web_folders(exports, tmp_path, change, words):
    info = shutil.copytree(exports / "web", tmp_path / "web") / "info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | change))
    with pytest.raises(RtilabError, match=words):
        relight_image(info.parent, LIGHT)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("x.rti", b"", "is empty"),
        ("x.rti", b"#HSH1.2\n3\n900000 900000 3\n9 2 1\n", "250 MP"),
        ("x.rti", b"#HSH1.2\n3\n9000 9000 3\n9 2 1\n" + bytes(99), "truncated"),
        ("x.ptm", b"PTM_1.2\nPTM_FORMAT_LUM\n", "not 'LUM'"),
        ("info.json", b"[" * 100_000, "damaged"),
        ("info.json", b"[]", "damaged"),
    ],
    ids=range(6),
)
def test_unusable_files(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RtilabError, match=words):
        relight_image(tmp_path / name, LIGHT)


@pytest.mark.parametrize(
    "text", ["-0.6,0,0.8", "-.6, 0, .8", "(−3 0 4)", "-0,6;0;0,8", "-0,6 0 0,8", "-3, 0,4", "-0,6, 0, 0,8"]
)
def test_lights_as_people_type_them(text):
    assert np.allclose(unit_light(text), [-0.6, 0, 0.8])


@pytest.mark.parametrize("text", ["", "1,2", "0,5,0,5,1", "0,0,0", "nan,0,1", "0,0,-1", "a,b,c"])
def test_unusable_lights(text):
    with pytest.raises(RtilabError):
        unit_light(text)
