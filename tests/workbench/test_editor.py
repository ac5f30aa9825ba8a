import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtilab import RtilabError, Stack, open_stack, segment_stack
from rtilab.segment.options import Anchor, Options, stored_options
from rtilab.stack.region import Region
from rtilab.workbench.choices import Choices
from rtilab.workbench.frames import Frames
from rtilab.workbench.sketch import Sketch, Stroke
from rtilab.workbench.stored import StoredAnalysis, usual_results
from rtilab.workbench.window import Window
from tests.builders import ring, write_stack
from tests.workbench.driving import ACROSS_PATCH, BLUE, PATCH, RED, finished, panel


@pytest.fixture
def stored(tmp_path):
    stored = StoredAnalysis(open_stack(panel(tmp_path / "panel")), tmp_path / "out", is_keeping=True)
    stored.editor.choose(classes=2)
    finished(stored.editor)
    yield stored
    stored.close()


def names_at(result, *places):
    return [result.classes[result.labels[place] - 1].name for place in places]


def test_one_stroke_corrects_the_map_and_the_rest_stays(stored):
    editor = stored.editor
    before = finished(editor).labels
    editor.rename({int(before[RED]): "red", int(before[BLUE]): "blue"})
    finished(editor)
    assert editor.paint(Stroke(9, ACROSS_PATCH, 5), "teal") == 3
    result = finished(editor)
    assert names_at(result, RED, BLUE, PATCH, (83, 133)) == ["red", "blue", "teal", "teal"]
    assert (result.labels != before).mean() == pytest.approx(30 * 50 / before.size, rel=0.15)
    again = segment_stack(stored.stack, **dict(stored_options(stored.out)))
    assert np.array_equal(again.labels, result.labels)

    editor.choose(roi=(30, 10, 165, 105))
    editor.outline([(30, 60), (60, 60), (45, 80)], keeps=False)
    result = finished(editor)
    assert names_at(result, RED, BLUE, PATCH) == ["red", "blue", "teal"] and not result.labels[65, 45]
    for _ in range(3):
        editor.undo()
    assert np.array_equal(finished(editor).labels, before) and stored_options(stored.out).teach is None
    editor.redo()
    assert names_at(finished(editor), PATCH) == ["teal"]


def test_work_carries_on_from_the_stored_strokes(stored):
    stored.editor.paint(Stroke(3, ACROSS_PATCH, 5), "teal")
    painted = stored.editor.painted
    later = StoredAnalysis(stored.stack, stored.out, is_keeping=True)
    later.start()
    finished(later.editor)
    later.editor.paint(Stroke(0, ACROSS_PATCH, 9))
    assert len(finished(later.editor).classes) == 2
    later.editor.undo()
    assert np.array_equal(later.editor.painted, painted)
    assert names_at(finished(later.editor), PATCH) == ["teal"]
    later.close()


def test_splitting_merging_and_setting_aside_can_be_undone(stored):
    editor = stored.editor
    before = finished(editor).labels
    editor.split(int(before[BLUE]))
    split = finished(editor).labels
    assert set(split[before == before[BLUE]].tolist()) >= {before[BLUE], 3}
    editor.merge(int(split[RED]), 3)
    merged = finished(editor).labels
    assert (merged[split == 3] == merged[RED]).all() and merged.max() == 2
    editor.toggle_aside(3 - int(merged[RED]))
    assert finished(editor).classes[merged[RED] - 1].share == pytest.approx(1)
    for _ in range(3):
        editor.undo()
    assert np.array_equal(finished(editor).labels, before)


def test_another_stack_never_takes_these_choices(stored, tmp_path):
    namesake = open_stack(write_stack(tmp_path / "other/panel", np.full((4, 8, 8), 99, "u1"), ring(4)))
    with pytest.raises(RtilabError, match="not this stack's"):
        StoredAnalysis(namesake, stored.out, is_keeping=True)
    stored.out.rename(tmp_path / "panel-results")
    assert usual_results(stored.stack, tmp_path).name == "panel-results"
    assert usual_results(namesake, tmp_path).name == "panel-results-2"


points = st.lists(st.tuples(st.integers(-5, 25), st.integers(-5, 25)), min_size=1, max_size=3).map(tuple)
strokes = st.builds(Stroke, st.integers(0, 4), points, st.integers(1, 15))


@given(st.lists(strokes, max_size=6), st.lists(st.sampled_from(["", "a", "A", "b"]), min_size=4, max_size=4))
def test_paint_is_numbered_without_gaps_and_keeps_its_names(strokes, names):
    sketch = Sketch((20, 20), 0, tuple(strokes))
    choices = Choices(Options()).painted(sketch, [Anchor(name=name, colour="#000000") for name in names])
    before, after = sketch.image(), choices.paint.image() if choices.paint else np.zeros((20, 20), "u1")
    assert sorted(set(after[after > 0])) == list(range(1, len(choices.options.names) + 1))
    old, new = (np.array(["none", *map(str.lower, each)]) for each in (names, choices.options.names))
    assert np.array_equal(old[before], new[after])


def test_frames_show_their_own_pixels_at_any_zoom():
    pixels = np.random.default_rng(0).integers(0, 256, (4, 301, 403, 3), np.uint8)
    stack, frames = Stack.from_arrays(pixels, ring(4)), Frames()
    for index in range(4):
        frames.offer(index, stack.pick([index]))
    close = Window(Region(393, 7, 10, 6), 30, 18)
    assert np.array_equal(frames.picture(1, close), pixels[1, 7:13, 393:].repeat(3, 0).repeat(3, 1))
    assert np.array_equal(close.picked(pixels[1]), frames.picture(1, close))
    far = pixels[2, 4:300, 8:400].reshape(74, 4, 98, 4, 3).mean(axis=(1, 3))
    assert np.abs(frames.picture(2, Window(Region(8, 4, 392, 296), 98, 74)) - far).max() <= 1
    assert np.array_equal(frames.relit(ring(4)[3], close), frames.picture(3, close))
    frames.offer(1, stack.pick([0]))
    assert np.array_equal(frames.picture(1, close), frames.picture(0, close))
