import json
import shutil

import numpy as np
import pytest
import tifffile
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from threadpoolctl import threadpool_limits

from rtilab.core.errors import RtilabError
from rtilab.learning.model_file import read_model, write_model
from rtilab.polarimetry.classify import classify_mueller
from rtilab.polarimetry.effort import Effort
from rtilab.polarimetry.fitting import fit_model
from rtilab.polarimetry.forest import Forest
from rtilab.polarimetry.model import KIND, Header, MuellerModel
from rtilab.polarimetry.samples import Materials, gather
from rtilab.polarimetry.train import train_mueller
from rtilab.stack.lights import direction
from rtilab_simulators.polarimeter.grooves import groove_wall
from rtilab_simulators.polarimeter.spheres import MATERIALS
from tests.polarimetry.building import WAVELENGTHS, describe, write_spheres

NAMES = ["gold", "grey-ceramic", "grey-rubber", "red-plastic"]


@pytest.fixture(scope="module")
def materials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matériaux 1")
    for name in NAMES:
        write_spheres(folder / name, [name], (40, 40), normals=name != "gold")
    (folder / ".DS_Store").touch()
    return folder


@pytest.fixture(scope="module")
def samples(materials):
    with threadpool_limits(1):
        yield gather(Materials(materials).images(40), 0)


@pytest.fixture(scope="module")
def model(materials, tmp_path_factory):
    train_mueller(materials, path := tmp_path_factory.mktemp("model") / "a.model")
    return path


def mean_angle(found, true):
    return np.arccos((found * true).sum(-1).clip(-1, 1)).mean()


def test_maps_of_a_scene_of_several_materials(model, tmp_path, cli):
    scene = write_spheres(tmp_path / "scene", NAMES, (150, 100))
    status, out, _ = cli(
        "mueller", "classify", tmp_path / "scene", "--model", model, "-o", tmp_path / "maps", "--json"
    )
    assert status == 0
    assert [row["class"] for row in json.loads(out)["results"][0]["classes"]] == NAMES
    labels, normals, heights = (
        tifffile.imread(tmp_path / f"maps/{n}.tif") for n in ("labels", "normals", "height")
    )
    assert not labels[scene.labels == 0].any()
    assert (labels == scene.labels)[labels > 0].mean() > 0.95
    assert not normals[labels == 1].any()
    assert mean_angle(normals[normals.any(-1)], scene.normals[normals.any(-1)]) < 0.04
    assert np.std(heights[labels == 4] - 23 * scene.normals[labels == 4, 2]) < 0.5
    assert np.isnan(heights[labels == 0]).all()


def test_normals_carry_over_to_a_material_of_another_colour(model, tmp_path):
    scene = write_spheres(tmp_path, ["blue-plastic"], (36, 36))
    maps = classify_mueller(tmp_path, model).maps[0]
    shaped = maps.normals.any(-1)
    assert shaped.sum() > 0.95 * np.count_nonzero(maps.labels)
    assert mean_angle(maps.normals[shaped], scene.normals[shaped]) < 0.08


@pytest.mark.parametrize("name", ["blue-plastic", "steel"])
def test_a_foreign_material_is_unknown(model, tmp_path, name):
    write_spheres(tmp_path / "a", [name], (36, 36))
    result = classify_mueller(tmp_path / "a", model, tmp_path / "maps")
    row, labels = result.rows()[0], tifffile.imread(tmp_path / "maps/labels.tif")
    assert row["class"] == "unknown" and row["unknown_share"] > 0.8 and "see confidence" in result.notes[0]
    assert tifffile.imread(tmp_path / "maps/confidence.tif")[labels == 255].max() < 0.5


