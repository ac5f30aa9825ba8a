import io
import json
import os
import select

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtilab.acquire.bench import Bench
from rtilab.acquire.rig import load_rig
from rtilab.acquire.setup import doctor as doctor_module
from rtilab.acquire.setup import new_rig
from rtilab.acquire.setup.doctor import doctor
from rtilab.acquire.setup.exposure import BRIGHTEST, auto_expose
from rtilab.acquire.setup.focus import close_up, sharpness
from rtilab.acquire.setup.snapshot import snap
from rtilab.core.errors import RtilabError
from tests.builders import small_rig


def test_the_interview_asks_again_after_a_slip_and_touches_no_port(cli, tmp_path, monkeypatch):
    far_end, port = os.openpty()
    monkeypatch.setattr(new_rig, "serial_ports", lambda: {os.ttyname(port): "Arduino Uno"})
    monkeypatch.setattr("sys.stdin", io.StringIO("nap\nNab\n7\n1\n\nmany\n24@45, 12@22,5\nwide\n252,5\n\n"))
    status, _, asked = cli("init", path := tmp_path / "my dôme.yaml")
    assert status == 0
    assert all(text in asked for text in ("did you mean 'nab'", "Arduino Uno", "no port 7", "not 'wide'"))
    rig = load_rig(path)
    assert rig.dome.settings == {"protocol": "nab", "port": os.ttyname(port)}
    assert (len(rig.leds), rig.leds[-1].elevation, rig.dome_radius_mm, rig.max_on_s) == (36, 22.5, 252.5, 5)
    assert not select.select([far_end], [], [], 0)[0]
    os.close(far_end), os.close(port)


