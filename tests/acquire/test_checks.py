import errno
import io
import shutil

import numpy as np
import pytest
from PIL import Image

from rtilab import Capture, Plan, RtilabError, capture, open_stack, verify
from rtilab.acquire import events, runner
from rtilab.acquire.bench import Bench
from rtilab.core.progress import announcing
from rtilab.stack.capture_folder import CaptureFolder
from tests.acquire.replaying import replay
from tests.builders import small_rig

PLAN = Plan(dome=True, segment=False)


@pytest.fixture(autouse=True)
def _retry_at_once(monkeypatch):
    monkeypatch.setattr(runner, "RETRY_WAIT_S", 0)


def logged(folder, event, key):
    return [entry[key] for entry in CaptureFolder(folder).entries if entry["event"] == event]


def contents(stack):
    return [path.read_bytes() for path in open_stack(stack).frames]


@pytest.mark.parametrize(
    "name",
    [
        "stacks/marble",
        "stacks/realrti-item5",
        "stacks/realrti-item7",
        "stacks/realrti-item12",
        "stacks/synthrti-object1",
        "scenes/brushed",
        "scenes/two-black-flat",
        "scenes/two-black-ridged",
    ],
)
def test_awkward_good_stacks_raise_no_alarm(data, tmp_path, name):
    capture(PLAN, f"replay:{data / name}", tmp_path)
    assert logged(tmp_path, "fault", "message") == []
    assert contents(tmp_path) == contents(data / name)


@pytest.mark.parametrize("fault", [{"stale": True}, {"repeat": 0.1}, {"surplus": 0.1}, {"truncated": 0.1}])
def test_late_and_broken_files_end_under_the_right_lights(data, tmp_path, fault):
    capture(PLAN, replay(data / "scenes/coin", **fault), tmp_path)
    assert logged(tmp_path, "fault", "message")
    assert verify(tmp_path) == 27
    assert contents(tmp_path) == contents(data / "scenes/coin")


def test_a_faint_first_frame_is_withdrawn_once_others_show_it_up(data, tmp_path):
    stack = shutil.copytree(data / "stacks/realrti-item11", tmp_path / "stack", copy_function=shutil.copyfile)
    first = open_stack(stack).frames[0]
    Image.open(first).point(lambda value: value // 16).save(first)
    with pytest.raises(RtilabError, match=r"light 1: the frame has \d% of the light"):
        capture(PLAN, f"replay:{stack}", tmp_path / "out")
    assert 0 not in CaptureFolder(tmp_path / "out").frames


@pytest.mark.parametrize("room_light", [0, 0.3])
@pytest.mark.parametrize("dead", [[1], [6], list(range(1, 9))])
def test_a_dead_led_is_named_even_in_a_lit_room(tmp_path, dead, room_light):
    rig = small_rig({"room_light": room_light}, dome={"driver": "simulated", "faults": {"dead_leds": dead}})
    with pytest.raises(RtilabError, match=f"light {dead}: .*check the LED"):
        capture(PLAN, rig, tmp_path)
    assert dead[0] - 1 not in CaptureFolder(tmp_path).frames
    assert list(tmp_path.glob("extras/*-rejected.jpg"))
    capture(PLAN, small_rig({"room_light": room_light}), tmp_path, resume=True)
    assert verify(tmp_path) == 8


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("resized_after", "is 60 × 48 .* earlier ones are 120 × 96"),
        ("exposure_after", "shutter is .* and was"),
    ],
)
def test_changed_settings_stop_the_run(tmp_path, fault, message):
    with pytest.raises(RtilabError, match=message):
        capture(PLAN, small_rig({"faults": {fault: 3}}), tmp_path)
    assert len(CaptureFolder(tmp_path).frames) == 3