def test_noise_and_another_lamp(model, tmp_path):
    scene = write_spheres(tmp_path, NAMES, (300, 200))
    matrices = np.load(tmp_path / "mueller.npy") * np.reshape([0.8, 1, 1.2], (3, 1, 1))
    matrices += matrices[..., :1, :1] * np.random.default_rng(0).normal(0, 0.03, matrices.shape)
    np.save(tmp_path / "mueller.npy", matrices)
    maps = classify_mueller(tmp_path, model).maps[0]
    shaped = maps.normals.any(-1) & (scene.labels > 1)
    assert mean_angle(maps.normals[shaped], scene.normals[shaped]) < 0.065
    is_right = (maps.labels == scene.labels) & ((maps.normals * scene.normals).sum(-1) > np.cos(0.1))
    assert maps.confidence[shaped].mean() == pytest.approx(is_right[shaped].mean(), abs=0.1)
    assert (maps.labels == scene.labels)[shaped & (maps.confidence > 0.8)].mean() > 0.97


def test_the_walls_of_grooves(model):
    fitted, errors = MuellerModel.load(model), []
    for azimuth in (20, 90, 150, 250):
        normal = direction(azimuth, 45)
        walls = groove_wall(MATERIALS["red-plastic"], normal, direction(0, 50), WAVELENGTHS, 8, 60)
        walls += walls[..., :1, :1] * np.random.default_rng(0).normal(0, 0.003, walls.shape)
        errors.append(mean_angle(fitted.predict(walls.reshape(8, 3, 16).astype("f4")).normals, normal))
    assert np.mean(errors) < 0.1


def test_a_model_of_the_first_format_can_be_saved_again(data, tmp_path):
    old, image = MuellerModel.load(data / "released/0.1.0/mueller.model"), data / "mueller-spheres/plastic1"
    old.save(tmp_path / "again.model")
    first, second = (classify_mueller(image, each) for each in (old, tmp_path / "again.model"))
    np.testing.assert_array_equal(first.maps[0].normals, second.maps[0].normals)
    assert "never met noise" in second.notes[0]


def test_neither_position_nor_exposure_nor_threads_matter(model, tmp_path, monkeypatch):
    write_spheres(tmp_path / "a", NAMES, (180, 120))
    matrices = np.load(tmp_path / "a/mueller.npy")
    order = np.random.default_rng(0).permutation(180 * 120)
    np.save(
        describe(tmp_path / "b") / "mueller.npy",
        8 * matrices.reshape(-1, 3, 4, 4)[order].reshape(matrices.shape),
    )
    plain, shuffled = classify_mueller([tmp_path / "a", tmp_path / "b"], model, tmp_path / "out").maps
    np.testing.assert_allclose(
        plain.normals.reshape(-1, 3)[order], shuffled.normals.reshape(-1, 3), atol=1e-3
    )
    assert (tmp_path / "out/002-b-labels.tif").exists()
    classify_mueller(tmp_path / "a", model, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").glob("*labels.tif")] == ["labels.tif"]
    monkeypatch.setenv("RTILAB_THREADS", "1")
    np.testing.assert_array_equal(classify_mueller(tmp_path / "a", model).maps[0].normals, plain.normals)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"wavelengths_nm": [450, 532, 650]}, "wavelengths of 450, 532, 650 nm, but the model has"),
        ({"phase_angle": 50}, "phase angle of 50°, but the model has a phase angle of 40°"),
        ({"stokes_x": "parallel"}, "reference frame"),
        ({"light_azimuth": 180}, "azimuth 180°"),
    ],
)
def test_data_of_another_geometry_is_refused(model, materials, tmp_path, change, message):
    shutil.copytree(materials, tmp_path, dirs_exist_ok=True)
    describe(tmp_path / "red-plastic", **change)
    with pytest.raises(RtilabError, match=message):
        classify_mueller(tmp_path / "red-plastic", model)
    with pytest.raises(RtilabError, match="red-plastic"):
        train_mueller(tmp_path)


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda m: m / np.maximum(m[..., :1, :1], 1e-9), "divided"),
        (lambda m: m * np.nan, "no pixel"),
        (np.negative, "no pixel"),
    ],
)
def test_unusable_matrices_are_refused(model, materials, tmp_path, spoil, message):
    np.save(describe(tmp_path) / "mueller.npy", spoil(np.load(materials / "gold/mueller.npy")))
    with pytest.raises(RtilabError, match=message):
        classify_mueller(tmp_path, model)


