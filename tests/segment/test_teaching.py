import numpy as np
import pytest
from PIL import Image

from rtilab import RtilabError, segment_stack
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.coin import VERDIGRIS
from rtilab_simulators.scenes.scene import Scene
from tests.builders import dome, rendered_stack, ring


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return folder, rendered_stack(folder, "rust", dome(), size=(200, 160))


def strokes(scene, path, colours, background=(0, 0, 0)):
    image = np.full((*scene.labels.shape, 3), background, "u1")
    for label, colour in enumerate(colours, 1):
        image[70:76][scene.labels[70:76] == label] = colour
    Image.fromarray(image).save(path)
    return path


@pytest.mark.parametrize("background", [(0, 0, 0), (255, 255, 255)])
@pytest.mark.parametrize("size", [(200, 160), (500, 400)])
def test_a_taught_model_labels_a_turned_object_and_marks_the_unseen(first, tmp_path, cli, background, size):
    painted = strokes(first[1], tmp_path / "paint.png", [(255, 0, 0), (0, 0, 255)], background)
    teach = "--teach", painted, "--names", "rust,=steel", "--save-model", tmp_path / "m.model"
    assert cli("segment", first[0], "-o", tmp_path / "taught", *teach)[0] == 0
    other = build_scene("rust", *size, seed=5)
    labels = np.rot90(other.labels).copy()
    labels[20:60, 20:60] = 3
    turned = Scene(np.rot90(other.height).copy(), labels, (*other.materials, VERDIGRIS), other.exposure)
    rendered_stack(tmp_path / "next", turned, dome())
    result = segment_stack(tmp_path / "next", model=tmp_path / "m.model")
    assert [each.name for each in result.classes] == ["rust", "=steel", "unknown"]
    assert (result.labels == np.array([0, 2, 1, 3])[labels]).mean() > 0.97
    assert (result.labels[25:55, 25:55] == 3).all()


def test_equal_names_merge_and_the_model_keeps_that(first, tmp_path):
    merged = segment_stack(first[0], classes=3, names=["a", "b", "A"], save_model=tmp_path / "m.model")
    again = segment_stack(first[0], model=tmp_path / "m.model")
    assert [each.name for each in merged.classes] == [each.name for each in again.classes][:2] == ["a", "b"]
    assert (merged.labels == again.labels).mean() > 0.98


def test_other_lights_and_damaged_models_are_refused(first, tmp_path):
    segment_stack(first[0], save_model=tmp_path / "m.model")
    rendered_stack(tmp_path / "ring", "rust", ring(12))
    with pytest.raises(RtilabError, match=r"taught with lights 12 at 20°.*these are 12 at 45°"):
        segment_stack(tmp_path / "ring", model=tmp_path / "m.model")
    (tmp_path / "m.model").write_bytes((tmp_path / "m.model").read_bytes()[:-50])
    with pytest.raises(RtilabError, match="damaged"):
        segment_stack(first[0], model=tmp_path / "m.model")
