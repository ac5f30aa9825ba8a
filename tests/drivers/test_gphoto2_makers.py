"""Canon and Sony behaviour, and faults, against a stand-in for the library."""

import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtilab import RtilabError
from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import DeviceError
from rtilab.acquire.shutter import label_number
from rtilab_drivers.camera_files import OrderBroken
from rtilab_drivers.gphoto2_settings import label_for
from tests.builders import small_rig
from tests.drivers.fake_camera.gphoto2 import bodies, content, shoot


def body(model, folder, suffixes, **config):
    state = {"shots": 0, "files": {}, "events": [], "faults": {}}
    return {"model": model, "folder": folder, "suffixes": suffixes, "config": config, **state}


def canon(serial="0042"):
    return body(
        "Canon EOS R6",
        "/store_00020001/DCIM/100CANON",
        [".cr3", ".jpg"],
        serialnumber=[serial],
        shutterspeed=["1/60", "bulb", "0.5", "1/60", "1/100"],
        aperture=["8", "5.6", "8"],
        iso=["Auto", "Auto", "100"],
        imageformat=["RAW + Large Fine JPEG", "RAW", "RAW + Large Fine JPEG"],
        autoexposuremode=["AV", "AV"],
        focusmode=["One Shot", "One Shot"],
        drivemode=["Single: Silent shooting", "Single: Silent shooting"],
        alomode=["Standard (disabled in manual exposure)", "Off"],
        capturetarget=["Internal RAM", "Internal RAM", "Memory card"],
    )


def sony(suffixes=(".jpg",)):
    config = {"f-number": ["f/4", "f/2.8", "f/4", "f/8"], "expprogram": ["M", "M"], "dro": ["Off", "Off"]}
    return body("Sony Alpha-A7 III", "/", suffixes, serialnumber=["7"], **config)


@pytest.fixture
def connect(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("fake_camera")))
    monkeypatch.setenv("FAKE_CAMERAS", str(tmp_path / "cameras.json"))
    (tmp_path / "cameras.json").write_text("{}")
    with ExitStack() as closing:

        def build(*connected, dome="simulated", max_on_s=0.3, **settings):
            with bodies() as state:
                state |= {f"usb:{place}": one for place, one in enumerate(connected)}
            rig = small_rig(dome={"driver": dome}, max_on_s=max_on_s)
            entry = type(rig.camera)(driver="gphoto2", **settings)
            return closing.enter_context(Bench(rig.model_copy(update={"camera": entry}))).camera

        yield build


def shot(camera):
    camera.prepare()
    camera.expose()
    return [(file.suffix, file.data) for file in camera.download()]


def fail(call, *faults):
    with bodies() as state:
        state["usb:0"]["faults"][call] = list(faults)


def remembered(key):
    with bodies() as state:
        return state["usb:0"][key]


def test_canon_raw_and_jpeg_come_together_and_stay_on_the_card(connect):
    camera = connect(canon())
    with bodies() as state:
        shoot(state["usb:0"])
    time.sleep(0.2)
    for count in (2, 3):
        assert shot(camera) == [(".jpg", content(count)), (".cr3", content(count))]
    assert (len(remembered("files")), remembered("language")) == (6, "C")


@pytest.mark.parametrize("suffixes", [[".jpg", ".arw"], [".arw"]])
def test_files_per_shot_are_learnt_and_ram_is_freed(connect, suffixes):
    camera = connect(sony(suffixes))
    for count in (1, 2):
        assert shot(camera) == [(suffix, content(count)) for suffix in suffixes]
    assert not remembered("files")


def test_nikon_ram_under_a_stores_name_is_freed_and_a_refusal_ignored(connect):
    camera = connect(sony() | {"folder": "/store_00010001", "faults": {"delete": [-6]}}, files_per_shot=1)
    shot(camera), shot(camera)
    assert list(remembered("files").values()) == [1]


