import numpy as np
from sklearn.metrics import adjusted_rand_score

from rtilab import Plan, capture, open_stack, segment_stack, verify
from rtilab.segment.live import LiveMap
from rtilab.segment.methods import layers_for
from rtilab.segment.options import Options
from rtilab.segment.review import Review
from rtilab.stack.lights import spread_order
from rtilab.stack.planes import Planes
from rtilab.stack.region import Region
from tests.builders import rendered_stack, small_rig


def live_updates(path, options=None):
    """The live map after each frame, in shooting order."""
    stack = open_stack(path)
    planes = Planes(
        stack.info, stack.lights, Region(0, 0, stack.info.width, stack.info.height), layers_for(Options())
    )
    live = LiveMap(planes, options or Options())
    for index in spread_order(stack.lights.directions):
        planes.add(index, stack.decode(index))
        yield live.update()
        live.look_ahead()


def test_half_a_ring_shows_the_final_map_in_steady_colours(data):
    scores = []
    for name in ("coin", "two-black-flat", "two-black-ridged"):
        updates = list(live_updates(data / "scenes" / name))
        half, last = updates[(len(updates) - 1) // 2], updates[-1]
        scores.append(
            adjusted_rand_score(segment_stack(data / "scenes" / name).labels.ravel(), half.labels.ravel())
        )
        before, after = (np.array([c.display_colour for c in u.classes])[u.labels - 1] for u in (half, last))
        assert (before == after).mean() > 0.85
    assert np.mean(scores) > 0.85


def test_a_plan_stops_once_the_map_has_settled(tmp_path):
    rig = small_rig({"scene": "rust", "shot_s": 0.15}, lights={"rings": [{"count": 400, "elevation": 45}]})
    result = capture(Plan(dome=True, stop_when_settled=True), rig, tmp_path)
    assert result.outcome == "settled" and 10 <= verify(tmp_path) < 400
    np.testing.assert_array_equal(result.segmentation.labels, segment_stack(tmp_path).labels)


def test_naming_reuses_the_map_and_any_other_choice_makes_it_again(tmp_path):
    rendered_stack(tmp_path)
    stack = open_stack(tmp_path)
    live = Review(stack, Options(classes=3), lambda event: None).live

    def result_of(**choices):
        live.choose(Options(**choices))
        result = live.finish(stack, None).result()
        np.testing.assert_array_equal(result.labels, segment_stack(stack, **choices).labels)
        return result

    first, merged = result_of(classes=3), result_of(classes=3, names=["a", "b", "a"])
    assert merged.found is first.found and len(merged.classes) == 2
    assert result_of(classes=2).found is not first.found
    live.close(wait=True)


def test_a_map_that_was_prepared_for_agrees_with_one_that_was_not(data, monkeypatch):
    prepared = list(live_updates(data / "scenes/coin"))[-1]
    monkeypatch.setattr(LiveMap, "look_ahead", lambda _: None)
    plain = list(live_updates(data / "scenes/coin"))[-1]
    assert 0.9 < adjusted_rand_score(plain.labels.ravel(), prepared.labels.ravel()) < 1
