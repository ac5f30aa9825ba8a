"""Against the virtual Nikon inside the gphoto2 wheel, which must be chosen before the first import."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from rtilab import verify
from rtilab.stack.capture_folder import CaptureFolder

pytest.importorskip("gphoto2")


def test_a_ring_longer_than_one_connection_allows(tmp_path):
    (tmp_path / "camera").mkdir()
    seed = tmp_path / "camera/SEED.JPG"
    Image.fromarray(np.random.default_rng(0).integers(60, 200, (48, 64, 3), "u1")).save(seed)
    (tmp_path / "rig.yaml").write_text(
        "dome: {driver: simulated}\ncamera: {driver: gphoto2, set: {shutter: 1/100}}\n"
        "lights: {rings: [{count: 27, elevation: 30}]}"
    )
    # The virtual camera gives the same bytes for every shot.
    (tmp_path / "plan.yaml").write_text("dome: true\nchecks: false")
    environment = os.environ | {"VCAMERADIR": str(seed.parent), "XDG_CONFIG_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "rtilab", "capture", "plan.yaml", "--rig", "rig.yaml", "-o", "out"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert verify(tmp_path / "out") == 27
    assert (tmp_path / "out/frames/0027.jpg").read_bytes() == seed.read_bytes()
    assert "Nikon" in CaptureFolder(tmp_path / "out").manifest.camera["model"]
