"""What release 0.1.0 stored opens whole."""

import shutil

import numpy as np
import pytest
import tifffile

import rtilab


@pytest.fixture(scope="module")
def released(data):
    return data / "released/0.1.0"


def test_its_capture_verifies_and_its_results_can_be_made_again(released, tmp_path):
    home = shutil.copytree(released / "capture", tmp_path / "capture")
    assert rtilab.verify(home) == len(rtilab.open_stack(home))
    assert rtilab.segment_stack(home, home / "results").labels.any()
    assert rtilab.report_stack(home, tmp_path / "a.html")["bytes"] > 0


def test_its_profiles_and_calibration_load(released):
    rig = rtilab.load_rig(released / "rig.yaml")
    assert "calibrat" in rig.light_source and rtilab.load_plan(released / "plan.yaml").shots(rig)


@pytest.mark.parametrize(("name", "scene"), [("rust", "rust"), ("varnish", "painting")])
def test_its_segmentation_models_give_the_same_labels(data, released, name, scene):
    labels = rtilab.segment_stack(data / "scenes" / scene, model=released / f"{name}.model").labels
    assert np.mean(labels == tifffile.imread(released / f"{name}-labels.tif")) > 0.95


def test_its_other_models_classify(data, released):
    [found] = rtilab.classify_texture(released / "part.png", released / "texture.model").results
    assert np.mean(found.labels == tifffile.imread(released / "part-labels.tif")) > 0.99
    assert (
        rtilab.classify_topography(released / "honed.x3p", released / "topo.model").results[0]["class"]
        == "honed"
    )
    model = rtilab.MuellerModel.load(released / "mueller.model")
    name = next(name for name in model.header.classes if (data / "mueller-spheres" / name).is_dir())
    assert rtilab.classify_mueller(data / "mueller-spheres" / name, model).rows()[0]["class"] == name
