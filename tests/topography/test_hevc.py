import shutil
import subprocess

import numpy as np
import pytest
from scipy import ndimage

from rtilab.topography.hevc import MODES, NO_MODE, best_modes, grey_levels, mode_histogram
from tests.topography import hevc_writer
from tests.topography.hevc_writer import lossless_stream, residual


@pytest.fixture
def decode(tmp_path):
    if not shutil.which("libde265-dec265"):
        pytest.skip("libde265-dec265 is not installed (Debian: libde265-examples)")

    def run(stream, shape, bits):
        (tmp_path / "in.265").write_bytes(stream)
        command = ["libde265-dec265", "-q", "-o", tmp_path / "out.yuv", tmp_path / "in.265"]
        subprocess.run(command, check=True, capture_output=True)
        values = np.fromfile(tmp_path / "out.yuv", "u1" if bits == 8 else "<u2")
        return values[: shape[0] * shape[1]].reshape(shape)

    return run


def rough(bits, shape=(56, 88)):
    """Sides that overhang the tree blocks, and saturated patches that make the edge filters clip."""
    heights = ndimage.gaussian_filter(np.random.default_rng(bits).normal(size=shape), 1.5)
    if bits == 16:
        return grey_levels(heights.astype("f4"), 15) + 20_000
    return grey_levels(heights.clip(-0.2, 0.2).astype("f4"), bits)


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("choice", ["best", "random"])
def test_libde265_decodes_our_predictions_bit_for_bit(decode, bits, choice):
    picture = rough(bits)
    modes = best_modes(picture, bits)
    if choice == "random":
        modes = np.random.default_rng(0).permutation(modes.size).reshape(modes.shape) % MODES
    assert np.array_equal(decode(lossless_stream(picture, modes, bits), picture.shape, bits), picture)


def test_the_decoder_notices_one_wrong_prediction(decode, monkeypatch):
    right, picture = hevc_writer.prediction, rough(8)
    monkeypatch.setattr(hevc_writer, "prediction", lambda *given: right(*given) + (given[1:3] == (5, 5)))
    assert (decode(lossless_stream(picture, best_modes(picture), 8), picture.shape, 8) != picture).any()


@pytest.mark.parametrize("bits", [8, 10, 16])
def test_the_chosen_mode_is_the_first_of_least_error(bits):
    picture = grey_levels(np.random.default_rng(0).random((24, 40), "f4").round(1) ** 3, bits)
    for (row, column), mode in np.ndenumerate(best_modes(picture, bits)):
        assert mode == np.argmin([abs(residual(picture, row, column, m, bits)).sum() for m in range(MODES)])


def test_stored_vectors(data, decode):
    folder = data / "surfaces/hevc_vectors"
    stored = np.load(folder / "modes.npz")
    picture = decode((folder / "x265.265").read_bytes(), (256, 256), 8)
    assert np.array_equal(best_modes(picture), stored["sad_modes"])
    # x265 also weighs the cost in bits, so it only agrees roughly.
    theirs = np.bincount(stored["x265_modes"].ravel(), minlength=MODES)
    assert np.corrcoef(mode_histogram(picture), theirs)[0, 1] > 0.9


def test_modes_follow_the_lay():
    y, x = np.indices((32, 32))
    levels = np.random.default_rng(0).integers(0, 256, 64)
    for picture, mode in [(0 * x + 7, 0), (levels[x], 26), (levels[y], 10), (levels[x - y], 18)]:
        assert (best_modes(picture)[1:, 1:] == mode).all()


def test_blocks_that_touch_a_hole_are_left_out():
    picture = rough(8, (160, 160))
    whole = best_modes(picture)
    picture[19, 19] = -1
    holed = best_modes(picture)
    assert np.argwhere(holed == NO_MODE).tolist() == [[4, 4], [4, 5], [5, 4], [5, 5]]
    assert np.array_equal(holed[holed != NO_MODE], whole[holed != NO_MODE])
    assert mode_histogram(picture).sum() == pytest.approx(1)


def test_grey_levels_span_the_range_and_mark_holes():
    heights = np.array([[-2, 0, 6, np.nan]], "f4")
    assert grey_levels(heights).tolist() == [[0, 64, 255, -1]]
    assert grey_levels(heights, 16).tolist() == [[0, 16384, 65535, -1]]
    assert grey_levels(heights * 0).tolist() == [[0, 0, 0, -1]]
