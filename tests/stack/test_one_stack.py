import signal
import sys
from dataclasses import replace

import numpy as np
import pytest
from imagecodecs import png_decode

import rtilab
from rtilab import RtilabError, Stack
from rtilab.core.analysis import flags_of
from rtilab.registry import ANALYSES, load_analysis
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from tests.builders import RING8, rendered_stack, ring, small_rig


@pytest.fixture(scope="module")
def coin(tmp_path_factory):
    rendered_stack(folder := tmp_path_factory.mktemp("coin"), size=(96, 80))
    return rtilab.open_stack(folder)


def frames_of(stack):
    return np.stack([stack.read(index) for index in range(len(stack))])


def test_arrays_give_what_their_files_give(coin, tmp_path):
    frames = frames_of(coin)
    stack, mask = Stack.from_arrays(frames, coin.lights.directions), np.tri(80, 96, 30, bool)
    labels = rtilab.segment_stack(stack, tmp_path / "classes", mask=mask).labels
    np.testing.assert_array_equal(labels, rtilab.segment_stack(coin, mask=mask).labels)
    np.testing.assert_array_equal(labels > 0, mask)
    normals = rtilab.compute_normals(stack).normals
    np.testing.assert_allclose(normals, rtilab.compute_normals(coin).normals, atol=1e-3)
    assert rtilab.export_stack(stack, tmp_path / "web")["frames"] == 12
    assert rtilab.report_stack(stack, tmp_path / "a.html", teach=labels)["frames"] == 12
    np.testing.assert_array_equal(frames, frames_of(coin))


@pytest.mark.parametrize(
    ("frames", "directions", "message"),
    [
        (np.zeros((4, 8, 8), "i8"), ring(4), "uint8, uint16 or float"),
        (np.zeros((8, 8)), ring(8), "N × H × W"),
        (np.zeros((4, 8, 8)), ring(5), "shape"),
        (np.zeros((4, 8, 8)), -ring(4), "under the table"),
        ([np.zeros((8, 8)), np.zeros((8, 9))], ring(2), "differ"),
    ],
)
def test_unusable_arrays_are_refused(frames, directions, message):
    with pytest.raises(RtilabError, match=message):
        Stack.from_arrays(frames, directions)


def test_light_marks_what_is_clipped_or_missing():
    frames = np.full((3, 4, 6, 3), 128, "u1")
    frames[1, 2, 5, 0] = 255
    light = Stack.from_arrays(frames, ring(3)).light(shrink=2, colour=True)
    assert light.values.shape == (3, 2, 3, 3) and light.values[0, 0, 0, 0] == pytest.approx(0.216, abs=1e-3)
    assert np.argwhere(light.is_clipped).tolist() == [[1, 1, 2]]
    floats = frames / 255
    floats[2, 0, 1] = np.nan
    stack = Stack.from_arrays(floats, ring(3))
    assert np.argwhere(stack.light(frames=[2]).is_missing).tolist() == [[0, 0, 1]]
    assert np.argwhere(Planes.read(stack, Region(1, 0, 5, 4), Layers()).missing()).tolist() == [[0, 0]]
    assert np.isnan(floats[2, 0, 1]).all()


def test_every_reader_divides_out_gain_and_falloff(coin, tmp_path):
    rng, even = np.random.default_rng(0), frames_of(coin) / np.float32(2 * 65535)
    gains, falloff = rng.uniform(0.7, 1.3, 12), rng.uniform(-0.15, 0.15, (12, 5))
    u, v = np.meshgrid((2 * np.arange(96) - 95) / 96, (79 - 2 * np.arange(80)) / 96)
    strengths = gains[:, None, None] * np.exp(np.tensordot(falloff, [u, v, u * u, u * v, v * v], 1))
    plain = Stack.from_arrays(even, coin.lights.directions)
    uneven = Stack.from_arrays(even * strengths[..., None], coin.lights.directions)
    uneven = replace(uneven, lights=replace(uneven.lights, gains=gains, falloff=falloff))

    def readings(stack):
        planes = Planes.read(stack, region := Region(8, 4, 80, 64), Layers(display=2))
        yield stack.light(region, shrink=2, colour=True).values
        yield planes.signals(1, slice(3, 30), slice(9, 70))
        yield planes.signals(4)
        yield planes.points(np.array([5, 60]), np.array([70, 2])).signals
        yield planes.display.block(slice(None)) / 255
        yield np.median(rtilab.compute_normals(stack, dome_radius=np.inf).normals, axis=0)

    for expected, found in zip(readings(plain), readings(uneven), strict=True):
        np.testing.assert_allclose(found, expected, atol=0.01)
    assert rtilab.export_stack(uneven, tmp_path)["corrections"] == ["gain", "fall-off"]


def test_a_report_decodes_each_frame_once(coin, tmp_path, monkeypatch):
    decoded, decode = [], Stack.decode
    monkeypatch.setattr(Stack, "decode", lambda self, i, **how: decoded.append(i) or decode(self, i, **how))
    rtilab.report_stack(coin, tmp_path / "a.html")
    assert sorted(decoded) == list(range(12))


def test_results_chain_and_show_in_a_notebook(coin, tmp_path):
    heights = rtilab.compute_heights(coin, scale=0.02)
    parameters = rtilab.surface_parameters(heights, form="none")
    assert parameters["Sq"] == pytest.approx(heights.heights.std(), rel=1e-3)
    others = rtilab.segment_stack(coin), rtilab.compute_normals(coin), rtilab.export_stack(coin, tmp_path)
    for result in (heights, parameters, *others):
        assert isinstance(result, rtilab.Result) and png_decode(result._repr_png_()).shape == (80, 96, 3)


def test_messages_name_options_as_their_reader_knows_them(coin, tmp_path, cli):
    with pytest.raises(RtilabError, match="give `scale`"):
        rtilab.compute_normals(coin, dome_radius=300)
    assert "give --scale" in cli("normals", coin.path, "-o", tmp_path, "--dome-radius", 300)[2]


@pytest.mark.parametrize("name", ANALYSES)
def test_the_command_and_its_batch_offer_every_option(name, cli):
    (status, single, _), (_, batch, _) = cli(*name.split(), "-h"), cli("batch", *name.split(), "-h")
    assert status == 0 and "--json" in single and "--redo" in batch
    for option, flag in flags_of(load_analysis(name).options):
        word = f"--{option.replace('_', '-')} "
        assert word in single and (word in batch) != flag.is_for_one_item


def test_a_series_leaves_the_process_as_it_was_between_captures(tmp_path):
    def state():
        return signal.getsignal(signal.SIGTERM), sys.getswitchinterval()

    before, plan = state(), RING8.model_copy(update={"segment": False})
    assert [state() for _ in rtilab.capture_series(plan, small_rig(), tmp_path)] == [before]
