"""Each stack command on formats and sizes that nothing was tuned to, against just decoding the same files.

Arguments choose inputs and commands by name; without any, all run, which takes about a quarter of an hour.
"""

import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from rtilab.stack.encoding import to_display
from rtilab.stack.light_list import format_lp
from rtilab.stack.lights import direction
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.render import Renderer
from tests.benchmarks.measure import RTILAB, timed
from tests.builders import dng

# Suffix, width, height, lights.
INPUTS = {
    "jpeg-0.1MP-10": ("jpg", 365, 274, 10),
    "jpeg-2MP-240": ("jpg", 1731, 1155, 240),
    "jpeg-60MP-12": ("jpg", 9504, 6336, 12),
    "tiff16-12MP-24": ("tif", 4240, 2832, 24),
    "zipped16-6MP-36": ("tiff", 3008, 2000, 36),
    "png-6MP-48": ("png", 3008, 2000, 48),
    "raw-20MP-16": ("dng", 5472, 3648, 16),
}
COMMANDS = {
    "segment": ["segment"],
    "region": ["segment", "--roi", "{x},{y},{x},{y}"],
    "mask": ["segment", "--mask", "{mask}"],
    "som": ["segment", "--method", "som"],
    "normals": ["normals"],
    "height": ["height"],
    "export": ["export"],
    "report": ["report"],
}
DECODE = """
import sys, pathlib, concurrent.futures, imagecodecs
def decode(path):
    if path.suffix != ".dng":
        return imagecodecs.imread(path).shape
    import rawpy
    linear = rawpy.DemosaicAlgorithm.LINEAR
    return rawpy.imread(str(path)).postprocess(demosaic_algorithm=linear, output_bps=16).shape
with concurrent.futures.ThreadPoolExecutor(__import__("os").cpu_count()) as pool:
    list(pool.map(decode, pathlib.Path(sys.argv[1]).glob("0*")))
"""


def write_frame(path, linear):
    if path.suffix == ".dng":
        path.write_bytes(dng(linear))
    elif path.suffix in (".tif", ".tiff"):
        zipped = {"compression": "zlib", "predictor": True} if path.suffix == ".tiff" else {}
        tifffile.imwrite(path, (linear.clip(0, 1) * 65535).astype("u2"), **zipped)
    else:
        imagecodecs.imwrite(path, to_display(linear), level=92 if path.suffix == ".jpg" else 2)


def made(name):
    """A simulated coin under a spiral of lights, with sensor noise; made once."""
    suffix, width, height, count = INPUTS[name]
    folder = Path(tempfile.gettempdir(), f"rtilab-sweep-{name}")
    if (folder / "lights.lp").exists():
        return folder
    (folder / "masks").mkdir(parents=True, exist_ok=True)
    renderer = Renderer(build_scene("coin", min(width, 900), min(width, 900) * height // width, 7))
    lamps = direction(np.arange(count) * 137.5, np.linspace(20, 70, count))
    grain = 0.002 * np.random.default_rng(0).standard_normal((height + count, width + count, 3), "f4")
    names = [f"{index:04d}.{suffix}" for index in range(count)]

    def shoot(index):
        channels = np.moveaxis(renderer.render(lamps[index]).astype("f4"), 2, 0)
        linear = np.dstack([Image.fromarray(each).resize((width, height)) for each in channels])
        write_frame(folder / names[index], linear + grain[index : index + height, index : index + width])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(shoot, range(count)))
    ys, xs = np.ogrid[:height, :width]
    disc = np.hypot(ys - height / 2, xs - width / 2) < height / 3
    imagecodecs.imwrite(folder / "masks/disc.png", disc.astype("u1") * 255)
    (folder / "lights.lp").write_text(format_lp(names, lamps))
    return folder


def sweep(name, commands, scratch):
    # A process inherits its parent's peak memory, so the frames are made in another.
    with ProcessPoolExecutor(1) as maker:
        folder, (_, width, height, _) = maker.submit(made, name).result(), INPUTS[name]
    floor = min(timed([sys.executable, "-c", DECODE, folder])[0] for _ in range(2))
    blanks = {"x": width // 3, "y": height // 3, "mask": folder / "masks/disc.png"}
    cells = []
    for command in commands:
        out = scratch / {"height": "out.tif", "report": "out.html"}.get(command, "out")
        line = [*RTILAB, *(word.format(**blanks) for word in COMMANDS[command]), folder, "-o", out]
        runs = []
        for _ in range(2):
            runs.append(timed(line))
            shutil.rmtree(scratch)
        seconds, gib = min(runs)
        cells.append(f"{command} {seconds / floor:.1f}× {gib:.1f} GiB")
    print(f"{name:16} decoding {floor:.2f} s:", " | ".join(cells), flush=True)


if __name__ == "__main__":
    commands = [name for name in COMMANDS if name in sys.argv] or list(COMMANDS)
    with tempfile.TemporaryDirectory() as parent:
        for name in [name for name in INPUTS if name in sys.argv] or INPUTS:
            sweep(name, commands, Path(parent, "scratch"))
