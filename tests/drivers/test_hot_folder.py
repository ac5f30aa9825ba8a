import io
import threading
import time
from itertools import count

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from rtilab import Rig, RtilabError, capture, verify
from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import CameraFile, DeviceError
from rtilab.core.progress import announcing
from rtilab_drivers.camera_files import OrderBroken, frame_first, is_whole


def picture(seed, kind="JPEG", exposure=0.01):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ExposureTime] = exposure
    pixels = np.random.default_rng(seed).integers(60, 200, (48, 64, 3), "u1")
    # The comment stands for a thumbnail, which has an end marker of its own.
    options = {"exif": exif, "comment": b"\xff\xd9"} if kind == "JPEG" else {}
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def rig(folder, dome=(("driver", "simulated"),), max_on_s=20, **settings):
    (folder / "hot földer").mkdir(exist_ok=True)
    camera = {"driver": "hot-folder", "folder": "hot földer", "twin_wait_s": 0.1, **settings}
    lights = {"rings": [{"count": 4, "elevation": 45}]}
    profile = {"dome": dict(dome), "camera": camera, "lights": lights, "max_on_s": max_on_s}
    return Rig.model_validate(profile | {"source": folder / "rig.yaml"})


def shot(bench, fire):
    bench.dome.controller.on_shutter = fire
    bench.camera.prepare()
    with bench.lamp.lit(bench.rig.leds[0]):
        bench.camera.expose()
    return bench.camera.download()


def saver(bench, name, data, after_s=0):
    path = bench.camera.folder / name
    return (
        threading.Timer(after_s, path.write_bytes, [data]).start
        if after_s
        else lambda: path.write_bytes(data)
    )


def test_the_shutter_line_fires_it_and_slow_files_and_twins_are_waited_for(tmp_path):
    bench = Bench(rig(tmp_path, twin_wait_s=20))
    hot = bench.camera.folder
    (hot / "old.jpg").write_bytes(picture(9))
    (hot / "day 1").mkdir()

    def tether(number):
        for junk in (f"._DSC{number}.JPG", f"DSC{number}.xmp", "Thumbs.db"):
            (hot / junk).write_bytes(b"junk")
        with (hot / f"day 1/DSC{number}.JPG").open("wb", buffering=0) as file:
            file.write(picture(number)[:900])
            time.sleep(0.3)
            file.write(picture(number)[900:])
        time.sleep(0.3)
        (hot / f"day 1/DSC{number}.NEF").write_bytes(b"raw %d" % number)

    with bench:
        for number in (1, 2):
            files = shot(bench, threading.Thread(target=tether, args=[number]).start)
            assert files == [(".jpg", picture(number)), (".nef", b"raw %d" % number)]


def test_a_twin_that_came_too_late_is_no_new_shot_and_is_waited_for_next_time(tmp_path):
    with Bench(rig(tmp_path)) as bench:
        shot(bench, saver(bench, "1.jpg", picture(1)))

        def fire():
            saver(bench, "1.nef", b"one")(), saver(bench, "2.jpg", picture(2))()
            saver(bench, "2.nef", b"two", 0.5)()

        assert shot(bench, fire) == [(".jpg", picture(2)), (".nef", b"two")]


def test_a_file_that_comes_after_dark_counts_only_if_its_exposure_fitted(tmp_path):
    with Bench(rig(tmp_path, exposure_s=0.05, shutter_lag_s=0.05)) as bench:
        assert shot(bench, saver(bench, "1.jpg", picture(1), 1))[0].data == picture(1)
        with pytest.raises(DeviceError, match="outlasted"):
            shot(bench, saver(bench, "2.jpg", picture(2, exposure=30), 2))


def test_two_pictures_a_cut_one_or_none_fail_the_shot(tmp_path):
    with Bench(rig(tmp_path, timeout_s=0.3, exposure_s=0.01, shutter_lag_s=0)) as bench:
        with pytest.raises(DeviceError, match="several pictures"):
            shot(bench, lambda: [saver(bench, f"{n}.jpg", picture(n))() for n in (1, 2)])
        bench.camera._due = 0
        with pytest.raises(DeviceError, match="cut short"):
            shot(bench, saver(bench, "3.jpg", picture(3)[:-99]))
        with pytest.raises(DeviceError, match="shutter cable"):
            shot(bench, lambda: None)


