"""The commands that `sweep` leaves out, on a small and a large input. Arguments pick them by word."""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import yaml

from rtilab import load_rig
from rtilab_simulators.height_samples import write_height_samples
from rtilab_simulators.texture_samples import write_montage, write_samples
from tests.benchmarks.measure import RTILAB, data, floor, timed

# In order: later ones use what earlier ones write. {size} is small or large.
COMMANDS = """
init {size}-rig.yaml --dome simulated --camera simulated --lights 24@45 --radius 250 --max-on 5 --force
doctor --rig {size}-simulated.yaml
capture ring24 --rig {size}-simulated.yaml -o {size}-capture
verify {size}-capture
export {size}-capture -o {size}-web
relight {size}-web --light=1,1,1 -o {size}.png
topo params {size}-heights/honed/01.x3p
topo train {size}-heights -o {size}-topo.model
topo classify {size}-heights/honed --model {size}-topo.model
topo evaluate {size}-heights
texture train {size}-textures -o {size}-texture.model
texture classify {size}-part.png --model {size}-texture.model -o {size}-labelled
texture evaluate {size}-textures
capture mueller-air --rig {size}-simulated-air.yaml -o {size}-air
mueller calibrate {size}-air -o {size}-calibration.yaml
capture mueller --rig {size}-simulated-polarimeter.yaml -o {size}-spheres
mueller reduce {size}-spheres
mueller show {size}-mueller/gold -o {size}-elements.png
mueller train {size}-mueller -o {size}-mueller.model
mueller classify {size}-mueller/gold --model {size}-mueller.model -o {size}-maps
mueller evaluate {size}-mueller
"""


def make_inputs(size, scale):
    """`scale` times the side of the smallest input that users would bring."""
    write_height_samples(f"{size}-heights", count=5, side=128 * scale, seed=3)
    write_samples(f"{size}-textures", size=192 * scale, seed=3)
    write_montage(f"{size}-part.png", 70, size=192 * scale)
    for name in ("simulated", "simulated-air", "simulated-polarimeter"):
        rig, side = load_rig(name).model_dump(mode="json", exclude_defaults=True), 64 * scale
        side *= 4 if name == "simulated" else 1
        rig["camera"] |= {"width": side * 3 // 2, "height": side}
        Path(f"{size}-{name}.yaml").write_text(yaml.safe_dump(rig))
    for material in ("gold", "copper", "plastic1", "plastic5"):
        source, folder = data() / "mueller-spheres" / material, Path(f"{size}-mueller", material)
        folder.mkdir(parents=True)
        (folder / "mueller.yaml").write_bytes((source / "mueller.yaml").read_bytes())
        for path in source.glob("*.npy"):
            np.save(folder / path.name, np.load(path).repeat(scale, 0).repeat(scale, 1))


if __name__ == "__main__":
    base, sizes = floor(), {"small": 1, "large": 8}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        with ProcessPoolExecutor(2) as makers:
            list(makers.map(make_inputs, sizes, sizes.values()))
        for line in COMMANDS.strip().splitlines():
            if set(sys.argv[1:]) <= set(line.split()):
                runs = [timed([*RTILAB, *line.format(size=size).split()]) for size in sizes]
                cells = [f"{seconds / base:5.1f} floors {gib:4.2f} GiB" for seconds, gib in runs]
                print(f"{line.split('{')[0].split(' --')[0]:20}", "  ".join(cells), flush=True)