def test_maps_never_replace_true_normals(model, materials):
    with pytest.raises(RtilabError, match="true normals"):
        classify_mueller(materials / "gold", model, materials / "red-plastic")


def test_a_model_of_a_subset_needs_nothing_else(materials, tmp_path, cli):
    arguments = "--method", "Forest", "--elements", "linear", "--wavelengths", "550 nm"
    assert cli("mueller", "train", materials, "-o", tmp_path / "f.model", *arguments)[0] == 0
    scene = write_spheres(tmp_path, ["red-plastic"])
    matrices = np.load(tmp_path / "mueller.npy")[:, :, 1]
    matrices[..., 3, :] = matrices[..., 3] = np.nan
    np.save(describe(tmp_path, wavelengths_nm=550) / "mueller.npy", matrices)
    maps = classify_mueller(tmp_path, tmp_path / "f.model").maps[0]
    assert maps.summary()["class"] == "red-plastic"
    assert mean_angle(maps.normals[maps.labels > 1], scene.normals[maps.labels > 1]) < 0.1


def test_an_outline_gives_true_normals_and_drops_the_ground(tmp_path):
    scene = write_spheres(tmp_path / "ball", ["red-plastic"], (50, 50), normals=False)
    matrices = np.load(tmp_path / "ball/mueller.npy")
    matrices[scene.labels == 0] = np.eye(4)
    np.save(
        describe(tmp_path / "ball", sphere={"x": 24.5, "y": 24.5, "radius": 23}) / "mueller.npy", matrices
    )
    found = gather(Materials(tmp_path).images(40), 0)
    np.testing.assert_allclose(
        found.normals, scene.normals[(scene.labels > 0) & (matrices[..., 0, 0, 0] > 0)], atol=1e-5
    )


def test_stored_forests_predict_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    pixels, others = rng.integers(0, 9, (2, 300, 6)).astype(np.float32) / 7
    regressor = RandomForestRegressor(5, random_state=0).fit(pixels, rng.random((300, 3)))
    np.testing.assert_allclose(
        Forest.of(regressor, slice(None), 3)(others), regressor.predict(others), atol=1e-6
    )
    for labels in (rng.choice([0, 2, 3], 300), np.full(300, 2)):
        classifier = RandomForestClassifier(5, random_state=0).fit(pixels, labels)
        votes = Forest.of(classifier, classifier.classes_, 4)(others)
        np.testing.assert_allclose(votes[:, classifier.classes_], classifier.predict_proba(others), atol=1e-6)


@pytest.mark.parametrize(
    "method, name, spoil",
    [
        ("forest", "normals.children", np.zeros_like),
        ("forest", "materials.features", lambda array: array + 45),
        ("network", "materials.layer2", lambda array: array[:, :2]),
        ("network", "familiar.layer0", lambda array: array * np.nan),
    ],
)
def test_models_repeat_exactly_and_damage_is_found(samples, tmp_path, method, name, spoil):
    for threads in (1, 2):
        fitted = fit_model(samples, method, effort=Effort(2, 20, 500, threads=threads))
        fitted.save(path := tmp_path / f"{threads}.model")
    assert path.read_bytes() == (tmp_path / "1.model").read_bytes()
    for ours, loaded in zip(
        *(m.predict(samples.matrices) for m in (fitted, MuellerModel.load(path))), strict=True
    ):
        np.testing.assert_array_equal(ours, loaded)
    file = read_model(path, KIND, Header, Header)
    write_model(path, KIND, file.header, file.arrays | {name: spoil(file.arrays[name])}, 2)
    with pytest.raises(RtilabError, match="damaged"):
        MuellerModel.load(path)
