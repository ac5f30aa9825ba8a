import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rtilab import RtilabError
from rtilab.shape.solver import solve
from rtilab.stack.lights import direction
from tests.builders import dome, ring
from tests.shape.surfaces import degrees_between, tilted


def beckmann(normals, lights, roughness):
    """A lobe of another family than the solver's."""
    halves = lights + np.array([0, 0, 1])
    cosine = halves / np.linalg.norm(halves, axis=1, keepdims=True) @ normals.T
    return np.exp((1 - cosine**-2) / roughness**2) / cosine**4 * (lights @ normals.T > 0)


def scattered(count):
    rng = np.random.default_rng(0)
    return direction(rng.uniform(0, 360, count), rng.uniform(15, 85, count))


@pytest.mark.parametrize(
    "lights", [ring(3), ring(4), ring(9, 30), ring(24), dome(), scattered(1000)], ids=len
)
def test_matte_surfaces_are_solved_under_any_lights(lights):
    normals = tilted(300, 28)
    surface = solve(0.5 * (lights @ normals.T).clip(0), lights)
    assert degrees_between(surface.normals, normals).mean() < 0.3
    assert surface.albedo == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("lights", [ring(24), dome()], ids=len)
def test_gloss_biases_neither_normal_nor_albedo(lights):
    normals = tilted(500, 30)
    surface = solve(0.2 * (lights @ normals.T).clip(0) + 0.6 * beckmann(normals, lights, 0.12), lights)
    assert degrees_between(surface.normals, normals).mean() < 1.5
    assert np.median(surface.albedo) == pytest.approx(0.2, rel=0.05)


def test_metal_is_solved_from_its_highlights():
    normals = tilted(500, 20)
    surface = solve(0.8 * beckmann(normals, dome(), 0.3), dome())
    assert degrees_between(surface.normals, normals).mean() < 1.5
    assert np.median(surface.albedo) < 0.1 * np.median(surface.gloss)


def test_cast_shadows_are_ignored():
    normals, lights = tilted(500, 30), dome()
    is_hidden = (lights[:, 0] > 0.4) & (lights[:, 2] < 0.5)
    signals = 0.5 * (lights @ normals.T).clip(0) * ~is_hidden[:, None]
    assert degrees_between(solve(signals, lights).normals, normals).mean() < 0.5


def test_clipped_values_are_lower_bounds():
    normals = tilted(500, 30)
    surface = solve((1.35 * dome() @ normals.T).clip(0, 1), dome())
    assert degrees_between(surface.normals, normals).mean() < 0.6
    assert np.median(surface.albedo) == pytest.approx(1.35, rel=0.03)


@pytest.mark.parametrize("noise", [0.02, 0.05])
def test_uncertainty_matches_the_error_from_noise(noise):
    normals = tilted(2000, 15)
    signals = 0.5 * dome() @ normals.T + np.random.default_rng(0).normal(0, noise, (36, 2000))
    surface = solve(signals, dome())
    error = np.sqrt(np.mean(degrees_between(surface.normals, normals) ** 2))
    assert 0.6 < error / surface.uncertainty.mean() < 1.6


@given(st.integers(1, 9).flatmap(lambda n: arrays(np.float32, (n, 70), elements=st.floats(width=32))))
def test_any_values_give_unit_normals_that_ignore_other_pixels(signals):
    lights = scattered(len(signals))
    whole, part = solve(signals, lights), solve(signals[:, 61:67], lights)
    assert np.linalg.norm(whole.normals, axis=1) == pytest.approx(1, abs=1e-4)
    for name, values in vars(whole).items():
        assert np.isfinite(values).all(), name
        np.testing.assert_allclose(values[61:67], getattr(part, name), rtol=1e-3, atol=1e-3, err_msg=name)


def test_exposure_does_not_matter():
    signals = np.random.default_rng(0).uniform(0, 0.9, (36, 5, 7))
    dim, bright = solve(signals / 1024, dome()), solve(signals, dome())
    assert dim.normals == pytest.approx(bright.normals, abs=1e-4)
    assert dim.albedo * 1024 == pytest.approx(bright.albedo, abs=1e-4)


def test_black_faces_the_camera_and_says_that_it_is_unknown():
    surface = solve(np.zeros((8, 1)), ring(8))
    assert (surface.normals[0, 2], surface.albedo[0], surface.uncertainty[0]) == pytest.approx((1, 0, 90))


def test_mismatched_lights_are_refused():
    with pytest.raises(RtilabError, match="do not suit"):
        solve(np.ones((8, 4)), ring(7))


@pytest.mark.parametrize("has_own_lights", [False, True])
def test_slow_pixels_come_out_the_same_in_any_company(has_own_lights):
    rng, normals = np.random.default_rng(0), tilted(1000, 30)
    signals = 0.2 * (dome() @ normals.T).clip(0) + rng.random(1000) ** 4 * beckmann(normals, dome(), 0.2)
    lights = dome()[..., None] + 0.02 * rng.normal(size=(1, 3, 1000))
    lights /= np.linalg.norm(lights, axis=1, keepdims=True)

    def solved(chosen):
        surface = solve(signals[:, chosen], lights[..., chosen] if has_own_lights else dome())
        return np.column_stack(list(vars(surface).values()))

    together, order = solved(slice(None)), rng.permutation(1000)
    # The compiler orders the sums of some lanes differently.
    np.testing.assert_allclose(solved(order), together[order], rtol=1e-3, atol=1e-4)
    alone = np.vstack([solved([pixel]) for pixel in order[:50]])
    np.testing.assert_allclose(alone, together[order[:50]], rtol=0, atol=1e-4)
