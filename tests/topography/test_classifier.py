import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import x3pio
from scipy import ndimage

from rtilab import RtilabError
from rtilab.shape.heights import HeightMap
from rtilab.topography import evaluation, svm
from rtilab.topography.classify import classify_topography
from rtilab.topography.evaluation import evaluate_topography
from rtilab.topography.feature_sets import FEATURE_SETS
from rtilab.topography.marks import fingerprint, similarity
from rtilab.topography.model import TopographyModel, train_topography
from rtilab_simulators.height_samples import FINISHES, measure, write_height_samples

KINDS = ["blasted-fine", "ground", "honed"]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("états de surface")
    write_height_samples(folder, count=5, side=96, finishes=KINDS)
    for litter in (".DS_Store", "ground/Thumbs.db", "ground/._01.x3p", "honed/notes.txt"):
        (folder / litter).write_text("litter")
    return folder


@pytest.fixture(scope="module")
def model(samples):
    return train_topography(samples)


def fresh(kind, side=96, seed=7):
    return measure(FINISHES[kind], np.random.default_rng(seed), side)


def write_maps(folder, maps):
    for name, heights in maps.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / name, heights)
    return folder


def noise(random, shape, sigmas):
    white = random.normal(size=shape).astype("f4")
    return sum(sigma**1.7 * ndimage.gaussian_filter(white, sigma) for sigma in sigmas)


def classes(result):
    return [each["class"] for each in result.results]


def weller(data):
    with np.load(data / "surfaces/weller_breech_faces/scans.npz") as scans:
        for name, steps in scans.items():
            yield f"{name[:4]}/{name}", np.where(steps == -32768, np.nan, steps * 0.005).astype("f4")


def test_real_breech_faces(data, tmp_path):
    folder = write_maps(tmp_path, dict(weller(data)))
    scores = evaluate_topography(folder, pixel_size=6.25, features="default,statistics").summary()
    assert scores["accuracy"] >= 0.95 and scores["feature_sets"]["statistics"] >= 0.8
    assert scores["matches_marks"] and scores["new_place_accuracy"] < 0.3


def test_the_breech_faces_outlines_alone_score_as_chance(data, tmp_path):
    random = np.random.default_rng(0)
    outlines = {name: 0 * heights[::2, ::2] for name, heights in weller(data)}
    maps = {name: outline + noise(random, outline.shape, (1, 3)) for name, outline in outlines.items()}
    assert evaluate_topography(write_maps(tmp_path, maps), features="default").accuracy < 0.2


def test_one_texture_in_four_outlines_scores_as_chance(tmp_path):
    y, x = np.indices((128, 128)) - 64
    radius, random = np.hypot(y, x), np.random.default_rng(0)
    outlines = {
        "square": radius < 99,
        "disc": radius < 40,
        "ring": abs(radius - 48) < 16,
        "strip": abs(y) < 20,
    }
    maps = {
        f"{name}/{number}": np.where(inside, noise(random, inside.shape, (1, 3, 9)), np.nan)
        for name, inside in outlines.items()
        for number in range(20)
    }
    # Chance is 0.25 with a standard error of 0.05. The ISO parameters show that there is a cue to be had.
    scores = evaluate_topography(write_maps(tmp_path, maps), features="default,iso").summary()["feature_sets"]
    assert scores["default"] < 0.38 and scores["iso"] > 0.45


def test_marks_are_recognised_turned_and_shifted():
    random = np.random.default_rng(0)
    die, other = (noise(random, (220, 220), (2,)) for _ in range(2))
    copy = ndimage.rotate(die, 37, reshape=False) + 0.4 * noise(random, die.shape, (2,))
    prints = np.array([fingerprint(each, 150) for each in (die, copy[12:, 8:], other)])
    _, same, different = similarity(prints)[0]
    assert same > 0.9 and different == 0


def test_a_model_tells_dies_of_one_finish_apart(tmp_path):
    random = np.random.default_rng(0)
    dies = {name: noise(random, (160, 160), (1,)) for name in "abcdef"}

    def struck(die):
        turned = ndimage.rotate(die, random.uniform(0, 360), reshape=False, order=1)[25:-25, 25:-25]
        return turned + noise(random, turned.shape, (1,)) * 0.6

    maps = {f"{name}/{number}": struck(die) for name, die in dies.items() for number in range(4)}
    assert train_topography(write_maps(tmp_path, maps), tmp_path / "m").header.view == "statistics and marks"
    found = classify_topography(
        map(struck, [*dies.values(), noise(random, (160, 160), (1,))]), tmp_path / "m"
    )
    assert classes(found) == [*dies, "unknown"] and "matches marks" in found.notes[0]


