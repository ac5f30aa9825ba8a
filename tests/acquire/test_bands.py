import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from rtilab import Plan, capture, open_stack, segment_stack
from rtilab.segment.live import MapUpdate
from rtilab.stack.frame_preview import FramePreview
from rtilab_simulators.scenes import build_scene
from tests.builders import small_rig

LIGHTS = {
    "rings": [{"count": 8, "elevation": 45}],
    "list": [{"azimuth": 90, "elevation": 80, "band": "uv"}, {"azimuth": 270, "elevation": 80, "band": "ir"}],
}
BANDS = Plan(dome=True, bands=["uv", "ir"], shutter={"uv": "1/6"})


def rig(scene):
    return small_rig({"scene": scene, "width": 240, "height": 192}, lights=LIGHTS)


def test_retouching_shows_under_uv_alone(tmp_path):
    truth, seen = build_scene("retouched", 240, 192).labels, []
    result = capture(BANDS, rig("retouched"), tmp_path, on_event=seen.append).segmentation
    assert adjusted_rand_score(truth.ravel(), result.labels.ravel()) > 0.95
    np.testing.assert_array_equal(result.labels, segment_stack(tmp_path).labels)
    assert any("darker in ultraviolet" in note for note in result.notes)
    assert len(segment_stack(open_stack(tmp_path / "frames").pick(range(8))).classes) == 2
    assert any(isinstance(event, FramePreview) for event in seen)
    assert all((event.lights.directions[:, 2] < 0.8).all() for event in seen if isinstance(event, MapUpdate))


@pytest.mark.parametrize("scene", ["coin", "two-black-ridged"])
def test_shading_in_a_band_makes_no_class(tmp_path, scene):
    result = capture(BANDS, rig(scene), tmp_path).segmentation
    assert not any("in white light, but" in note for note in result.notes)


def test_each_band_has_its_own_exposure_and_stays_out_of_the_frames(tmp_path):
    capture(BANDS.model_copy(update={"segment": False}), rig("retouched"), tmp_path)
    stack = open_stack(tmp_path)
    assert (len(stack), set(stack.bands)) == (8, {"uv", "ir"})
    glow = np.median(stack.bands["uv"].light(colour=True).values[0, 100:], axis=(0, 1))
    np.testing.assert_allclose(glow, 1.5 * np.array([0.30, 0.42, 0.30]) / 16 * (1 / 6) / 0.01, rtol=0.05)


def test_the_final_map_is_of_the_merged_frames(tmp_path):
    result = capture(Plan(dome=True, bracket="auto"), rig("coin"), tmp_path).segmentation
    offline = segment_stack(tmp_path)
    np.testing.assert_array_equal(result.labels, offline.labels)
    assert [each.row()["gloss"] for each in result.classes] == [
        each.row()["gloss"] for each in offline.classes
    ]
