import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter

from rtilab import RtilabError, Stack, open_stack, segment_stack
from rtilab.segment.strokes import read_painted
from rtilab.stack.lights import direction
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.coin import VERDIGRIS
from rtilab_simulators.scenes.scene import Scene
from tests.benchmarks.accuracy import truth_of
from tests.benchmarks.fit_weights import rand_index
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
    merged = segment_stack(first[0], classes=3, names=["a", "b", "B"], save_model=tmp_path / "m.model")
    again = segment_stack(first[0], model=tmp_path / "m.model")
    assert [each.name for each in merged.classes] == [each.name for each in again.classes][:2] == ["a", "b"]
    assert (merged.labels == again.labels).mean() > 0.98


def test_unsuited_lights_and_damaged_models_are_refused(first, tmp_path):
    rendered_stack(tmp_path / "low", "rust", ring(12, 15))
    rendered_stack(tmp_path / "high", "rust", ring(12, 60))
    segment_stack(tmp_path / "low", save_model=tmp_path / "m.model")
    with pytest.raises(RtilabError, match=r"taught with lights 12 at 15°.*these are 12 at 60°"):
        segment_stack(tmp_path / "high", model=tmp_path / "m.model")
    (tmp_path / "m.model").write_bytes((tmp_path / "m.model").read_bytes()[:-50])
    with pytest.raises(RtilabError, match="damaged"):
        segment_stack(first[0], model=tmp_path / "m.model")


def rescaled(stack, gain):
    frames = np.stack([stack.read(index) for index in range(len(stack))]) * gain
    return Stack.from_arrays(frames.clip(0, 65535).astype("u2"), stack.lights.directions)


@pytest.mark.parametrize(("scene", "gain"), [("coin", 0.5), ("varnish", 0.79), ("rust", 1.26)])
def test_a_model_holds_at_another_exposure(data, tmp_path, scene, gain):
    stack = open_stack(data / "scenes" / scene)
    taught = segment_stack(stack, save_model=tmp_path / "m.model")
    assert (
        np.mean(segment_stack(rescaled(stack, gain), model=tmp_path / "m.model").labels == taught.labels)
        > 0.97
    )


def test_clipping_that_hides_a_difference_gives_unknown_and_never_the_wrong_class(data, tmp_path):
    stack = open_stack(data / "scenes/two-black-flat")
    taught = segment_stack(stack, save_model=tmp_path / "m.model").labels
    labels = segment_stack(rescaled(stack, 1.26), model=tmp_path / "m.model").labels
    assert np.mean(labels == taught) > 0.45 and np.mean((labels != taught) & (labels < 3)) < 0.03


def test_a_model_learns_from_two_objects_and_holds_under_a_hand_held_lamp(first, tmp_path):
    model, rng = tmp_path / "first.model", np.random.default_rng(0)
    segment_stack(first[0], teach=first[1].labels, names="steel,rust", save_model=model)
    green = Scene(first[1].height, first[1].labels, (first[1].materials[0], VERDIGRIS), first[1].exposure / 2)
    rendered_stack(tmp_path / "green", green, dome(8))
    both = {"model": model, "save_model": tmp_path / "both.model"}
    segment_stack(tmp_path / "green", teach=green.labels, names="Steel,verdigris", **both)
    other = build_scene("rust", 200, 160, seed=5)
    other.labels[20:60, 20:60] = 3
    mixed = Scene(other.height, other.labels, (*other.materials, VERDIGRIS), 0.7 * other.exposure)
    rendered_stack(tmp_path / "next", mixed, direction(rng.uniform(0, 360, 30), rng.uniform(15, 70, 30)))
    result = segment_stack(tmp_path / "next", model=both["save_model"])
    assert [each.name for each in result.classes][:3] == ["steel", "rust", "verdigris"]
    assert np.mean(result.labels == mixed.labels) > 0.9
    assert np.mean((result.labels != mixed.labels) & (result.labels < 4)) < 0.02


def test_paint_is_kept_even_where_it_is_wrong_and_a_hairline_counts(tmp_path):
    scene = rendered_stack(tmp_path, "rust", dome(4), size=(700, 500))
    paint = np.zeros_like(scene.labels)
    paint[250] = scene.labels[250]
    paint[100, 100:103] = 3 - scene.labels[100, 100:103]
    labels = segment_stack(tmp_path, teach=paint).labels
    assert (labels == paint)[paint > 0].all() and np.mean(labels == scene.labels) > 0.97


def test_a_corrected_label_image_is_measured_as_it_is(first, tmp_path):
    labels = segment_stack(first[0], tmp_path, classes=3).labels
    np.testing.assert_array_equal(segment_stack(first[0], teach=tmp_path / "labels.tif").labels, labels)
    Image.fromarray(np.array([0, 40, 90, 200], "u1")[labels]).save(tmp_path / "grey.png")
    np.testing.assert_array_equal(segment_stack(first[0], teach=tmp_path / "grey.png").labels, labels)


@pytest.mark.parametrize("name", ["-black-on-white.png", "-pencil.png", "-soft.png", ".jpg"])
def test_strokes_as_paint_programs_save_them(data, name):
    labels = segment_stack(data / "scenes/coin", teach=data / f"faults/strokes/teach{name}").labels
    assert labels.max() == 3 and rand_index(truth_of(data / "scenes/coin"), labels, False) > 0.9


@pytest.mark.parametrize("name", ["overlay", "photo"])
def test_strokes_over_a_picture_are_refused(data, name):
    with pytest.raises(RtilabError, match="layer of their own"):
        segment_stack(data / "scenes/coin", teach=data / f"faults/strokes/teach-over-{name}.png")


@given(
    ground=st.sampled_from([(0, 0, 0, 255), (255, 255, 255, 255), (128, 128, 128, 255), (0, 0, 0, 0)]),
    paints=st.lists(
        st.sampled_from([(255, 0, 0), (0, 160, 0), (0, 0, 255), (255, 220, 0)]), min_size=1, unique=True
    ),
    width=st.integers(3, 9),
    saving=st.sampled_from(["hard.png", "soft.png", "hard.jpg", "soft.tif"]),
)
def test_any_ground_brush_and_format_gives_the_painted_classes(
    tmp_path_factory, ground, paints, width, saving
):
    image = Image.new("RGBA", (120, 100), ground)
    for row, paint in enumerate(paints):
        cover = Image.new("L", image.size)
        ImageDraw.Draw(cover).line((20, 14 + 24 * row, 100, 14 + 24 * row), 255, width)
        layer = Image.new("RGBA", image.size, paint)
        layer.putalpha(cover.filter(ImageFilter.GaussianBlur(1.2 * ("soft" in saving))))
        image = Image.alpha_composite(image, layer)
    (image.convert("RGB") if "jpg" in saving else image).save(
        path := tmp_path_factory.mktemp("paint") / saving
    )
    labels = read_painted(path, Stack.from_arrays(np.zeros((1, 100, 120)), ring(1)).info)
    assert labels.max() == len(paints) and not labels[:, :10].any()
    assert labels[14::24, 60][: len(paints)].tolist() == [1 + sorted(paints).index(each) for each in paints]
