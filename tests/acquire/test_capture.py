import shutil
import threading
import time

import numpy as np
import pytest
import tifffile

from rtilab import Capture, Plan, Rig, RtilabError, capture, open_stack, segment_stack, verify
from rtilab.acquire import events
from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import DeviceError
from rtilab.segment.live import MapUpdate
from rtilab.segment.options import Options
from rtilab.stack.capture_folder import CaptureFolder
from tests.builders import RING8, small_rig


@pytest.fixture
def bench():
    with Bench(small_rig()) as bench:
        yield bench


def on_shot(bench, number, action):
    """Call `action` during that exposure, counted from 1."""
    expose, calls = bench.camera.expose, []

    def watched():
        calls.append(None)
        expose()
        if len(calls) == number:
            action()

    bench.camera.expose = watched


@pytest.mark.parametrize("method", ["materials", "som", "kmeans-std"])
@pytest.mark.parametrize("file", ["jpeg", "tiff"])
def test_a_capture_ends_with_the_map_that_segment_gives(tmp_path, method, file):
    plan, seen = RING8.model_copy(update={"analysis": Options(method=method, roi=(8, 4, 100, 90))}), []
    result = capture(plan, small_rig({"file": file}), tmp_path, on_event=seen.append)
    assert (result.outcome, verify(tmp_path)) == ("complete", 8)
    assert sum(isinstance(event, events.FrameSaved) for event in seen) == 8
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "results/labels.tif"), segment_stack(tmp_path).labels
    )
    assert open_stack(tmp_path / "frames").frames == open_stack(tmp_path).frames


def test_the_map_appears_while_frames_arrive(tmp_path, bench):
    appeared = threading.Event()
    with Capture(
        RING8, bench, tmp_path, subscribers=[lambda e: isinstance(e, MapUpdate) and appeared.set()]
    ) as running:
        download = bench.camera.download
        bench.camera.download = lambda: (len(running.folder.frames) < 5 or appeared.wait(120)) and download()
        assert running.run().outcome == "complete"
    assert appeared.is_set()


def test_pause_lands_between_frames_in_the_dark(tmp_path, bench):
    at_pause = []

    def watch(event):
        if isinstance(event, events.Paused):
            at_pause.append((len(running.folder.frames), bench.dome.controller.leds.lit))
            running.runner.resume()

    with Capture(RING8, bench, tmp_path, subscribers=[watch]) as running:
        on_shot(bench, 3, running.runner.pause)
        assert running.run().outcome == "complete"
    assert at_pause == [(3, set())]


@pytest.mark.parametrize("ending", ["abort", KeyboardInterrupt, ValueError])
def test_any_ending_is_dark_and_resumes(tmp_path, bench, ending):
    def end():
        if ending != "abort":
            raise ending
        running.runner.abort()

    with Capture(RING8, bench, tmp_path) as running:
        on_shot(bench, 4, end)
        try:
            assert running.run().outcome == "aborted"
        except (KeyboardInterrupt, ValueError) as error:
            assert type(error) is ending
    assert not bench.dome.controller.leds.lit
    before = CaptureFolder(tmp_path).frames
    assert len(before) == (4 if ending == "abort" else 3)
    with pytest.raises(RtilabError, match="incomplete"):
        verify(tmp_path)
    with pytest.raises(RtilabError, match="resume=True"):
        capture(RING8, bench.rig, tmp_path)
    capture(RING8, bench.rig, tmp_path, resume=True)
    assert verify(tmp_path) == 8
    assert before.items() <= CaptureFolder(tmp_path).frames.items()


def test_resume_clears_up_after_a_crash(tmp_path):
    capture(RING8, small_rig(), tmp_path)
    lines = (tmp_path / "journal.jsonl").read_text().splitlines(keepends=True)
    last = max(number for number, line in enumerate(lines) if '"event": "frame"' in line)
    (tmp_path / "journal.jsonl").write_text("".join(lines[:last]) + lines[last][:40])
    capture(RING8, small_rig(), tmp_path, resume=True)
    assert verify(tmp_path) == 8
    assert len(list(tmp_path.glob("extras/*-unjournalled.jpg"))) == 1