def test_by_hand_the_led_keeps_its_limit_and_a_late_file_is_not_used(tmp_path):
    with Bench(rig(tmp_path, trigger="hand", max_on_s=1.5)) as bench:
        with pytest.raises(DeviceError, match="max_on_s"):
            shot(bench, None)
        assert all(burn.end - burn.start <= 1.501 for burn in bench.dome.controller.leds.burns)
        saver(bench, "late.jpg", picture(1), 0.3)()
        with announcing(lambda _: saver(bench, "2.jpg", picture(2))()):
            assert shot(bench, None)[0].data == picture(2)


def test_a_file_fired_by_a_killed_program_is_not_used(tmp_path):
    with Bench(rig(tmp_path, exposure_s=0.01, shutter_lag_s=0)) as bench:
        bench.camera.expose()
    with Bench(rig(tmp_path)) as bench:
        saver(bench, "theirs.jpg", picture(1), 0.3)()
        assert shot(bench, saver(bench, "ours.jpg", picture(2), 0.6))[0].data == picture(2)


def test_refusals(tmp_path):
    with Bench(rig(tmp_path)), pytest.raises(RtilabError, match="another program"):
        Bench(rig(tmp_path)).open()
    with pytest.raises(RtilabError, match="trigger: hand"):
        Bench(rig(tmp_path, {"driver": "simulated", "protocol": "wled"}))
    (bench := Bench(rig(tmp_path))).camera.folder.joinpath(".rtilab-lock").unlink(missing_ok=True)
    bench.camera.folder.rmdir()
    with pytest.raises(RtilabError, match="does not exist"):
        bench.open()


def follow(tmp_path, shots):
    """The dome runs ahead of the program, and the camera's numbers grow a digit."""
    (plan := tmp_path / "plan.yaml").write_text("dome: true\nchecks: false")
    followed, runs = rig(tmp_path, {"driver": "follow"}, timeout_s=1), count()

    def run_dome(message):
        if "start the dome" in message and not next(runs):
            for number in range(shots):
                (tmp_path / f"hot földer/IMG_{8 + number}.jpg").write_bytes(picture(number))

    with announcing(run_dome):
        capture(plan, followed, tmp_path / "hot földer/out")
    return tmp_path / "hot földer/out"


def test_following_a_dome_collects_its_files_in_order(tmp_path):
    assert verify(out := follow(tmp_path, 4)) == 4
    assert [(out / f"frames/000{n + 1}.jpg").read_bytes() for n in range(4)] == list(map(picture, range(4)))


@pytest.mark.parametrize(("shots", "error"), [(3, RtilabError), (5, OrderBroken)])
def test_a_followed_run_of_the_wrong_length_is_no_capture(tmp_path, shots, error):
    with pytest.raises(error, match=r"no picture came|more shots"):
        follow(tmp_path, shots)
    with pytest.raises(RtilabError):
        verify(tmp_path / "hot földer/out")


@given(st.sampled_from([(".jpg", "JPEG"), (".png", "PNG"), (".tif", "TIFF")]), st.floats(0, 0.99))
def test_no_part_of_a_file_passes_for_the_whole(kind, share):
    data = picture(1, kind[1])
    assert is_whole(CameraFile(kind[0], data))
    assert not is_whole(CameraFile(kind[0], data[: int(share * len(data))]))


def test_half_a_raw_file_does_not_pass_for_the_whole():
    # DNGVersion, and the 2 × 2 colour filter pattern.
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tifffile.imwrite(file := io.BytesIO(), np.full((200, 300), 999, "u2"), photometric="cfa", extratags=tags)
    assert is_whole(CameraFile(".dng", file.getvalue()))
    assert not is_whole(CameraFile(".dng", file.getvalue()[:60_000]))


def test_heif_is_kept_beside_a_raw_file_and_refused_alone():
    heif, raw = CameraFile(".hif", b"1"), CameraFile(".rwl", b"2")
    assert frame_first([heif, raw]) == [raw, heif]
    with pytest.raises(RtilabError, match="choose JPEG or RAW"):
        frame_first([heif])


@pytest.mark.parametrize("suffix", [".fff", ".rwl"])
def test_hasselblad_and_leica_files_count_as_pictures(tmp_path, suffix):
    with Bench(rig(tmp_path, files_per_shot=1)) as bench:
        assert shot(bench, saver(bench, f"A{suffix.upper()}", b"raw" * 9999)) == [(suffix, b"raw" * 9999)]
