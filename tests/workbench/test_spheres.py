import json

import numpy as np
import pytest

from rtilab.stack.opening import open_frames
from rtilab.workbench.spheres import check_spheres, save_calibration


def test_a_placed_highlight_decides_its_light(data, tmp_path):
    stack = open_frames(data / "spheres/chrome-on-black")
    found, name = check_spheres(stack, [], {}), stack.frames[0].name
    assert all(frame["isClear"] for frame in found["frames"].values())
    x, y, radius = circle = found["circles"][0]
    # Where the sphere's normal leans 20° to the right, it mirrors a lamp 50° above the table.
    placed = {name: (x + radius * np.sin(np.radians(20)), y)}
    assert check_spheres(stack, [circle], placed)["frames"][name]["highlights"] == [placed[name]]
    save_calibration(stack, tmp_path, [circle], placed)
    light = json.loads((tmp_path / "summary.json").read_text())["lights"][0]
    assert light["elevation"] == pytest.approx(50, abs=1) and np.cos(np.radians(light["azimuth"])) > 0.999
