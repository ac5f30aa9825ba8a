import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtilab.stack.opening import open_stack
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from rtilab.stack.spheres.finding import Sphere, find_spheres
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.render import Renderer
from tests.builders import dome, ring


def rendered(scene, directions):
    renderer = Renderer(build_scene(scene, 240, 200))
    return np.stack([renderer.render(light).mean(2).clip(0, 1) for light in directions]).astype("f4")


@pytest.mark.parametrize("directions", [dome(6), ring(10)], ids=["dome", "ring"])
def test_the_ball_is_found_and_the_coin_beside_it_is_not(directions):
    signals = rendered("coin-and-sphere", directions)
    for known in (directions, None):
        (found,) = find_spheres(signals, known)
        assert found == pytest.approx(Sphere(192, 40, 20), abs=1)


def test_highlights_that_contradict_the_lights_are_no_sphere():
    assert find_spheres(rendered("sphere", dome(6)), dome(6) * [-1, -1, 1]) == []


def test_public_stacks_without_a_sphere_give_none(data):
    stacks = [*data.glob("scenes/*"), *data.glob("stacks/*rti*"), data / "stacks/coin-ring27"]
    assert len(stacks) > 15
    for stack in map(open_stack, stacks):
        planes = Planes.read(stack, Region(0, 0, stack.info.width, stack.info.height), Layers())
        signals = planes.raster(factor_for_side(planes.shape, 600)).signals
        assert find_spheres(signals, stack.lights.directions) == [], stack.path


@given(st.integers(1, 9), st.integers(1, 60), st.integers(1, 60), st.sampled_from([0, 1, 12]), st.booleans())
def test_noise_and_blank_frames_of_any_size_give_none(count, height, width, power, has_directions):
    signals = np.random.default_rng(count).random((count, height, width), "f4") ** power * (power > 0)
    assert find_spheres(signals, ring(count) if has_directions else None) == []
