import imagecodecs
import numpy as np
import pytest

from rtilab.acquire.bench import Bench
from rtilab.stack.lights import direction
from rtilab_simulators.scenes import SCENES
from rtilab_simulators.scenes.render import Renderer
from rtilab_simulators.scenes.scene import Material, Scene
from tests.builders import small_rig


@pytest.mark.parametrize("scene", SCENES)
def test_the_camera_sees_only_what_the_dome_lights(scene):
    with Bench(small_rig({"scene": scene})) as bench:
        bench.camera.expose()
        dark = imagecodecs.imread(bench.camera.download()[0].data)
        with bench.lamp.lit(bench.rig.leds[2]):
            bench.camera.expose()
        lit = imagecodecs.imread(bench.camera.download()[0].data)
    assert dark.mean() < 2 and lit.mean() > 40 and lit.shape == (96, 120, 3)


def test_a_wall_lit_from_the_top_of_the_picture_shades_what_is_below_it():
    height = np.zeros((60, 20), "f4")
    height[20:26] = 10
    scene = Scene(height, np.ones(height.shape, "u1"), (Material("chalk", (1, 1, 1), (0, 0, 0)),))
    column = Renderer(scene).render(direction(90, 45))[:, 10, 0]
    assert column[28:34].max() < 0.05
    np.testing.assert_allclose(column[[10, 40]], np.sin(np.radians(45)), atol=0.02)
