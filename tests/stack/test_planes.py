import time

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtilab import Plan, capture, open_stack, verify
from rtilab.stack import reading
from rtilab.stack.encoding import SRGB
from rtilab.stack.frame_store import FrameStore
from rtilab.stack.light_list import format_lp
from rtilab.stack.pixels import pooled, shrink, to_grey
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from tests.builders import ring, small_rig

SIDES = st.integers(1, 23)


@pytest.fixture(scope="module")
def jpegs(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("jpegs"), [f"{number:02d}.jpg" for number in range(12)]
    for number, name in enumerate(names):
        imagecodecs.imwrite(folder / name, np.random.default_rng(number).integers(0, 256, (40, 70, 3), "u1"))
    (folder / "lights.lp").write_text(format_lp(names, ring(12)))
    return open_stack(folder)


@pytest.mark.parametrize(
    "region", [Region(0, 0, 70, 40), Region(0, 5, 70, 20), Region(9, 5, 30, 20)], ids=str
)
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(("memory_mib", "loading_s"), [(700, 0), (0, 0), (700, 0.05)])
def test_no_frame_is_overwritten_by_a_later_one(jpegs, monkeypatch, region, colour, memory_mib, loading_s):
    monkeypatch.setenv("RTILAB_MEMORY_MIB", str(memory_mib))
    monkeypatch.setattr(reading, "MOST_WAITING_BYTES", 20_000)
    planes = Planes.read(jpegs, region, Layers(mean_colour=colour), prepare=lambda: time.sleep(loading_s))
    frames = [jpegs.read(index, grey=not colour)[region.slices] for index in range(len(jpegs))]
    np.testing.assert_array_equal(planes.block(), [to_grey(f) for f in frames] if colour else frames)
    if colour:
        mean = SRGB.to_linear(np.mean(frames, axis=0) / 255)
        np.testing.assert_allclose(planes.colour(), mean, atol=1e-4)


@given(st.slices(9), st.slices(5000))
def test_frames_on_disk_slice_like_those_in_memory(rows, columns):
    frames = np.random.default_rng(0).integers(0, 65536, (3, 9, 5000), "u2")
    store, rows = (
        FrameStore(frames.shape[1:], frames.dtype, 0),
        slice(rows.start, rows.stop, abs(rows.step or 1)),
    )
    for index in (2, 0, 1):
        assert not store.put(index, frames[index])
    np.testing.assert_array_equal(store.block(rows, columns), frames[:, rows, columns])


@given(SIDES, SIDES, st.integers(1, 9), st.sampled_from([(), (3,)]), st.booleans())
def test_boxes_are_averaged_up_to_the_edges(height, width, factor, channels, has_table):
    image = np.random.default_rng(0).integers(0, 256, (height, width, *channels), "u1")
    table = SRGB.table(image.dtype) if has_table else None
    light = table[image] if has_table else image
    means = [
        [light[y : y + factor, x : x + factor].mean(axis=(0, 1)) for x in range(0, width, factor)]
        for y in range(0, height, factor)
    ]
    np.testing.assert_allclose(shrink(image, factor, table), means, rtol=1e-5)


@given(SIDES, SIDES, st.integers(1, 9))
def test_pooling_is_numpys_reduceat(height, width, factor):
    images = expected = np.random.default_rng(0).integers(0, 256, (2, height, width), "u1")
    for axis in (1, 2):
        expected = np.maximum.reduceat(expected, np.arange(0, images.shape[axis], factor), axis)
    np.testing.assert_array_equal(pooled(images, factor, np.maximum), expected)


def test_an_ultraviolet_frame_is_kept_but_not_analysed(tmp_path):
    result = capture(Plan(lights=range(1, 10)), small_rig(), tmp_path)
    assert (verify(tmp_path), len(open_stack(tmp_path)), len(result.segmentation.stack)) == (9, 8, 8)
    assert list(open_stack(tmp_path).bands) == ["uv"]
