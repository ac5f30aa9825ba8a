import json

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from rtilab import segment_stack
from tests.builders import rendered_stack, ring, write_stack

METHODS = ["materials", "som", "kmeans-std"]


@pytest.fixture(scope="module")
def coin(tmp_path_factory):
    rendered_stack(folder := tmp_path_factory.mktemp("coin"))
    return folder


@pytest.mark.parametrize("method", METHODS)
def test_outputs_keep_the_contract(coin, tmp_path, cli, method):
    mask = np.full((128, 160), 255, "u1")
    mask[:, :30] = 0
    Image.fromarray(mask).save(tmp_path / "mask.png")
    options = "--method", method, "--classes", 3, "--roi", "20,10,100,90", "--mask", tmp_path / "mask.png"
    status, out, _ = cli("segment", coin, "-o", tmp_path, *options, "--plots", "--json", "--scale", 0.1)
    labels = tifffile.imread(tmp_path / "labels.tif")
    assert (status, labels.shape, np.count_nonzero(labels)) == (0, (128, 160), 90 * 90)
    assert set(np.unique(labels[10:100, 30:120])) == {1, 2, 3}
    summary = json.loads(out)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert [row["pixels"] for row in summary["classes"]] == np.bincount(labels.ravel())[1:].tolist()
    assert sum(row["area_mm2"] for row in summary["classes"]) == pytest.approx(81)
    assert (summary["encoding"], summary["lights"]) == ("linear", "light list lights.lp")
    assert {"overlay.png", "signals.png", "classes.csv"} < {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("method", METHODS)
def test_threads_and_spilling_change_nothing(coin, monkeypatch, method):
    usual = segment_stack(coin, method=method).labels
    monkeypatch.setenv("RTILAB_THREADS", "1")
    monkeypatch.setenv("RTILAB_MEMORY_MIB", "0")
    np.testing.assert_array_equal(segment_stack(coin, method=method).labels, usual)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("shape", "dtype"), [((1, 1), "u1"), ((3, 40, 3), "f4"), ((30, 30, 3), "u2")])
def test_blank_and_tiny_stacks_are_labelled(tmp_path, method, shape, dtype):
    write_stack(tmp_path, [np.zeros(shape, dtype)] * 4, ring(4))
    assert segment_stack(tmp_path, tmp_path / "out", method=method).labels.all()


@pytest.mark.parametrize(("method", "scene"), [("som", "two-black-flat"), ("kmeans-std", "rust")])
def test_the_papers_methods_solve_its_easy_cases(data, method, scene):
    truth = np.array(Image.open(data / "scenes" / scene / "truth/labels.png"))
    labels = segment_stack(data / "scenes" / scene, method=method, classes=2).labels
    assert adjusted_rand_score(truth.ravel(), labels.ravel()) > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--roi", "0,0,500,5"], "leaves the 160 × 128 frame"),
        (["--roi", "1,2"], "X,Y,W,H"),
        (["--method", "soms"], "did you mean 'som'"),
        (["--classes", "0"], "classes"),
        (["--classes", "many"], "--classes"),
        (["--mask", "none.png"], "none.png"),
        (["--encoding", "raw"], "unknown encoding"),
    ],
)
def test_bad_options_get_one_plain_line(coin, tmp_path, cli, options, message):
    status, out, err = cli("segment", coin, "-o", tmp_path / "out", *options)
    assert status and not out and message in err and err.count("\n") == 1
    assert not (tmp_path / "out").exists()


@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    count=st.integers(1, 9),
    is_colour=st.booleans(),
    levels=st.sampled_from([2, 255]),
    classes=st.sampled_from([None, 1, 2, 32]),
    choice=st.sampled_from([{"method": method} for method in METHODS] + [{"by": "finish"}, {}]),
)
def test_any_stack_is_labelled_whole(tmp_path_factory, shape, count, is_colour, levels, classes, choice):
    rng = np.random.default_rng(count)
    frames = rng.integers(0, levels, (count, *shape, *[3] * is_colour), "u1")
    folder = write_stack(tmp_path_factory.mktemp("any"), frames, ring(count))
    result = segment_stack(folder, folder / "out", classes=classes, **choice)
    assert result.labels.min() >= 1 and result.labels.max() <= len(result.classes) <= (classes or 32)
    assert sum(each.pixels for each in result.classes) == result.labels.size


def test_a_scale_may_have_a_decimal_comma(coin, tmp_path, cli):
    command = ["segment", coin, "-o", tmp_path, "--method", "som", "--json", "--scale"]
    assert json.loads(cli(*command, "0,05")[1])["scale_mm"] == 0.05
    assert "fraction or thousands" in cli(*command, "1,000")[2]
