import numpy as np
import pytest
from PIL import Image

from rtilab import open_stack
from rtilab.stack.brackets import bracket_runs
from rtilab.stack.encoding import to_display
from rtilab.stack.light_list import format_lp
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.render import Renderer
from tests.builders import ring

LIGHTS = ring(6, 65)


@pytest.fixture(scope="module")
def truth():
    renderer = Renderer(build_scene("coin", 160, 128))
    return np.array([renderer.render(light) for light in LIGHTS])


def shoot(folder, truth, ratios):
    names = [f"DSC_{number:04d}.JPG" for number in range(len(truth) * len(ratios))]
    for name, light in zip(names, (frame * ratio for frame in truth for ratio in ratios), strict=True):
        Image.fromarray(to_display(light)).save(folder / name, quality=97, subsampling=0)
    return names


@pytest.mark.parametrize("listed", ["every file", "one of each", "other names"])
def test_another_programs_brackets_merge(tmp_path, truth, listed):
    names = shoot(tmp_path, truth, (1, 1 / 4, 4))
    rows = (names, LIGHTS.repeat(3, axis=0)) if listed == "every file" else (names[::3], LIGHTS)
    if listed == "other names":
        rows = [f"x{number}.jpg" for number in range(6)], LIGHTS
    (tmp_path / "lights.lp").write_text(format_lp(*rows))
    light = open_stack(tmp_path).light(colour=True)
    assert light.values.shape == truth.shape and light.is_clipped.mean() < 0.001 < (truth > 1).mean()
    for part in (truth > 1, truth < 0.5):
        assert np.median(abs(light.values / truth - 1)[part]) < 0.03


def test_two_lights_listed_alike_are_not_a_bracket(tmp_path, truth):
    names = shoot(tmp_path, truth * [[[[1]]], [[[0.4]]], [[[1]]], [[[0.4]]], [[[1]]], [[[0.4]]]], (1,))
    assert bracket_runs([tmp_path / name for name in names], 3) is None
