import numpy as np
import pytest

from rtilab import Capture, Plan, RtilabError, capture, load_plan, open_stack, verify
from rtilab.acquire import runner
from rtilab.acquire.bench import Bench
from rtilab.acquire.dry_run import dry_run
from rtilab.stack.capture_folder import CaptureFolder
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.render import Renderer
from tests.builders import small_rig

LIGHTS = {"rings": [{"count": 3, "elevation": 15}, {"count": 4, "elevation": 65}]}
AUTO = Plan(dome=True, bracket="auto", segment=False)


def check_light(folder):
    stack, renderer = open_stack(folder), Renderer(build_scene("coin", 120, 96))
    truth = np.array([renderer.render(light) for light in stack.lights.directions])
    light = stack.light(colour=True).values
    assert (truth > 1).mean() > 0.05
    assert np.quantile(abs(light / truth - 1)[truth > 1], 0.99) < 0.05
    assert np.median(abs(light - truth)) < 0.01


@pytest.mark.parametrize(("bracket", "ambient"), [("auto", False), ([-2, -4], True)])
def test_highlights_come_back_as_they_are(tmp_path, bracket, ambient):
    plan = Plan(dome=True, bracket=bracket, ambient=ambient, segment=False)
    rig = small_rig({"file": "tiff", "noise": 0.001, "room_light": 0.1 * ambient}, lights=LIGHTS)
    with Bench(rig) as bench, Capture(plan, bench, tmp_path) as running:
        running.run()
        assert bench.camera.exposure_s() == 0.01
    assert verify(tmp_path) == len(open_stack(tmp_path / "frames")) == 7
    check_light(tmp_path)


def test_only_lights_that_clip_are_shot_again(tmp_path):
    capture(AUTO, small_rig({"scene": "card", "exposure_s": 0.025}, lights=LIGHTS), tmp_path)
    assert {i: len(each) for i, each in CaptureFolder(tmp_path).brackets.items()} == dict.fromkeys(
        range(3, 7), 1
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_late_file_does_not_pass_for_a_bracket(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(runner, "RETRY_WAIT_S", 0)
    camera = {"file": "tiff", "noise": 0.001, "faults": {"surplus": 0.15, "seed": seed}}
    capture(AUTO, small_rig(camera, lights=LIGHTS), tmp_path)
    check_light(tmp_path)


def test_a_resume_sets_back_a_shutter_that_was_left_short(tmp_path):
    def refuse(name, value):
        raise RtilabError("unplugged")

    def expose():
        if bench.camera.exposure_s() < 0.01:
            bench.camera.change_setting = refuse
            raise KeyboardInterrupt
        type(bench.camera).expose(bench.camera)

    with Bench(small_rig({"file": "tiff", "noise": 0.001}, lights=LIGHTS)) as bench:
        bench.camera.expose = expose
        with Capture(AUTO, bench, tmp_path) as running, pytest.raises(KeyboardInterrupt):
            running.run()
        del bench.camera.expose, bench.camera.change_setting
        with Capture(AUTO, bench, tmp_path, resume=True) as running:
            assert running.run().outcome == "complete"
    check_light(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bracket: [-2, -2.5]", "at least 1 apart"),
        ("bracket: [-8]", "the camera's nearest is"),
        ("bands: uv\nshutter: {uv: 8}", "would outlast"),
        ("shutter: {uv: 1/2}", "does not fire"),
        ("bands: uv\nshutter: {uv: long}", "not a shutter speed"),
        ("bands: [ir]", "no ir lights"),
    ],
)
def test_exposures_that_cannot_be_had_are_refused_first(tmp_path, text, message):
    (tmp_path / "plan.yaml").write_text(f"dome: true\n{text}")
    with pytest.raises(RtilabError, match=message):
        capture(tmp_path / "plan.yaml", small_rig(), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_dry_run_counts_brackets_and_fires_bands_first(tmp_path):
    (tmp_path / "plan.yaml").write_text("dome: true\nbracket: −2\nbands: UV\nshutter: {UV: '0,5'}")
    steps = dry_run(load_plan(tmp_path / "plan.yaml"), small_rig(), tmp_path / "out").steps
    assert (len(steps), steps[0]["exposure_s"], steps[2]["stops"]) == (17, 0.5, -2)
