import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from rtilab.core.errors import RtilabError
from rtilab.learning.model_file import read_model, write_model
from rtilab.stack.images import read_image, write_png
from rtilab.texture.classify import classify_texture
from rtilab.texture.evaluate import evaluate_texture
from rtilab.texture.model import Header, load_texture_model
from rtilab.texture.surface import light_from
from rtilab.texture.train import train_texture
from rtilab_simulators.texture_samples import finish_heights, photograph, write_montage, write_samples
from tests.builders import write_stack

THREE = (0, 90, 180)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("états de surface"), THREE, size=192)


@pytest.fixture(scope="module")
def model(samples):
    train_texture(samples, samples / "three.model")
    return samples / "three.model"


def capture(folder, heights, change=lambda frame: frame):
    frames = [change(photograph(heights, tilt)) for tilt in THREE]
    write_stack(folder, frames, np.array([light_from(tilt, 50) for tilt in THREE]))


def test_the_example_in_the_docs(cli, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/texture.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, {})
        else:
            assert [cli(*shlex.split(line)[1:])[0] for line in code.splitlines()] == [0, 0, 0]
    labels = tifffile.imread("labelled/labels.tif")
    assert (labels == np.kron([[1, 2], [3, 4]], np.ones((256, 256)))).mean() > 0.95
    errors = json.loads(Path("scores/summary.json").read_text())["errors"]
    assert errors["naive"] > 0.1 and max(errors["simulated"], errors["estimated_tilt"]) < 0.03
    assert read_image(Path("scores/error-by-tilt.png")).std() > 5


@pytest.mark.parametrize(
    "tilt, slant, rotation, told",
    [
        (270, 50, 0, {"tilt": 270, "rotation": 0}),
        (45, 30, 0, {"tilt": "45,0", "slant": 30}),
        (200, 65, 0, {}),
        (70, 30, 0, {}),
        (160, 40, 50, {"tilt": 160}),
        (100, 50, 60, {"rotation": 60}),
        (305, 50, 110, {}),
    ],
)
def test_new_specimens_under_new_lights(model, tmp_path, tilt, slant, rotation, told):
    truth = write_montage(tmp_path / "m.png", tilt, slant, rotation)
    found = classify_texture(tmp_path / "m.png", model, **told).results[0]
    assert (found.labels == truth).mean() > 0.95
    assert abs((found.tilt - tilt + 90) % 180 - 90) < 10 and abs(found.slant - slant) < 6


def test_the_slant_is_found_within_a_dome(tmp_path):
    dome = train_texture(write_samples(tmp_path / "dome", range(0, 360, 90), (30, 50, 65), size=128))
    for slant in (30, 65):
        truth = write_montage(tmp_path / "m.png", 125, slant)
        found = classify_texture(tmp_path / "m.png", dome).results[0]
        assert abs(found.slant - slant) < 6 and (found.labels == truth).mean() > 0.9


def test_classes_that_differ_only_in_lay_and_have_several_specimens(tmp_path):
    for name, rotation in [("along", 0), ("across", 90)]:
        for seed in (0, 1):
            capture(tmp_path / "set" / name / str(seed), finish_heights("brushed", 128, seed, rotation))
        write_png(tmp_path / f"{name}.png", photograph(finish_heights("brushed", 128, 2, rotation), 60))
    trained = train_texture(tmp_path / "set")
    assert trained.labels == [0, 0, 1, 1]
    for found in classify_texture(sorted(tmp_path.glob("*.png")), trained).results:
        assert found.shares[found.path.stem] > 0.95


def test_coarse_textures_are_shrunk(tmp_path):
    def coarse(frame):
        grain = np.random.default_rng(frame.sum()).normal(0, 8, (1024, 1024))
        return (ndimage.zoom(frame.astype("f4"), 16, order=1) + grain).clip(0, 255).astype("u1")

    for name in ("blasted", "cast"):
        capture(tmp_path / "set" / name, finish_heights(name, 64), coarse)
    trained = train_texture(tmp_path / "set", window=256)
    write_png(tmp_path / "new.png", coarse(photograph(finish_heights("cast", 64, 1), 45))[:1001])
    found = classify_texture(tmp_path / "new.png", trained).results[0]
    assert trained.header.shrink > 1 and found.labels.shape == (1001, 1024) and found.shares["cast"] > 0.9


