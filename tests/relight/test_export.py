import io
import json

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rtilab import open_stack
from rtilab.relight import jpeg
from rtilab.relight.api import fit_preview, open_relightable, relight_image
from rtilab.relight.export import export_stack
from rtilab.relight.kernels import mix
from rtilab.stack.encoding import SRGB, Encoding, to_display
from rtilab.stack.lights import direction
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from tests.builders import dome, ring, write_stack

KINDS = [
    ("web", {}),
    ("web", {"basis": "hsh"}),
    ("web", {"basis": "ptm"}),
    ("web", {"lrgb": True}),
    ("web", {"tiles": True}),
    ("é x.rti", {}),
    ("x.ptm", {}),
    ("x.PTM", {"lrgb": True}),
]


def hills(light, width=300, height=70):
    """Linear light of a matte, coloured relief that no flip or turn maps onto itself."""
    y, x = np.mgrid[:height, :width]
    normals = np.dstack([0.3 * np.sin(x / 9), 0.3 * np.cos(y / 7 + x / 40), np.ones(x.shape)])
    albedo = np.dstack([0.2 + x / width / 2, 0.2 + y / height / 2, np.full(x.shape, 0.25)])
    return albedo * (normals @ light / np.linalg.norm(normals, axis=2)).clip(0)[..., None]


def hill_stack(folder, lamps, **size):
    return write_stack(folder, [to_display(hills(lamp, **size)) for lamp in lamps], lamps)


def error(picture, linear):
    return np.abs(picture.astype(float) - to_display(linear)).mean()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    return hill_stack(tmp_path_factory.mktemp("hills"), dome())


@pytest.mark.parametrize(("name", "options"), KINDS)
def test_every_format_renders_an_unseen_light(stack, tmp_path, name, options):
    export_stack(stack, tmp_path / name, **options)
    # Six terms cannot follow three rings. A mirrored light or picture would be off by more than 10.
    limit = 6 if open_relightable(tmp_path / name).coding.basis == "ptm" else 2.5
    for light in direction([100, 200], [55, 65]):
        assert error(relight_image(tmp_path / name, light), hills(light)) < limit


@pytest.mark.parametrize("basis", ["bilinear", "hsh", "ptm"])
@pytest.mark.parametrize(("elevation", "jitter"), [(45, 0), (30, 0), (45, 1.5), (65, 0)])
def test_one_ring_still_looks_right_from_overhead(tmp_path, basis, elevation, jitter):
    lamps = ring(12, elevation + np.random.default_rng(0).uniform(-jitter, jitter, 12))
    record = export_stack(hill_stack(tmp_path / "ring", lamps, width=60), tmp_path / "web", basis=basis)
    assert "elevation" in record["notes"][0]
    assert error(relight_image(tmp_path / "web", "0,0,1"), hills([0, 0, 1], width=60)) < 6
    assert error(relight_image(tmp_path / "web", lamps[3]), hills(lamps[3], width=60)) < 3


def test_default_beats_hsh_on_frames_left_out_of_a_real_stack(data, tmp_path):
    stack = open_stack(data / "stacks/realrti-item9")
    held_out, scores = range(3, len(stack), 8), []
    for basis in (None, "hsh"):
        export_stack(stack.pick([i for i in range(len(stack)) if i not in held_out]), tmp_path, basis=basis)
        image = open_relightable(tmp_path)
        errors = [image.render(stack.lights.directions[i]) - stack.read(i).astype(float) for i in held_out]
        scores.append(np.mean([10 * np.log10(255**2 / (each**2).mean()) for each in errors]))
    assert scores[0] > 26 and scores[0] > scores[1] + 2


def test_threads_and_spilling_change_no_byte(stack, tmp_path, monkeypatch):
    export_stack(stack, tmp_path / "a")
    monkeypatch.setenv("RTILAB_THREADS", "3")
    monkeypatch.setenv("RTILAB_MEMORY_MIB", "0")
    export_stack(stack, tmp_path / "b")
    assert len(files := list((tmp_path / "a").glob("[!.]*"))) == 10
    assert all(file.read_bytes() == (tmp_path / "b" / file.name).read_bytes() for file in files)


def test_a_new_export_leaves_nothing_of_the_old(stack, tmp_path):
    export_stack(stack, tmp_path, scale=0.02)
    assert json.loads((tmp_path / "info.json").read_text())["pixelSizeInMM"] == 0.02
    export_stack(stack, tmp_path, lrgb=True, tiles=True)
    assert len(list(tmp_path.glob("[!.]*"))) == 7
    tiles = {path.as_posix()[-9:]: Image.open(path).size for path in tmp_path.glob("plane_2_files/*/*")}
    assert tiles == {"0/0_0.jpg": (150, 35), "1/0_0.jpg": (256, 70), "1/1_0.jpg": (44, 70)}


def test_region_and_preview(stack, tmp_path):
    light = direction(10, 50)
    export_stack(stack, tmp_path, roi="100,20,51,33")
    assert error(relight_image(tmp_path, light), hills(light)[20:53, 100:151]) < 2
    assert (
        error(fit_preview(stack, 150).render(light), hills(light).reshape(35, 2, 150, 2, 3).mean((1, 3))) < 2
    )


