import shutil

import numpy as np
import pytest
import tifffile

import rtilab
from rtilab import Stack, segment_stack
from rtilab.segment import edits
from rtilab.segment.options import Options, store_options
from rtilab_simulators.scenes.render import Renderer
from rtilab_simulators.scenes.scene import Canvas, Material
from tests.benchmarks.generated_scenes import generated_scene
from tests.builders import RING8, dome, small_rig

RED, ORANGE, GREEN, BLUE = (0.5, 0.1, 0.1), (0.5, 0.13, 0.09), (0.1, 0.4, 0.1), (0.1, 0.1, 0.5)


@pytest.fixture(scope="module")
def paints():
    """Stripes of red, a red just apart from it, green and blue, from wide to narrow."""
    canvas = Canvas(160, 120, 0)
    labels = 1 + np.digitize(canvas.x, [-0.3, 0.2, 0.9])
    materials = [Material("paint", colour) for colour in (RED, ORANGE, GREEN, BLUE)]
    renderer = Renderer(canvas.scene(0.003 * canvas.noise(0.1), labels, *materials))
    frames = np.stack([renderer.render(light) for light in dome(4)])
    return Stack.from_arrays(frames + canvas.rng.normal(0, 0.003, frames.shape), dome(4))


def at_stripes(result, quality):
    return [getattr(result.classes[label - 1], quality) for label in result.labels[60, [20, 77, 115, 150]]]


def corrected(result, edit, *arguments, **changes):
    return segment_stack(result.stack, **dict(edit(result, *arguments)) | changes)


def test_one_class_more_splits_one_and_keeps_the_others_colours(paints):
    three, four = (segment_stack(paints, classes=count) for count in (3, 4))
    before, after = (at_stripes(each, "display_colour") for each in (three, four))
    assert before[0] == before[1] and len(set(after)) == 4
    assert [after[0], *after[2:]] == [before[0], *before[2:]]
    assert at_stripes(segment_stack(paints, classes=3, split=1), "label") == [1, 4, 2, 3]


def test_names_and_colours_survive_every_correction(paints):
    named = corrected(segment_stack(paints, classes=3), edits.with_names, ["red", "green", "=blue"])
    colours = at_stripes(named, "display_colour")
    split = corrected(named, edits.with_split, 1)
    assert at_stripes(split, "name") == ["red", "class 4", "green", "=blue"]
    merged = corrected(split, edits.with_merged, [2, 3])
    assert at_stripes(merged, "name") == ["red", "class 3", "green", "green"]
    assert len(corrected(merged, edits.with_split, 2).classes) == 4
    back = corrected(corrected(named, edits.with_count, 2), edits.with_count, 3, roi=(10, 5, 145, 100))
    assert at_stripes(back, "name") == ["red", "red", "green", "=blue"]
    assert at_stripes(back, "display_colour") == colours


def test_the_command_merges_and_sets_aside(paints, tmp_path):
    result = segment_stack(paints, tmp_path, classes=3, names="red,green,blue", merge="2,blue", aside="red")
    assert [(each.name, each.share, each.is_aside) for each in result.classes] == [
        ("red", 0, True),
        ("green", 1, False),
    ]
    with pytest.raises(rtilab.RtilabError, match="did you mean 'red'"):
        segment_stack(paints, classes=3, names="red", aside="rde")


def test_a_backdrop_has_no_share_until_it_is_kept():
    stack, truth = generated_scene(23)
    result = segment_stack(stack)
    assert [(each.name, each.share) for each in result.classes] == [("backdrop", 0), ("class 2", 1)]
    for kept in (segment_stack(stack, keep="backdrop"), corrected(result, edits.with_aside, 1, False)):
        assert kept.classes[0].share == pytest.approx(np.mean(truth == 1), abs=0.02)


def test_a_captures_report_has_the_colours_and_names_of_its_results(tmp_path):
    live = rtilab.capture(RING8, small_rig(), home := tmp_path / "capture").segmentation
    report = rtilab.report_stack(home, tmp_path / "a.html")
    assert [row["display_colour"] for row in report["classes"]] == [c.display_colour for c in live.classes]
    store_options(home, edits.with_names(live, ["", "steel"]))
    assert segment_stack(home).classes[1].name == "steel"


def test_names_stored_by_release_0_1_stay_on_their_materials(data, tmp_path):
    home = shutil.copytree(data / "released/0.1.0/capture", tmp_path / "capture")
    before = tifffile.imread(home / "results/labels.tif")
    for _ in range(2):
        result = segment_stack(home, home / "results")
        names = np.array(["", *(each.name for each in result.classes)])[result.labels]
        assert np.mean(names == np.array(["", "cloth", "steel", "brass", "corrosion"])[before]) > 0.9


def test_targets_are_kept_however_they_are_typed():
    assert Options(keep="Spheres, CHART").deciding().keep == ("spheres", "chart")