def test_a_profile_is_replaced_only_on_demand_and_loses_its_calibration(cli, tmp_path):
    (path := tmp_path / "rig.yaml").write_text("mine")
    (tmp_path / "rig.calibration.yaml").write_text("old")
    status, _, error = cli("init", path, "--dome", "simulated")
    assert (status, "--force" in error, path.read_text()) == (1, True, "mine")
    assert cli("init", path, "--dome", "simulated", "--force")[0] == 0
    assert (tmp_path / "rig.yaml.old").read_text() == "mine"
    assert load_rig(path).calibration is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--dome nab", "give --port"),
        ("--dome follow --camera gphoto2 --lights 8@45 --port x", "takes no --port"),
        ("--dome nab --port x --camera gphoto2 --lights 99@45", "64"),
        ("--dome simulated --camera gphoto2", "only work together"),
        ("--dome simulated --lights 8@120", "elevation"),
        ("--dome simulated --lights absent.lp", "does not exist"),
        ("--dome simulated --max-on 0", "max_on_s"),
    ],
)
def test_options_that_make_no_rig_write_nothing(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    status, _, error = cli("init", tmp_path / "rig.yaml", *arguments.split())
    assert (status, message in error, list(tmp_path.iterdir())) == (1, True, []), error


def test_a_dome_that_runs_itself_with_a_light_list(tmp_path):
    (tmp_path / "dome.lp").write_text("2\na 0 0 1\nb 1 0 1\n")
    path = tmp_path / "rig.yaml"
    new_rig.init_rig(
        path, dome="follow", camera="hot-folder", folder=tmp_path, lights=str(tmp_path / "dome.lp")
    )
    found = {check.check: check.status for check in doctor(path, tmp_path)}
    assert (found["camera"], found["settings"], found["lights"]) == ("ok", "warning", "skipped")


@given(
    st.lists(st.tuples(st.integers(1, 99), st.integers(0, 180)), min_size=1, max_size=5),
    st.sampled_from([" ", ",", ", ", "; ", " + "]),
    st.sampled_from(["@", " @ ", " at ", "X"]),
    st.sampled_from(".,"),
)
def test_rings_as_people_type_them(rings, between, at, point):
    text = between.join(f"{count}{at}{f'{halves / 2:g}'.replace('.', point)}" for count, halves in rings)
    assert new_rig.light_layout(text) == {"rings": [{"count": n, "elevation": h / 2} for n, h in rings]}


def test_the_doctor_passes_a_good_rig_and_never_lights_uv(tmp_path, monkeypatch):
    bench = Bench(rig := small_rig({"exposure_s": 0.003}))
    monkeypatch.setattr(doctor_module, "Bench", lambda _: bench)
    assert [check.check for check in doctor(rig, tmp_path) if check.status != "ok"] == ["calibration"]
    leds = bench.dome.controller.leds
    assert ({burn.address for burn in leds.burns}, leds.lit) == (set(range(8)), set())


@pytest.mark.parametrize(
    ("camera", "dead", "check", "status", "detail"),
    [
        ({}, [3, 5], "lights", "failed", "LED 3, 5:"),
        ({"room_light": 0.5}, [2], "lights", "failed", "LED 2:"),
        ({}, range(1, 9), "lights", "failed", "saw no LED"),
        ({"room_light": 0.5}, [], "room light", "warning", "ambient"),
        ({"automatic": True}, [], "settings", "failed", "mode dial"),
        ({"exposure_s": 0.05}, [], "exposure", "warning", "clips"),
        ({"exposure_s": 9}, [], "lights", "failed", "outlast"),
    ],
)
def test_the_doctor_names_what_is_wrong(tmp_path, camera, dead, check, status, detail):
    rig = small_rig(camera, dome={"driver": "simulated", "faults": {"dead_leds": list(dead)}})
    (found,) = (each for each in doctor(rig, tmp_path) if each.check == check)
    assert (found.status, detail in found.detail) == (status, True), found


def test_a_missing_port_and_a_bad_folder_fail_the_command(cli, tmp_path):
    path = new_rig.init_rig(
        tmp_path / "r.yaml", dome="nab", port=str(tmp_path / "no"), camera="gphoto2", lights="8@45"
    )
    status, out, error = cli("doctor", "--rig", path, "-o", path, "--json")
    failed = [check["check"] for check in json.loads(out)["checks"] if check["status"] == "failed"]
    assert (status, failed, error.count("\n")) == (1, ["disk", "connection"], 1)


@pytest.mark.parametrize("start", [1 / 8000, 0.5])
def test_automatic_exposure_is_the_longest_that_clips_no_light(start):
    with Bench(small_rig({"exposure_s": start, "gain_spread": 0.4, "noise": 0})) as bench:
        leds, speeds = bench.rig.leds[:8], bench.camera.setting_choices()["shutter"]
        found = auto_expose(bench, leds)
        assert bench.camera.current_settings()["shutter"] == found.shutter
        assert 0.6 < max(snap(bench, led).peak for led in leds) <= BRIGHTEST
        bench.camera.change_setting("shutter", speeds[speeds.index(found.shutter) + 2])
        assert max(snap(bench, led).peak for led in leds) > BRIGHTEST


def test_an_interrupted_exposure_search_restores_the_shutter():
    def give_up(done, _):
        if done:
            raise RtilabError("enough")

    with Bench(small_rig({"exposure_s": 0.1})) as bench:
        with pytest.raises(RtilabError, match="enough"):
            auto_expose(bench, bench.rig.leds[:8], give_up)
        assert bench.camera.exposure_s() == 0.1


def test_sharpness_follows_focus_and_hardly_exposure_or_noise():
    def figure(**camera):
        with Bench(small_rig({"exposure_s": 0.003, "file": "tiff", "noise": 0} | camera)) as bench:
            return sharpness(close_up(snap(bench, bench.rig.leds[0]), 0.5, 0.5, 64)[1])

    sharp, soft = figure(), figure(blur=1.5)
    assert sharp > 1.5 * soft > 2 * figure(blur=4)
    assert figure(blur=1.5, exposure_s=0.0015, noise=0.003) == pytest.approx(soft, rel=0.1)
