import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from rtilab.shape import poisson
from rtilab.shape.integrate import integrate
from tests.shape.surfaces import hills


def test_hills_keep_their_slope_and_sign():
    heights, normals = hills(151, 203)
    assert integrate(normals) == pytest.approx(heights, abs=0.02)


def test_a_hemisphere_is_right_up_to_its_rim():
    y, x = np.mgrid[100:-101:-1, -100:101]
    z = np.sqrt((90.5**2 - x * x - y * y).clip(0))
    found = integrate(np.dstack([x, y, z]) / 90.5, z > 0)
    assert np.array_equal(np.isfinite(found), z > 0)
    assert np.std((found - z)[z > 0]) < 0.1


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=24)), st.sampled_from([0, np.nan]))
def test_each_piece_of_a_plane_is_level_whatever_lies_outside(inside, outside):
    y, x = np.indices(inside.shape)
    found = integrate(np.where(inside[..., None], np.array([-2, 1, 2]) / 3, outside))
    assert np.array_equal(np.isfinite(found), inside)
    pieces, count = ndimage.label(inside)
    for piece in range(1, count + 1):
        plane = (x + y / 2)[pieces == piece]
        assert found[pieces == piece] == pytest.approx(plane - plane.mean(), abs=0.02)


def test_distrusted_normals_do_not_bend_the_rest():
    heights, normals = hills(80, 100)
    normals[30:50, 30:50], trust = [0.6, 0, 0.8], np.ones(heights.shape)
    trust[30:50, 30:50] = 0.001
    assert np.std((integrate(normals, trust=trust) - heights)[trust == 1]) < 0.02


def test_threads_do_not_change_the_heights(monkeypatch):
    monkeypatch.setattr(poisson, "_BAND_CELLS", 2000)
    heights, normals = hills(90, 70)
    found = []
    for threads in "13":
        monkeypatch.setenv("RTILAB_THREADS", threads)
        found.append(integrate(normals))
    assert np.array_equal(*found)
    assert found[0] == pytest.approx(heights, abs=0.05)