def test_settings_by_one_name_for_every_maker(connect):
    camera = connect(canon(), set={"Shutter": "0,01", "aperture": "f/5.6", "target": "card"}, allow=["focus"])
    assert camera.exposure_s() == 0.01
    assert camera.current_settings().items() >= {"aperture": "5.6", "target": "Memory card"}.items()
    assert camera.setting_choices()["iso"] == ["Auto", "100"]
    assert camera.automatic_settings() == [
        "The camera's autoexposuremode reads AV: turn the mode dial to M, "
        "or give it 'allow: [mode]' in the rig.",
        "The camera's iso reads Auto: choose a fixed ISO, or give it 'allow: [iso]' in the rig.",
    ]
    assert camera.live_view() == b"preview"
    with pytest.raises(RtilabError, match="valid: 100, Auto"):
        camera.change_setting("iso", "640")


def test_sony_is_asked_again_until_it_lands_on_the_value(connect):
    camera = connect(sony() | {"faults": {"set": [-1, "miss"]}}, set={"aperture": 8}, timeout_s=2)
    assert (camera.current_settings(), camera.automatic_settings()) == ({"aperture": "f/8"}, [])
    fail("set", *["miss"] * 99)
    with pytest.raises(RtilabError, match=r"kept aperture at f/2\.8"):
        camera.change_setting("aperture", "4")


def test_an_empty_serial_number_that_crashes_the_library_is_done_without(connect):
    assert "Canon" in connect(canon(serial="")).describe()


@pytest.mark.parametrize("faults", [[-110, -110], ["busy but fired"]])
def test_a_busy_camera_takes_exactly_one_shot(connect, faults):
    camera = connect(canon() | {"faults": {"capture": faults}})
    assert shot(camera)[0][1] == content(1)
    assert remembered("shots") == 1


@pytest.mark.parametrize(
    ("call", "faults", "message"),
    [
        ("capture", ["crash"], "crashed"),
        ("capture", [-110] * 4, "manual focus"),
        ("capture", ["burst"], "single-shot drive"),
        ("file", ["cut"], "cut short"),
        ("file", [-7], "check the cable"),
    ],
)
def test_after_a_fault_the_next_shot_is_its_own(connect, call, faults, message):
    camera = connect(canon())
    fail(call, *faults)
    with pytest.raises(DeviceError, match=message):
        shot(camera)
    assert {data for _, data in shot(camera)} == {content(remembered("shots"))}


def test_a_hung_call_holds_no_led_on(connect):
    camera = connect(canon(), timeout_s=3)
    bench, process = camera.bench, camera._body.link.process
    fail("capture", "hang")
    with pytest.raises(DeviceError, match="did not answer"), bench.lamp.lit(bench.rig.leds[0]):
        camera.expose()
    (burn,) = bench.dome.controller.leds.burns
    assert burn.end - burn.start <= 0.301
    assert process.poll() is not None
    assert shot(camera)[0][1] == content(1)


def test_with_a_known_lag_the_led_does_not_wait_for_a_slow_file(connect):
    camera = connect(canon() | {"faults": {"capture": ["slow"]}}, shutter_lag_s=0.01)
    camera.prepare()
    camera.expose()
    assert not camera._firing.done()
    assert camera.download()[0].data == content(1)


def test_a_call_that_goes_on_to_download_does_not_cost_the_shot(connect):
    camera = connect(canon() | {"faults": {"capture": ["download"]}}, max_on_s=2.5)
    camera.prepare()
    camera.expose()
    assert not camera._firing.done()
    assert camera.download()[0].data == content(1)


def test_a_nikons_exposure_delay_is_never_set_and_the_shot_is_awaited(connect):
    one = sony() | {"model": "Nikon D850", "faults": {"capture": ["download"]}}
    one["config"]["exposuredelaymode"] = ["Off", "On", "Off"]
    with pytest.raises(RtilabError, match="cannot switch exposuredelaymode off"):
        connect(one, set={"ExposureDelayMode": True})
    # The shutter may open after this limit, so the driver must not report the light as no longer needed.
    camera = connect(one, max_on_s=2.5, files_per_shot=1)
    camera.prepare()
    with pytest.raises(DeviceError, match="limit"), camera.bench.lamp.lit(camera.bench.rig.leds[0]):
        camera.expose()


