import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from rtilab import RtilabError, open_stack
from rtilab.stack.frame_store import FrameStore
from rtilab.stack.images import inspect_image, read_image
from rtilab.stack.pixels import shrink
from tests.builders import ring, write_stack

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize(
    ("suffix", "dtype", "encoding"),
    [
        (".png", "u1", "srgb"),
        (".png", "u2", "linear"),
        (".tif", "u1", "srgb"),
        (".tif", "u2", "linear"),
        (".tif", "f4", "linear"),
    ],
)
def test_lossless_files_come_back_whole(tmp_path, suffix, dtype, encoding, channels):
    image = (RNG.random((9, 7, *channels)) * (60000 if dtype == "u2" else 250)).astype(dtype)
    path = tmp_path / f"a{suffix}"
    (imagecodecs if suffix == ".png" else tifffile).imwrite(path, image)
    info = inspect_image(path)
    assert (info.width, info.height, info.is_colour, info.encoding.name) == (7, 9, bool(channels), encoding)
    np.testing.assert_array_equal(read_image(path), image[..., :3] if channels else image)


@pytest.mark.parametrize(("profile", "middle"), [("srgb", 0.216), ("adobergb", 0.220)])
def test_a_colour_profile_decides_the_encoding(tmp_path, profile, middle):
    tifffile.imwrite(
        tmp_path / "a.tif", np.zeros((4, 4, 3), "u2"), iccprofile=imagecodecs.cms_profile(profile)
    )
    encoding = inspect_image(tmp_path / "a.tif").encoding
    assert encoding.to_linear(np.array([128 * 257], "u2"))[0] == pytest.approx(middle, abs=0.001)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("kept", [0, 0.002, 0.02, 0.9])
def test_truncation_is_found_from_the_header(tmp_path, suffix, kept):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(RNG.integers(0, 255, (64, 64, 3), "u1")).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(RtilabError, match=r"truncated|empty"):
        inspect_image(path)


def test_every_bad_frame_is_named_at_once(tmp_path):
    write_stack(tmp_path, [np.zeros((4, 6), "u1")] * 3 + [np.zeros((5, 6), "u1")], ring(4))
    (tmp_path / "001.tif").write_text("hello")
    with pytest.raises(RtilabError, match=r"001.tif is not .*003.tif is 6 × 5"):
        open_stack(tmp_path)


def test_spilled_frames_read_like_held_ones_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    frames = RNG.integers(0, 65535, (5, 10, 8, 3), "u2")
    store = FrameStore(frames.shape[1:], frames.dtype, budget=2 * frames[0].nbytes)
    for index in (3, 0, 4, 1, 2):
        store.put(index, frames[index])
    np.testing.assert_array_equal(store.block(slice(2, 9, 2), slice(1, 5)), frames[:, 2:9:2, 1:5])
    assert not list(tmp_path.glob("*/*"))


def test_shrinking_agrees_with_pillow():
    image = RNG.random((23, 31), "f4")
    np.testing.assert_allclose(shrink(image, 4), Image.fromarray(image).reduce(4), rtol=1e-5)
