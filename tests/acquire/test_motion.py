"""An object that moves during a capture."""

import numpy as np
import pytest

from rtilab import Capture, Plan, RtilabError, capture, open_stack, verify
from rtilab.acquire.bench import Bench
from rtilab.acquire.motion import stack_displacements
from rtilab.stack.capture_folder import CaptureFolder
from rtilab_simulators import faults
from tests.acquire.replaying import replay
from tests.acquire.test_checks import PLAN, contents, logged
from tests.builders import small_rig

TURN = {"move": 0, "turn": 90}


@pytest.mark.parametrize(
    ("name", "motion", "message"),
    [
        ("scenes/coin", TURN, "has turned"),
        ("stacks/realrti-item9", {"move": 0, "turn": 8}, "put it back"),
        ("scenes/plain", {"move": 0.05}, r"moved, by 5\.\d% of"),
    ],
)
def test_a_large_move_stops_the_run_until_the_object_is_put_back(data, tmp_path, name, motion, message):
    with pytest.raises(RtilabError, match=message):
        capture(PLAN, replay(data / name, moved_after=5, **motion), tmp_path)
    assert 3 <= len(CaptureFolder(tmp_path).frames) <= 5
    capture(PLAN, replay(data / name), tmp_path, resume=True)
    assert contents(tmp_path) == contents(data / name)


def test_an_object_that_turns_on_a_still_backdrop_is_found(data, tmp_path, monkeypatch):
    def turn_the_middle(image, _):
        image[56:-56, 56:-56] = np.rot90(image[56:-56, 56:-56]).copy()
        return image

    monkeypatch.setattr(faults, "_moved", turn_the_middle)
    with pytest.raises(RtilabError, match="put it back"):
        capture(PLAN, replay(data / "scenes/coin", moved_after=13), tmp_path)
    assert len(CaptureFolder(tmp_path).frames) == 13


def test_after_a_turn_at_the_very_start_the_first_frame_is_shot_again(tmp_path):
    capture(PLAN, small_rig({"faults": {"moved_after": 1, **TURN}}), tmp_path)
    assert logged(tmp_path, "replaced", "index") == [0] and verify(tmp_path) == 8


def test_a_turn_before_the_last_frame_is_found(tmp_path):
    with pytest.raises(RtilabError, match="put it back"):
        capture(PLAN, small_rig({"faults": {"moved_after": 7, **TURN}}), tmp_path)
    assert len(CaptureFolder(tmp_path).frames) == 7


def test_a_frame_shot_before_the_object_was_put_back_is_replaced(data, tmp_path):
    rig = replay(data / "scenes/coin", **TURN)
    with Bench(rig) as bench, Capture(PLAN, bench, tmp_path) as running:
        bench.camera.mishaps.is_past = lambda after: after == 0 and bench.camera.mishaps.shots == 10
        bench.camera.mishaps.faults = faults.CameraFaults(moved_after=0, **TURN)
        running.run()
    assert len(logged(tmp_path, "replaced", "index")) == 1
    assert contents(tmp_path) == contents(data / "scenes/coin")


@pytest.mark.parametrize(("pixels", "degrees"), [(3, 0), (0, 2)])
def test_a_small_bump_is_left_to_the_alignment(data, tmp_path, pixels, degrees):
    capture(PLAN, replay(data / "scenes/coin", moved_after=9, move=pixels / 256, turn=degrees), tmp_path)
    assert verify(tmp_path) == 27 and not logged(tmp_path, "fault", "message")
    folder = CaptureFolder(tmp_path)
    found = [stack_displacements(folder)[index] for index in list(folder.frames)[8:10]]
    assert [(256 * each.shift, each.turn) for each in found] == [
        pytest.approx((0, 0), abs=0.3),
        pytest.approx((pixels, degrees), abs=0.3),
    ]


def test_a_bump_is_undone_although_the_frames_were_not_shot_as_listed(data, tmp_path):
    capture(PLAN, replay(data / "stacks/synthrti-object2", moved_after=24, move=3 / 320), tmp_path)
    folder = CaptureFolder(tmp_path)
    found = stack_displacements(folder)
    shifts = [320 * found[index].shift for index in folder.frames]
    saved, untouched = contents(tmp_path), contents(data / "stacks/synthrti-object2")
    truth = [3 * (saved[index] != untouched[index]) for index in folder.frames]
    assert shifts == pytest.approx(truth, abs=0.2) and 20 < truth.count(3) < 30


def test_a_small_bump_that_alignment_gets_wrong_has_every_frame_shot_again(data, tmp_path):
    ridged = data / "scenes/two-black-ridged"
    capture(PLAN, replay(ridged, moved_after=12, move=3 / 256), tmp_path)
    assert verify(tmp_path) == 24 and not set(contents(tmp_path)) & set(contents(ridged))


def test_a_bump_between_two_bands_leaves_them_in_one_place(tmp_path):
    plan = Plan(dome=True, segment=False, bands="uv", shutter={"uv": 0.1})
    capture(
        plan, small_rig({"width": 240, "height": 192, "faults": {"moved_after": 1, "move": 0.02}}), tmp_path
    )
    assert 8 in logged(tmp_path, "replaced", "index") and verify(tmp_path) == 9


def test_a_dome_that_runs_itself_is_judged_by_its_frames(data, tmp_path):
    frames = iter(open_stack(data / "scenes/coin").frames)
    with Bench(replay(data / "scenes/coin", moved_after=12, move=0.06)) as bench:
        camera, bench.dome.runs_itself = bench.camera, True
        camera.develop = lambda _: [faults.CameraFile(".tif", next(frames).read_bytes())]
        with Capture(PLAN, bench, tmp_path) as running, pytest.raises(RtilabError, match=r"moved, by [56]"):
            running.run()
    assert not CaptureFolder(tmp_path).frames


def test_a_still_object_gets_at_most_one_more_dose_of_uv(tmp_path):
    capture(Plan(dome=True, segment=False, bands="uv", shutter={"uv": 0.1}), small_rig(), tmp_path)
    assert len(list(tmp_path.glob("extras/0009*"))) <= 1