def test_exif_shows_a_changed_iso(tmp_path):
    def with_exif():
        (file,), exif, saved = download(), Image.Exif(), io.BytesIO()
        exif.get_ifd(0x8769)[0x8827] = 100 if bench.camera.mishaps.shots <= 4 else 125
        Image.open(io.BytesIO(file.data)).save(saved, "JPEG", exif=exif, quality=95)
        return [file._replace(data=saved.getvalue())]

    with Bench(small_rig()) as bench, Capture(PLAN, bench, tmp_path) as running:
        download, bench.camera.download = bench.camera.download, with_exif
        with pytest.raises(RtilabError, match="ISO is 125 and was 100"):
            running.run()
    assert [record.checks["ISO"] for record in CaptureFolder(tmp_path).frames.values()] == [100] * 4


def test_clipping_is_only_reported(tmp_path):
    capture(PLAN, small_rig({"exposure_s": 0.08}), tmp_path)
    assert all(checks["clipped"] > 0.01 for checks in logged(tmp_path, "frame", "checks"))


def test_checks_can_be_switched_off(tmp_path):
    capture(PLAN.model_copy(update={"checks": False}), small_rig({"faults": {"unlit": 1}}), tmp_path)
    assert verify(tmp_path) == 8


def test_an_operator_is_asked_instead(tmp_path):
    reasons = []

    def mend(event):
        if isinstance(event, events.Paused):
            reasons.append(event.reason)
            bench.dome.controller.leds.dead = set()
            running.runner.resume()

    rig = small_rig(dome={"driver": "simulated", "faults": {"dead_leds": [3]}})
    with Bench(rig) as bench, Capture(PLAN, bench, tmp_path, subscribers=[mend], attended=True) as running:
        assert running.run().outcome == "complete"
    assert len(reasons) == 1 and reasons[0].startswith("light 3:")


def test_the_live_map_drops_a_withdrawn_frame(tmp_path):
    from rtilab import segment_stack

    result = capture(Plan(dome=True), small_rig({"faults": {"stale": True}}), tmp_path)
    assert logged(tmp_path, "replaced", "index")
    np.testing.assert_array_equal(result.segmentation.labels, segment_stack(tmp_path).labels)


def test_a_map_cannot_settle_on_frames_that_are_out_of_step(tmp_path):
    def settle_early():
        if bench.camera.mishaps.shots == 5:
            running.runner.settle()

    with Bench(small_rig({"faults": {"stale": True}})) as bench, Capture(PLAN, bench, tmp_path) as running:
        bench.camera.prepare = settle_early
        assert running.run().outcome == "complete"


def test_a_pulled_cable_is_announced_once(tmp_path):
    heard, rig = [], small_rig(dome={"driver": "simulated", "faults": {"unplug_after": 9}})
    with announcing(heard.append), pytest.raises(RtilabError, match="resume=True"):
        capture(PLAN, rig, tmp_path)
    assert sum("may still be lit" in message for message in heard) == 1


def test_an_automatic_camera_is_refused(tmp_path):
    with Bench(small_rig()) as bench:
        bench.camera.automatic_settings = lambda: ["The ISO is automatic: set it."]
        with pytest.raises(RtilabError, match="ISO is automatic"):
            Capture(PLAN, bench, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("camera", "message"),
    [({"exposure_s": 0.02}, "shutter is .* and was"), ({"seed": 5}, "no longer looks")],
)
def test_a_resume_must_continue_the_same_capture(tmp_path, camera, message):
    with pytest.raises(RtilabError, match="No space left"):
        capture(PLAN, small_rig({"scene": "rust", "faults": {"disk_full_after": 30}}), tmp_path)
    before = CaptureFolder(tmp_path).frames
    with pytest.raises(RtilabError, match=message):
        capture(PLAN, small_rig({"scene": "rust", **camera}), tmp_path, resume=True)
    assert before and CaptureFolder(tmp_path).frames == before


def test_a_dome_that_runs_itself_is_followed_to_the_end(tmp_path):
    def follow(spoiled):
        with Bench(small_rig()) as bench:
            files = iter(
                [
                    bench.camera.develop([(led, number != spoiled)])
                    for number, led in enumerate(bench.rig.leds)
                ]
            )
            bench.dome.runs_itself, bench.camera.download = True, lambda: next(files)
            with Capture(PLAN, bench, tmp_path, resume=True) as running:
                running.run()
            assert not bench.dome.controller.leds.burns

    with pytest.raises(RtilabError, match="frames 3 failed their checks"):
        follow(spoiled=2)
    assert logged(tmp_path, "frame", "index") == [0, 1, 3, 4, 5, 6, 7]
    follow(spoiled=None)
    assert (verify(tmp_path), len(list(tmp_path.glob("extras/*")))) == (8, 8)