def test_results_depend_on_neither_threads_nor_saving(samples, model, tmp_path, monkeypatch):
    write_montage(tmp_path / "m.png", 20, size=96)
    monkeypatch.setenv("RTILAB_THREADS", "3")
    stored = classify_texture(tmp_path / "m.png", model).results[0]
    monkeypatch.setenv("RTILAB_THREADS", "1")
    fresh = classify_texture(tmp_path / "m.png", train_texture(samples, tmp_path / "again")).results[0]
    assert (stored.votes == fresh.votes).all()
    assert (tmp_path / "again").read_bytes() == model.read_bytes()


def test_several_photographs_and_blank_areas(cli, model, tmp_path):
    picture = photograph(finish_heights("cast", 256, 5), 30)
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([picture] * 3))
    picture[:, 100:] = 255
    write_png(tmp_path / "a.png", picture)
    photos, out = [tmp_path / "a.tif", tmp_path / "a.png"], tmp_path / "out"
    status, printed, _ = cli(
        "texture", "classify", *photos, "--model", model, "-o", out, "--json", "--seed", 1
    )
    assert status == 0 and [each["class"] for each in json.loads(printed)["results"]] == ["cast", "cast"]
    labels = tifffile.imread(out / "002-a-labels.tif")
    assert (labels[:, :60] == 3).all() and not labels[:, 170:].any()

    before = {path: path.read_bytes() for path in out.glob("[!.]*")}
    write_png(tmp_path / "a.png", np.zeros_like(picture))
    status, _, error = cli("texture", "classify", *photos, "--model", model, "-o", out)
    assert status == 1 and "a.png is blank" in error
    assert before == {path: path.read_bytes() for path in out.glob("[!.]*")}
    classify_texture(photos[0], model, out)
    assert {path.name for path in out.glob("[!.]*")} == {
        "labels.tif",
        "overlay.png",
        "classes.csv",
        "summary.json",
    }


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("train {samples}/cast -o {out}", "subfolder for each"),
        ("train {samples} -o {samples}", "is a folder"),
        ("train {samples} -o {out} --discriminant linaer", "did you mean 'linear'"),
        ("train {samples} -o {out} --roi 0,0,40,100", "too small"),
        ("evaluate {samples}", "at least 4"),
        ("classify {samples} --model {model}", "is a folder"),
        ("classify {model} --model {model}", "not a"),
        ("classify {photo} --model {photo}", "not an rtilab model"),
        ("classify {photo} --model {model} --slant 90", "slant"),
        ("classify {photo} --model {model} --tilt nan", "tilt"),
    ],
)
def test_mistakes_get_one_message(cli, samples, model, tmp_path, arguments, message):
    names = {"samples": samples, "model": model, "out": tmp_path / "out", "photo": samples / "cast/000.png"}
    status, printed, error = cli("texture", *(word.format(**names) for word in arguments.split()))
    assert (status, printed, error.count("\n")) == (1, "", 1) and message in error


def test_captures_that_hold_no_surface(samples, tmp_path):
    shutil.copytree(samples / "cast", tmp_path / "cast")
    frames = list(np.random.default_rng(0).integers(1, 255, (3, 64, 64), "u1"))
    write_stack(tmp_path / "bad", frames, np.array([light_from(0, slant) for slant in (20, 40, 60)]))
    with pytest.raises(RtilabError, match="one plane"):
        train_texture(tmp_path)
    capture(tmp_path / "bad", finish_heights("cast", 64), np.zeros_like)
    with pytest.raises(RtilabError, match="is blank"):
        train_texture(tmp_path)


@pytest.mark.parametrize(
    "change", [{"labels": np.zeros(4, int)}, {"lights1": np.ones((3, 3))}, {"normals0": np.ones((3, 9, 9))}]
)
def test_inconsistent_models_are_refused(model, tmp_path, change):
    file = read_model(model, "texture", Header)
    write_model(tmp_path / "bad", "texture", file.header, file.arrays | change)
    with pytest.raises(RtilabError, match="damaged"):
        load_texture_model(tmp_path / "bad")


def test_real_photographs(data):
    summary = evaluate_texture(data / "surfaces/realrti_ring", window=256).summary()
    errors = summary["errors"]
    assert errors["simulated"] < min(0.08, errors["best_case"] + 0.03, errors["naive"] / 2)
    assert errors["estimated_tilt"] < 0.1 and summary["median_tilt_error"] < 20
    assert not any(set(each["recovery_frames"]) & set(each["test_frames"]) for each in summary["captures"])