def test_a_retake_keeps_the_old_frame(tmp_path, bench):
    with Capture(RING8, bench, tmp_path) as running:
        running.run()
        old = (tmp_path / "frames/0003.jpg").read_bytes()
        running.runner.retake(2)
        labels = running.run().segmentation.labels
    assert (
        (tmp_path / "extras/0003-replaced.jpg").read_bytes()
        == old
        != (tmp_path / "frames/0003.jpg").read_bytes()
    )
    assert verify(tmp_path) == 8
    np.testing.assert_array_equal(labels, segment_stack(tmp_path).labels)


def test_verify_notices_a_changed_frame(tmp_path, cli):
    capture(RING8, small_rig(), tmp_path)
    assert cli("verify", tmp_path)[0] == 0
    (tmp_path / "frames/0002.jpg").write_bytes((tmp_path / "frames/0001.jpg").read_bytes())
    status, _, err = cli("verify", tmp_path)
    assert status == 1 and "0002.jpg has changed" in err


def test_a_long_exposure_is_refused_before_shooting(tmp_path):
    with pytest.raises(RtilabError, match="would outlast the rig's max_on_s"):
        capture(RING8, small_rig({"exposure_s": 2}, max_on_s=1), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_stuck_camera_cannot_hold_an_led_on():
    with Bench(small_rig(max_on_s=0.2)) as bench:
        with pytest.raises(DeviceError, match="reached its limit"), bench.lamp.lit(bench.rig.leds[0]):
            time.sleep(0.4)
        (burn,) = bench.dome.controller.leds.burns
        assert burn.end - burn.start <= 0.2001


def test_a_failing_callback_costs_no_frame(tmp_path):
    with pytest.raises(ZeroDivisionError):
        capture(RING8, small_rig(), tmp_path, on_frame=lambda _: 1 / 0)
    assert verify(tmp_path) == 8


def test_a_real_stack_replays_byte_for_byte(data, tmp_path, cli):
    source = open_stack(data / "stacks/coin-ring27")
    assert cli("capture", "dome", "--rig", f"replay:{source.path}", "-o", tmp_path)[0] == 0
    replayed = open_stack(tmp_path)
    assert [path.read_bytes() for path in replayed.frames] == [path.read_bytes() for path in source.frames]
    np.testing.assert_allclose(replayed.lights.directions, source.lights.directions, atol=1e-6)


def test_a_resume_takes_edited_notes_and_options(tmp_path):
    def plan(**changes):
        return RING8.model_copy(update=changes)

    capture(plan(analysis=Options(classes=2)), small_rig(), tmp_path, name="1923.10", notes="obverse")
    result = capture(plan(analysis=Options(classes=3)), small_rig(), tmp_path, notes="reverse", resume=True)
    folder = CaptureFolder(tmp_path)
    assert (folder.manifest.object.name, folder.manifest.object.notes) == ("1923.10", "reverse")
    assert [each["was"]["object"]["notes"] for each in folder.entries if "object" in each.get("was", ())] == [
        "obverse"
    ]
    assert (len(result.segmentation.classes), verify(tmp_path)) == (3, 8)


def test_an_altered_frame_is_not_analysed(tmp_path):
    capture(RING8.model_copy(update={"segment": False}), small_rig(), tmp_path)
    with (tmp_path / "frames/0002.jpg").open("ab") as file:
        file.write(b"edited")
    with pytest.raises(RtilabError, match=r"0002\.jpg has changed"):
        open_stack(tmp_path).light()


def test_a_capture_of_format_one_resumes_with_its_record_unchanged(data, tmp_path):
    path = shutil.copytree(data / "released/0.1.0/capture", tmp_path / "old", copy_function=shutil.copyfile)
    (path / "frames/0003.jpg").unlink()
    begun, record = CaptureFolder(path).manifest, (path / "capture.yaml").read_bytes()
    capture(Plan(**begun.plan, segment=False), Rig(**begun.rig), path, resume=True)
    assert (begun.format, verify(path)) == (1, len(begun.shots))
    assert (path / "capture.yaml").read_bytes() == record
