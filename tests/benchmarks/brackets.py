"""Clipping and gloss on the simulated coin, against a capture exposed so briefly that nothing clips."""

import tempfile

import numpy as np

from rtilab import capture, load_rig, open_stack
from rtilab.acquire.rig import DeviceEntry
from rtilab_simulators.scenes import build_scene

SEED = 3


def measure(name, plan, **camera):
    rig = load_rig("simulated")
    rig = rig.model_copy(update={"camera": DeviceEntry(**rig.camera.model_dump() | camera, seed=SEED)})
    scene = build_scene("coin", 900, 800, SEED)
    with tempfile.TemporaryDirectory() as out:
        result, stack = capture(plan, rig, out).segmentation, open_stack(out)
        clipped = max(stack.light(frames=[i], colour=True).is_clipped.mean() for i in range(len(stack)))
    glosses = {
        material.name: result.classes[np.bincount(result.labels[scene.labels == number]).argmax() - 1].row()[
            "gloss"
        ]
        for number, material in enumerate(scene.materials, 1)
    }
    shots = len(stack.files)
    print(f"{name:10} {shots:3} shots, at most {clipped:.3%} clipped; gloss {glosses}")


if __name__ == "__main__":
    measure("plain", "three-rings")
    measure("bracketed", "three-rings-bracketed")
    measure("unclipped", "three-rings", exposure_s=0.001, file="tiff", noise=0.0002)