def test_a_sony_is_waited_for_in_the_dark_and_saves_to_both(connect):
    one = sony()
    one["config"]["capturetarget"] = ["card", "sdram", "card+sdram", "card"]
    camera = connect(one, set={"target": "card"}, files_per_shot=1)
    camera.prepare()
    assert time.monotonic() >= camera._body.connected_at + 3
    assert shot(camera) == [(".jpg", content(1))]


def test_a_report_holds_the_tree_and_the_failed_call_but_no_serial_number(connect, tmp_path, cli):
    one = canon("5550123")
    one["config"]["aperture"][0] = "(null)"
    connect(one).bench.close()
    fail("capture", -7)
    (rig := tmp_path / "rig.yaml").write_text(
        "dome: {driver: simulated}\ncamera: {driver: gphoto2}\nlights: {rings: [{count: 3, elevation: 45}]}"
    )
    status, out, _ = cli("camera-report", "--rig", rig, "-o", tmp_path / "report")
    tree, trace = ((tmp_path / "report" / name).read_text() for name in ("settings.txt", "trace.txt"))
    assert status == 0 and "check the cable" in out
    assert "/iso\nReadonly: 0\nCurrent: Auto\nChoice: 0 Auto\n" in tree and "Current: (null)" in tree
    assert "('capture',) failed with -7" in trace and "serial sent" in trace
    assert "5550123" not in tree + trace


def test_it_reconnects_to_the_same_body_with_the_same_settings(connect):
    camera = connect(canon())
    camera.change_setting("iso", "100")
    with bodies() as state:
        state.clear()
        state["usb:5"] = canon(serial="99")
    for message in ("check the cable", "not among those connected"):
        with pytest.raises(DeviceError, match=message):
            shot(camera)
    with bodies() as state:
        state["usb:6"] = canon() | {"shots": 50}
    assert shot(camera)[0][1] == content(51)
    assert camera.current_settings()["iso"] == "100"


def test_finding_the_camera(connect):
    with pytest.raises(DeviceError, match="no camera was found"):
        connect()
    with pytest.raises(DeviceError, match="gio mount"):
        connect(sony() | {"faults": {"init": [-53] * 5}})
    assert "Sony" in connect(sony() | {"faults": {"init": [-53] * 2}}).describe()
    with pytest.raises(RtilabError, match="several cameras"):
        connect(canon(), sony())
    assert "Sony" in connect(model="sony").describe()
    assert "Canon" in connect(serial=42).describe()


def test_following_a_dome_keeps_the_order_and_notices_a_surplus_shot(connect):
    camera = connect(canon(), dome="follow")
    camera.begin_run()
    with bodies() as state:
        for _ in range(3):
            shoot(state["usb:0"])
    for count in (1, 2):
        assert shot(camera) == [(".jpg", content(count)), (".cr3", content(count))]
    with pytest.raises(OrderBroken, match="more shots"):
        camera.end_run()


def test_labels_are_compared_as_numbers():
    assert label_for("1/60", ["0.0200s", "0.0166s", "0.0125s"]) == "0.0166s"
    assert label_for("0.4", ["10/30", "1/2.5", "Bulb"]) == "1/2.5"
    assert label_for("1/3", ["0.4", "0.3", "1/4"]) == "0.3"
    assert [label_number(label) for label in ("2m", "65535/65535", "429496.7295s")] == [120, None, None]
    assert label_for("1/90", ["1/80", "1/100"]) is None


@given(st.text("0123456789./,fs e-", max_size=30))
def test_any_label_is_a_number_or_none(label):
    assert (value := label_number(label)) is None or value >= 0
