"""A camera with primaries of its own, under a tinted lamp."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.color import deltaE_ciede2000, rgb2lab

from rtilab import Stack, calibrate, compute_normals, open_stack
from rtilab.core.errors import RtilabError
from rtilab.stack.colour_chart import find_chart
from rtilab.stack.encoding import linear_to_srgb, srgb_to_linear
from tests.builders import ring, write_stack

# The chart's usual 8-bit sRGB values, which are not those that the correction is fitted to.
PATCHES = (
    "735244 c29682 627a9d 576c43 8580b1 67bdaa d67e2c 505ba6 c15a63 5e3c6c 9dbc40 e0a32e "
    "383d96 469449 af363c e7c71f bb5695 0885a1 f3f3f2 c8c8c8 a0a0a0 7a7a79 555555 343434"
)
CHART = srgb_to_linear(np.frombuffer(bytes.fromhex(PATCHES), "u1").reshape(4, 6, 3) / 255)
CAMERA = np.array([[0.7, 0.17, 0.03], [0.25, 0.7, 0.22], [0.05, 0.13, 0.75]]) * [0.55, 0.8, 0.9]
LIGHTS = ring(6)


def scene(degrees):
    truth, rng = np.full((240, 280, 3), 0.2), np.random.default_rng(0)
    truth[70:170, 60:208] = 0.02
    for row, column in np.ndindex(4, 6):
        truth[74 + 24 * row :, 64 + 24 * column :][:20, :20] = CHART[row, column]
    truth[10:40, 120:150] = [0.55, 0.4, 0.12]
    truth = ndimage.rotate(truth, degrees, reshape=False, order=1, mode="nearest")
    frames = [truth @ CAMERA * z + rng.normal(0, 0.002, truth.shape) for z in LIGHTS[:, 2]]
    return truth, np.uint16(np.clip(frames, 0, 1) * 65535)


def colour_error(stack, truth, **options):
    albedo = compute_normals(stack, colour=True, **options).albedo
    is_paint = abs(truth - 0.2).max(2) > 0.001
    found, true = (rgb2lab(linear_to_srgb(each[is_paint].clip(0, 1))) for each in (albedo, truth))
    return deltaE_ciede2000(found, true).mean()


@pytest.mark.parametrize("degrees", [0, 113, 200])
def test_a_chart_turned_any_way_restores_the_colours(degrees):
    truth, frames = scene(degrees)
    stack = Stack.from_arrays(frames, LIGHTS)
    assert colour_error(stack, truth, chart=True) < 3 < 8 < colour_error(stack, truth)


def test_a_picked_patch_becomes_neutral_and_a_missing_chart_is_refused():
    stack = Stack.from_arrays(scene(0)[1][:, :60], LIGHTS)
    grey = compute_normals(stack, colour=True, white="5,5,20,20").albedo[:, 200:].mean((0, 1))
    assert grey / grey[1] == pytest.approx(1, abs=0.01)
    with pytest.raises(RtilabError, match="no 24-patch ColorChecker"):
        open_stack(stack, chart=True)


def test_what_is_measured_on_a_folder_is_kept_and_serves_the_domes_others(tmp_path):
    gains, tint = np.array([1.2, 1, 0.8, 1, 0.9, 1.1]), np.array([0.4, 0.5, 0.6])
    frames = np.uint16(np.ones((6, 40, 60, 3)) * tint * gains[:, None, None, None] * 65535)
    card, other = (write_stack(tmp_path / name, frames, LIGHTS) for name in ("card", "other"))
    calibrate(card, card=True, sphere=False)
    calibrate(card, sphere=False, length="0,0,30,40,5")
    (other / "lights.lp").unlink()
    for stack in (open_stack(card), open_stack(other, calibration=card)):
        result = compute_normals(stack, colour=True)
        assert result.normals[..., 2].min() > 0.9999 and stack.scale_mm == 0.1
        assert result.albedo[0, 0] / result.albedo[0, 0, 1] == pytest.approx(1, abs=0.01)
    with pytest.raises(RtilabError, match="another dome"):
        open_stack(Stack.from_arrays(frames, ring(6, 20)), calibration=card)


def test_a_tiled_floor_is_no_chart():
    tiles = np.random.default_rng(0).uniform(0.1, 0.9, (5, 5, 3))
    floor = np.kron(tiles, np.pad(np.ones((16, 16)), 3)[..., None]).astype("f4")
    assert find_chart(floor) is None and find_chart(floor[:4, :4]) is None
