"""Small rigs and stacks for tests."""

import io

import numpy as np
import tifffile

from rtilab.acquire.plan import Plan
from rtilab.acquire.rig import Rig
from rtilab.stack.light_list import format_lp
from rtilab.stack.lights import direction
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.render import Renderer

RING8 = Plan(name="ring8", ring={"count": 8, "elevation": 45})


def small_rig(camera=(), **changes):
    profile = {
        "name": "small",
        "dome": {"driver": "simulated"},
        "camera": {"driver": "simulated", "width": 120, "height": 96, **dict(camera)},
        "lights": {
            "rings": [{"count": 8, "elevation": 45}],
            "list": [{"azimuth": 0, "elevation": 80, "band": "uv"}],
        },
    }
    return Rig.model_validate(profile | changes)


def ring(count, elevation=45):
    return direction(np.arange(count) * 360 / count, elevation)


def dome(per_ring=12):
    return np.concatenate([ring(per_ring, elevation) for elevation in (20, 45, 65)])


def write_stack(folder, frames, directions):
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{number:03d}.tif" for number in range(len(frames))]
    for name, frame in zip(names, frames, strict=True):
        tifffile.imwrite(folder / name, frame, photometric="rgb" if frame.ndim == 3 else "minisblack")
    (folder / "lights.lp").write_text(format_lp(names, directions))
    return folder


def rendered_stack(folder, scene="coin", directions=None, size=(160, 128), seed=0):
    """Write a simulated scene as 16-bit frames with noise, and return the scene."""
    directions = ring(12) if directions is None else directions
    scene = build_scene(scene, *size, seed) if isinstance(scene, str) else scene
    renderer, rng = Renderer(scene), np.random.default_rng(seed)
    frames = [renderer.render(light) + rng.normal(0, 0.002, (*scene.labels.shape, 3)) for light in directions]
    write_stack(folder, [(frame.clip(0, 1) * 65535).astype("u2") for frame in frames], directions)
    return scene


BLACK, WHITE = 512, 16383
XYZ_TO_SRGB = [3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.2040, 1.0570]


def dng(linear, *tags):
    """A Bayer mosaic of linear RGB, from a sensor with sRGB's primaries."""
    rows, columns = np.indices(linear.shape[:2])
    mosaic = linear[rows, columns, rows % 2 + columns % 2].clip(0, 1) * (WHITE - BLACK) + BLACK
    matrix = [part for value in XYZ_TO_SRGB for part in (round(value * 10000), 10000)]
    tags = [
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test camera"),
        (50714, "H", 1, BLACK),
        (50717, "H", 1, WHITE),
        (50721, "2i", 9, matrix),
        (50778, "H", 1, 21),
        *tags,
    ]
    tifffile.imwrite(file := io.BytesIO(), mosaic.round().astype("u2"), photometric="cfa", extratags=tags)
    return file.getvalue()
