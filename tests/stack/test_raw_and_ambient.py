import io

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from rtilab import Capture, Plan, RtilabError, capture, open_stack, segment_stack, verify
from rtilab.acquire import runner
from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import CameraFile
from rtilab.stack.ambient import without_ambient
from rtilab.stack.encoding import LINEAR, SRGB
from rtilab.stack.images import inspect_image, read_image
from rtilab.stack.light_list import format_lp
from tests.builders import dng, ring, small_rig


def flat(colour):
    return np.broadcast_to(colour, (48, 64, 3))


@pytest.mark.parametrize("gain", [0.01, 0.3, 1.0, 1.15])
def test_raw_values_are_linear_whatever_the_frame_holds(tmp_path, gain):
    colour = gain * np.array([0.8, 0.5, 0.2])
    (tmp_path / "a.DNG").write_bytes(dng(flat(colour), (274, "H", 1, 6)))
    image, info = read_image(tmp_path / "a.DNG"), inspect_image(tmp_path / "a.DNG")
    assert image.shape == (info.height, info.width, 3) == (48, 64, 3)
    np.testing.assert_allclose(info.encoding.to_linear(image)[24, 32], colour, rtol=0.01, atol=1e-4)


def test_raw_is_cropped_as_the_cameras_jpeg_is(tmp_path):
    scene = np.zeros((48, 64, 3))
    scene[20:, 30:] = 0.5
    (tmp_path / "a.dng").write_bytes(dng(scene, (50719, "I", 2, (4, 2)), (50720, "I", 2, (56, 44))))
    grey = read_image(tmp_path / "a.dng", grey=True)
    assert grey.shape == (44, 56) and inspect_image(tmp_path / "a.dng").width == 56
    assert (grey[30, 24], grey[16, 40]) == (0, 0) and min(grey[30, 27], grey[19, 40]) > 32000


@pytest.mark.parametrize("kept", [0, 5, 200, 3000])
def test_a_truncated_raw_is_one_plain_error(tmp_path, kept):
    (tmp_path / "a.dng").write_bytes(dng(flat(0.5))[:kept])
    with pytest.raises(RtilabError, match=r"a\.dng is (damaged|empty)"):
        read_image(tmp_path / "a.dng")


@pytest.mark.parametrize(
    ("listed", "used"), [("{}.dng", ".dng"), ("C:/x/{}.DNG", ".dng"), ("{}", ".tif"), ("x{}", ".tif")]
)
def test_a_list_chooses_between_raw_files_and_their_twins(tmp_path, listed, used):
    for number in range(4):
        (tmp_path / f"{number + 1}.dng").write_bytes(dng(flat(0.1 * number)))
        tifffile.imwrite(tmp_path / f"{number + 1}.tif", np.zeros((48, 64), "u1"))
    (tmp_path / "l.lp").write_text(format_lp([listed.format(n + 1) for n in range(4)], ring(4)))
    stack = open_stack(tmp_path)
    assert {path.suffix for path in stack.frames} == {used}
    assert ("RAW" in stack.provenance()["encoding"]) == (used == ".dng")


def capture_with_raw(folder, files, plan=None, **camera):
    """`files(tiff, raw, shot number)` gives what the camera sends."""
    with Bench(small_rig({"file": "tiff", **camera})) as bench:
        develop = bench.camera.develop

        def with_raw(light):
            (tiff,) = develop(light)
            raw = CameraFile(".dng", dng(tifffile.imread(io.BytesIO(tiff.data)) / 65535))
            return files(tiff, raw, bench.camera.mishaps.shots)

        bench.camera.develop = with_raw
        with Capture(plan or Plan(dome=True, segment=False), bench, folder) as running:
            return running.run()


def test_twins_are_analysed_live_and_offline_alike(tmp_path):
    plan = Plan(dome=True, ambient=True)
    result = capture_with_raw(tmp_path, lambda tiff, raw, _: [tiff, raw], plan, room_light=0.2)
    np.testing.assert_array_equal(result.segmentation.labels, segment_stack(tmp_path).labels)
    summary = (tmp_path / "results/summary.json").read_text()
    assert "developed from RAW" in summary and "ambient frame was subtracted" in summary
    assert verify(tmp_path) == len(list(tmp_path.glob("frames/*.tif"))) == 8


def test_a_raw_only_capture_verifies(tmp_path):
    capture_with_raw(tmp_path, lambda tiff, raw, _: [raw])
    assert verify(tmp_path) == len(open_stack(tmp_path / "frames")) == 8


@pytest.mark.parametrize("kept", [None, 100, -500])
def test_a_missing_or_short_twin_is_shot_again(tmp_path, monkeypatch, kept):
    def files(tiff, raw, shot):
        return [tiff, raw] if shot != 4 else [tiff, raw._replace(data=raw.data[:kept])] if kept else [tiff]

    monkeypatch.setattr(runner, "RETRY_WAIT_S", 0)
    capture_with_raw(tmp_path, files)
    assert len(list(tmp_path.glob("extras/*-rejected.tif"))) == 1
    assert {path.suffix for path in open_stack(tmp_path).frames} == {".dng"}


def test_twins_that_rawpy_does_not_know_are_kept_but_not_used(tmp_path):
    capture_with_raw(tmp_path, lambda tiff, raw, _: [tiff, CameraFile(".cr3", bytes(range(256)) * 400)])
    stack = open_stack(tmp_path)
    assert stack.frames[0].suffix == ".tif" and "were not used" in stack.notes[0]


@pytest.mark.parametrize("file", ["jpeg", "tiff"])
def test_an_ambient_frame_takes_the_room_out(tmp_path, file):
    def light(name, ambient, room_light):
        rig = small_rig({"file": file, "room_light": room_light, "exposure_s": 0.005})
        capture(Plan(lights=[1, 4], ambient=ambient, segment=False), rig, tmp_path / name)
        stack = open_stack(tmp_path / name)
        return stack.info.encoding.to_linear(stack.read(1, grey=True))

    dark, lit, mended = light("dark", False, 0), light("lit", False, 0.5), light("mended", True, 0.5)
    assert abs(mended - dark).mean() < 0.1 * abs(lit - dark).mean()


@given(st.sampled_from(["u1", "u2"]), st.sampled_from([SRGB, LINEAR]), st.integers(0, 99))
def test_black_ambient_changes_nothing_and_clipping_survives(dtype, encoding, seed):
    white = np.iinfo(dtype).max
    frame = np.random.default_rng(seed).integers(0, white, (5, 7, 3)).astype(dtype)
    frame[0, 0] = white
    np.testing.assert_array_equal(without_ambient(frame, 0 * frame, encoding), frame)
    np.testing.assert_array_equal(without_ambient(frame, frame, encoding), (frame == white) * white)