def test_two_bad_frames_before_a_break_are_not_taken_for_a_new_object(tmp_path):
    plan, rig = Plan(dome=True, order="listed", segment=False), small_rig()
    with Bench(rig) as bench, Capture(plan, bench, tmp_path) as running:
        leds, develop = bench.rig.leds, bench.camera.develop
        interrupted(running, bench.camera, [develop([(led, 1)]) for led in (*leds[:3], *leds[6:8])])
    before = CaptureFolder(tmp_path).frames
    assert len(before) == 5 and capture(plan, rig, tmp_path, resume=True).outcome == "complete"
    assert all(CaptureFolder(tmp_path).frames[index].sha256 != before[index].sha256 for index in (3, 4))


def interrupted(running, camera, files):
    """Run until the camera has sent these files."""

    def download():
        if not files:
            raise KeyboardInterrupt
        return files.pop(0)

    camera.download = download
    with pytest.raises(KeyboardInterrupt):
        running.run()


def test_late_files_before_a_break_are_known_though_a_frame_between_them_was_withdrawn(tmp_path):
    with Bench(small_rig()) as bench, Capture(PLAN, bench, tmp_path) as running:
        # The plan asks for lights 0, 4 and 2.
        interrupted(
            running, bench.camera, [bench.camera.develop([(bench.rig.leds[i], 1)]) for i in (6, 0, 4)]
        )
        running.folder.withdraw(4, "its bracket shows another picture")
    assert capture(PLAN, small_rig(), tmp_path, resume=True).outcome == "complete"
    assert sorted(logged(tmp_path, "replaced", "index")) == [0, 2, 4]


def test_a_bracket_shot_among_late_files_takes_its_earlier_frame_with_it(tmp_path):
    plan = Plan(dome=True, segment=False, bracket=[-2])
    with Bench(small_rig()) as bench, Capture(plan, bench, tmp_path) as running:
        camera, leds = bench.camera, bench.rig.leds
        interrupted(running, camera, [camera.develop([(leds[0], 1)])])
        # Two test shots, the first frame's bracket, and the wrong picture for the next frame.
        shots = (0, 1), (0, 1), (0, 0.25), (5, 1)
        interrupted(running, camera, [camera.develop([(leds[index], share)]) for index, share in shots])
        assert list(running.folder.frames) == [0, 2] and running.folder.brackets[0]
    capture(plan, small_rig(), tmp_path, resume=True)
    assert logged(tmp_path, "replaced", "index") == [0, 2]


def test_a_late_file_does_not_pass_for_the_dark_shot_that_finds_a_dead_led(tmp_path):
    rig = small_rig({"room_light": 0.3}, dome={"driver": "simulated", "faults": {"dead_leds": [6]}})
    with Bench(rig) as bench, Capture(PLAN, bench, tmp_path) as running:
        develop, late = bench.camera.develop, [[(rig.leds[0], 1)]]

        def first_dark_shot_is_late(light):
            is_dark = bench.camera.mishaps.shots > 8 and len(light) == 1
            return develop(late.pop() if is_dark and late else light)

        bench.camera.develop = first_dark_shot_is_late
        with pytest.raises(RtilabError, match=r"light 6: .*check the LED"):
            running.run()
    assert not late


def test_a_disk_that_fills_at_the_last_journal_line_gives_the_usual_message(tmp_path):
    with Bench(small_rig()) as bench, Capture(PLAN, bench, tmp_path) as running:
        log = running.folder.log

        def full_at_the_end(event, **details):
            if event == "finished":
                raise OSError(errno.ENOSPC, "No space left on device")
            log(event, **details)

        running.folder.log = full_at_the_end
        with pytest.raises(RtilabError, match=r"No space left.*resume=True"):
            running.run()
    assert capture(PLAN, small_rig(), tmp_path, resume=True).outcome == "complete"