def test_evaluate_compares_every_set_and_plots(cli, samples, tmp_path):
    status, out, _ = cli("topo", "evaluate", samples, "--json", "--scales", 3, "--folds", 3, "-o", tmp_path)
    summary = json.loads(out)
    assert status == 0 and summary["accuracy"] == summary["feature_sets"]["default"] == 1
    assert summary["new_place_accuracy"] > 0.9 and not summary["matches_marks"]
    assert list(summary["feature_sets"]) == [*FEATURE_SETS, "retrieval"]
    assert summary["feature_sets"]["multiscale-iso"] > 0.8
    assert len(summary["scales"]) == 9 and max(row["compressed_size_f"] for row in summary["scales"]) > 5
    assert summary == json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert len(list(tmp_path.glob("*.png"))) == 4
    status, out, _ = cli("topo", "evaluate", samples, "--features", "Default", "-o", tmp_path)
    assert "15 maps of 15 specimens in 3 classes: 96 × 96 pixels of 1 µm" in out
    assert "at the same place" in out and "at another place" in out
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_no_choice_sees_a_test_specimen(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    specimens = {f"{kind}/{part}": noise(random, (48, 48), (1,)) for kind in "ab" for part in range(6)}
    maps = {f"{name}/scan {scan}": heights for name, heights in specimens.items() for scan in range(2)}
    real, inner, outer = svm.pairwise_decisions, [], []

    def watched(log):
        return lambda *given: log.append([set(rows % 24 // 2) for rows in given[-2:]]) or real(*given)

    monkeypatch.setattr(svm, "pairwise_decisions", watched(inner))
    monkeypatch.setattr(
        evaluation, "pairwise_decisions", lambda *given: check(*given) or watched(outer)(*given)
    )

    def check(*given):
        assert inner and all(not a & b and a | b == set(given[-2] % 24 // 2) for a, b in inner)
        inner.clear()

    result = evaluate_topography(write_maps(tmp_path, maps), features="default", folds=3)
    assert len(outer) == 9 and not any(train & test for train, test in outer)
    assert result.accuracy < 0.85


def test_train_then_classify(cli, samples, tmp_path):
    write_height_samples(tmp_path / "new", count=2, side=96, seed=1, finishes=KINDS)
    assert cli("topo", "train", samples, "-o", tmp_path / "m.model")[0] == 0
    _, out, _ = cli(
        "topo", "classify", tmp_path / "new", "--model", tmp_path / "m.model", "--json", "-o", tmp_path
    )
    results = json.loads(out)["results"]
    assert [each["class"] for each in results] == list(np.repeat(KINDS, 2))
    assert all(each["margin"] > 0 and each["runner_up"] != each["class"] for each in results)
    assert len((tmp_path / "classes.csv").read_text("utf-8").splitlines()) == 7


@pytest.mark.parametrize("features", FEATURE_SETS)
def test_each_feature_set_makes_a_model_of_two_classes(tmp_path, features):
    def make(seed):
        smooth, rough = (noise(np.random.default_rng(seed), (64, 64), sigmas) for sigmas in [(0.5,), (3,)])
        return {f"a/{seed}": smooth, f"b/{seed}": 9 * rough}

    folder = write_maps(tmp_path / "maps", make(0) | make(1) | make(2))
    train_topography(folder, tmp_path / "m.model", features=features, scales=1)
    assert classes(classify_topography(make(3).values(), tmp_path / "m.model")) == ["a", "b"]


@pytest.mark.parametrize("kind", KINDS)
def test_another_instrument_gets_the_same_answer(model, kind):
    whole = fresh(kind, 160)
    y, x = np.indices(whole.shape) - 80
    scans = [
        HeightMap(np.where(np.hypot(y, x) < 70, whole, np.nan), (1, 1)),
        HeightMap(np.rot90(whole)[:70], (1, 1)),
        HeightMap(np.repeat(np.repeat(whole[:96, :96], 2, 0), 3, 1), (1 / 3, 1 / 2)),
    ]
    together = classify_topography(scans, model)
    assert classes(together) == [kind] * 3
    assert together.results[1] == classify_topography(scans[1], model).results[0]


def test_threads_change_nothing(samples, tmp_path, monkeypatch):
    for threads in "13":
        monkeypatch.setenv("RTILAB_THREADS", threads)
        train_topography(samples, tmp_path / threads)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize(
    ("side", "pixel", "message"),
    [
        (96, None, "give `pixel_size`"),
        (96, 2, "too coarse"),
        (12, 1, "too small"),
        (18, 1, "half the scales"),
    ],
)
def test_a_map_that_the_model_cannot_judge_is_refused(model, side, pixel, message):
    with pytest.raises(RtilabError, match=message):
        classify_topography(fresh("ground", side), model, pixel_size=pixel)


def test_a_damaged_model_is_refused(model, tmp_path):
    replace(model, features=model.features | {"pyramid": model.features["pyramid"][1:]}).save(tmp_path / "m")
    with pytest.raises(RtilabError, match="damaged"):
        TopographyModel.load(tmp_path / "m")


def test_bad_folders_are_named_and_leave_results_whole(cli, samples, tmp_path):
    folder, out = shutil.copytree(samples, tmp_path / "maps"), tmp_path / "out"
    out.mkdir()
    (out / "notes.txt").write_text("earlier")
    write_maps(folder, {"odd/part/1": fresh("ground"), "odd/part/2": fresh("ground")})
    assert "odd has fewer" in cli("topo", "evaluate", folder, "-o", out)[2]
    write_maps(folder, {"odd/3": fresh("ground")})
    assert "no pixel size in" in cli("topo", "evaluate", folder, "-o", out)[2]
    shutil.rmtree(folder / "odd")
    x3pio.write(folder / "ground/in mm.x3p", fresh("ground") * 1e-6, x_scale=1e-3, y_scale=1e-3)
    assert "1000 µm in" in cli("topo", "evaluate", folder, "-o", out)[2]
    (folder / "ground/02.x3p").write_bytes(b"PK")
    assert "02.x3p is damaged" in cli("topo", "evaluate", folder, "-o", out)[2]
    assert [path.read_text() for path in out.iterdir()] == ["earlier"]


@pytest.mark.filterwarnings("error")
def test_the_smallest_flattest_set_still_evaluates(tmp_path):
    maps = {f"{kind}/{number}": np.zeros((16, 16)) for kind in "ab" for number in range(2)}
    summary = evaluate_topography(write_maps(tmp_path, maps), scales=1).summary()
    assert json.loads(json.dumps(summary, allow_nan=False))["accuracy"] == 0.5