@pytest.mark.parametrize("value", [0, 90, 255])
@pytest.mark.parametrize(("name", "options"), KINDS)
def test_three_featureless_grey_frames(tmp_path, value, name, options):
    write_stack(tmp_path / "flat", np.full((3, 1, 2), value, "u1"), ring(3))
    export_stack(tmp_path / "flat", tmp_path / name, **options)
    assert np.abs(relight_image(tmp_path / name, ring(3)[0]) - float(value)).max() <= 3


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("factor", [1, 2])
@pytest.mark.parametrize("primaries", [np.eye(3), np.eye(3)[[2, 0, 1]]])
def test_frames_become_srgb_without_their_gains(tmp_path, dtype, factor, primaries):
    colour = np.array([0.1, 0.2, 0.4])
    frames = np.broadcast_to(colour * (65535 if dtype == "u2" else 1), (3, 6, 8, 3)).astype(dtype)
    stack = open_stack(write_stack(tmp_path, frames, ring(3)))
    object.__setattr__(stack.lights, "gains", np.array([1, 2, 0.5]))
    object.__setattr__(stack.info, "encoding", Encoding("wide", None, primaries))
    found = SRGB.to_linear(
        Planes.read(stack, Region(0, 0, 8, 6), Layers(False, display=factor)).display.block(slice(None))
    )
    assert np.allclose(found[:, 1, 1], np.outer([1, 0.5, 2], colour @ primaries), atol=0.005)


@given(st.integers(1, 9), st.integers(1, 600), st.booleans(), st.integers(0, 99))
def test_mix_is_a_matrix_product(count, width, is_alike, seed):
    rng = np.random.default_rng(seed)
    frames, offsets = rng.integers(0, 256, (count, 2, width, 3), "u1"), rng.uniform(0, 255, 6)
    weights = rng.normal(0, 0.3, (6, count * (1 if is_alike else 3)))
    full = np.kron(weights, np.eye(3)) if is_alike else weights
    plain = np.einsum("kdnc,nhwc->khwd", full.reshape(-1, 3, count, 3), frames)
    plain += offsets.reshape(len(plain), 1, 1, -1)
    assert np.abs(mix(frames, weights, offsets) - plain.clip(0, 255)).max() < 0.501


@pytest.mark.parametrize(("width", "height"), [(1, 1), (2049, 83), (2049, 80), (300, 1000)])
def test_strips_join_into_the_same_jpeg(width, height):
    image, file = np.random.default_rng(0).integers(0, 256, (height, width, 3), "u1"), io.BytesIO()
    rows = jpeg.strip_rows(width)
    strips = [jpeg.encode(image[top : top + rows], 95) for top in range(0, height, rows)]
    jpeg.append_strips(file, strips[:3], 0, width, height)
    jpeg.append_strips(file, strips[3:], 3, width, height)
    assert np.array_equal(Image.open(file), Image.open(io.BytesIO(jpeg.encode(image, 95))))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "x", "--format", "wbe"], "did you mean 'web'"),
        (["-o", "x", "--basis", "rbf"], "unknown basis"),
        (["-o", "x.rti", "--basis", "ptm"], "holds hsh"),
        (["-o", "x.rti", "--format", "ptm"], "named as a .rti"),
        (["-o", "x.rti", "--lrgb"], "only a PTM"),
        (["-o", "x.ptm", "--tiles"], "for the web format"),
        (["-o", "x", "--quality", "0"], "1 to 100"),
        (["-o", ".", "--format", "ptm"], "is a folder"),
    ],
)
def test_wrong_options_write_nothing(cli, stack, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    status, _, message = cli("export", stack, *arguments)
    assert status == 1 and words in message and not list(tmp_path.iterdir())


def test_planes_never_replace_frames(cli, tmp_path):
    stack = hill_stack(tmp_path / "stack", ring(6), width=20)
    before = sorted(stack.iterdir())
    status, _, message = cli("export", stack, "-o", stack)
    assert status == 1 and "holds the frames" in message and sorted(stack.iterdir()) == before


def test_command_line_and_a_failed_second_export(cli, tmp_path):
    stack, out = hill_stack(tmp_path / "stack", ring(6), width=20), tmp_path / "out.rti"
    status, printed, _ = cli("export", stack, "-o", out, "--json")
    assert status == 0 and json.loads(printed) == json.loads((tmp_path / "out.rti.json").read_text())
    before = out.read_bytes()
    tifffile.imwrite(stack / "002.tif", np.zeros((3, 3), "u1"))
    assert cli("export", stack, "-o", out)[0] == 1 and out.read_bytes() == before
    assert cli("relight", out, "--light=-1,0,1", "-o", tmp_path / "lit.png")[0] == 0
    assert error(np.array(Image.open(tmp_path / "lit.png")), hills(ring(6)[3], width=20)) < 3


def test_a_rare_pigment_keeps_its_colour(data, tmp_path):
    export_stack(data / "faults/rare-pigment", tmp_path / "web")
    speck = open_relightable(tmp_path / "web").render([0.397, 0.145, 0.906])[302:308, 402:408]
    assert speck.mean((0, 1)) == pytest.approx([172, 66, 70], abs=6)
