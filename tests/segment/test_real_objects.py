import numpy as np
import pytest

from rtilab import Stack, segment_stack
from tests.benchmarks.accuracy import is_right, taught_share, truth_of
from tests.benchmarks.fit_weights import rand_index
from tests.benchmarks.generated_scenes import generated_scene


@pytest.fixture(scope="module")
def maps(data):
    return {each.name: (segment_stack(each), truth_of(each)) for each in sorted((data / "objects").iterdir())}


def test_the_default_map_matches_the_materials(maps):
    scores = {name: rand_index(truth, result.labels, True) for name, (result, truth) in maps.items()}
    assert np.mean(list(scores.values())) > 0.83 and min(scores.values()) > 0.6, scores


def test_confidence_is_lower_where_the_map_is_wrong(maps):
    graded = [(r.labelling.confidence[truth > 0], is_right(truth, r.labels)[0]) for r, truth in maps.values()]
    confidence, right = map(np.concatenate, zip(*graded, strict=True))
    assert confidence[~right].mean() < confidence[right].mean() - 20
    assert all(each.share_uncertainty > 0.002 for each in maps["realrti-item2"][0].classes)


def test_descriptions_are_true_and_distinct(maps):
    assert all("matte" in each.description for each in maps["realrti-item2"][0].classes)
    for result, _ in maps.values():
        assert len({each.description for each in result.classes}) == len(result.classes)


def test_only_a_backdrop_is_set_aside(maps):
    with_backdrop = {name for name, (result, _) in maps.items() if any(c.is_aside for c in result.classes)}
    assert with_backdrop == {"teapot", "urchin"}


def test_a_small_coin_on_a_wide_cloth_has_two_metals(data):
    cloth, *metals = segment_stack(data / "stacks/one-birr").classes
    assert cloth.is_aside and [each.share for each in metals] == pytest.approx([0.58, 0.42], abs=0.06)


def test_clay_with_an_imprint_is_one_class(data):
    assert len(segment_stack(data / "stacks/realrti-item7").classes) == 1


@pytest.mark.parametrize("name", ["realrti-item2", "realrti-item5", "urchin"])
def test_two_strokes_a_class_label_the_rest(data, name):
    assert taught_share(data / "objects" / name, truth_of(data / "objects" / name, "strokes") // 30) > 0.95


def test_blended_paints_are_found_by_colour_alone_and_without_directions():
    stack, truth = generated_scene(19)
    assert rand_index(truth, segment_stack(stack, by="colour").labels, True) > 0.9
    frames = [stack.read(index) for index in range(len(stack))]
    shuffled = Stack.from_arrays(frames, stack.lights.directions[::-1])
    assert rand_index(truth, segment_stack(shuffled).labels, True) > 0.9


def test_the_backdrop_is_a_class_of_its_own_however_few_are_wanted(data):
    stack = data / "objects/urchin"
    truth, result = truth_of(stack), segment_stack(stack, classes=2)
    [backdrop] = (each.label for each in result.classes if each.is_aside)
    assert np.mean((result.labels == backdrop)[truth > 0] == (truth == 1)[truth > 0]) > 0.99


def test_finishes_on_deep_relief_are_found_as_regions(data):
    stack = data / "stacks/synthrti-object2"
    truth, is_metal = truth_of(stack), truth_of(stack) > 4
    assert rand_index((1 + is_metal) * (truth > 0), segment_stack(stack).labels, False) > 0.95
    assert rand_index(truth, segment_stack(stack, classes=8).labels, False) > 0.5


def test_finishes_of_one_grey_are_described_apart(data):
    assert len({each.description for each in segment_stack(data / "stacks/synthrti-object1").classes}) == 8


@pytest.mark.parametrize("name", ["realrti-item3", "urchin"])
def test_a_class_may_be_painted_on_several_colours(data, name):
    stack = data / "objects" / name
    truth, numbers = truth_of(stack), np.array([0, 1, 2, 1, 2, 1, 2], "u1")
    labels = segment_stack(stack, teach=numbers[truth_of(stack, "strokes") // 30]).labels
    assert np.mean([np.mean(labels[truth == k] == numbers[k]) for k in range(1, truth.max() + 1)]) > 0.92


def test_an_object_that_the_frame_cuts_is_no_part_of_the_backdrop(data):
    stack = data / "objects/teapot"
    truth = truth_of(stack)
    top = np.flatnonzero((truth == 3).any(axis=1))[0] + 12
    result = segment_stack(stack, roi=(0, int(top), truth.shape[1], int(len(truth) - top)))
    assert rand_index(truth * (result.labels > 0), result.labels, True) > 0.95
