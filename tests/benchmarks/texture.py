"""Classifying one 24 MP photograph, and the error on real photographs with borders between classes."""

import tempfile
from pathlib import Path

import numpy as np
import tifffile

from rtilab.stack.lights import angles
from rtilab.stack.opening import open_stack
from rtilab.texture.classify import classify_texture
from rtilab.texture.evaluate import RECOVERY_TILTS, TEST_TILTS
from rtilab.texture.surface import light_from
from rtilab.texture.train import train_texture
from tests.benchmarks.measure import RTILAB, big_stack, data, report_floors
from tests.builders import write_stack


def montage_errors(scratch):
    """Train on the left halves under three lights; test on a montage of 128-pixel tiles from the right."""
    tiles, tilts = [], []
    for folder in sorted((data() / "surfaces/realrti_ring").glob("item*")):
        stack = open_stack(folder)
        directions, (y, x) = stack.lights.directions, (stack.info.height // 2, stack.info.width // 2)
        nearness = directions @ light_from(np.array(RECOVERY_TILTS + TEST_TILTS), 50).T
        recovery = nearness[:, :3].argmax(axis=0)
        nearness[recovery] = -1
        tests = nearness[:, 3:].argmax(axis=0)
        frames = np.array(
            [stack.read(i, grey=True)[y - 128 : y + 128, x - 128 : x + 128] for i in range(len(stack))]
        )
        write_stack(scratch / "left" / folder.name, frames[recovery, :, :128], directions[recovery])
        tiles.append([each / each.mean() for each in stack.info.encoding.to_linear(frames[tests, :, 128:])])
        tilts.append(directions[tests])
    model, errors = train_texture(scratch / "left"), {"montage": [], "montage turned 90°": []}
    order = np.array([range(5), np.roll(range(5), 2)])
    truth = np.kron(order + 1, np.ones((128, 128)))
    for test, tilt in enumerate(angles(np.mean(tilts, axis=0))[0]):
        picture = np.block(
            [[tiles[k][test][128 * row :][:128] for k in line] for row, line in enumerate(order)]
        )
        for turns, found in enumerate(errors.values()):
            tifffile.imwrite(scratch / "montage.tif", np.rot90(picture, turns))
            labels = (
                classify_texture(scratch / "montage.tif", model, tilt=tilt + 90 * turns).results[0].labels
            )
            found.append((labels != np.rot90(truth, turns)).mean())
    return {name: np.mean(found) for name, found in errors.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch, ring = Path(name), data() / "surfaces/realrti_ring"
        for label, error in montage_errors(scratch).items():
            print(f"{label:40} {error:.1%} wrong")
        report_floors(
            "texture train, 5 captures", [*RTILAB, "texture", "train", ring, "-o", scratch / "model"]
        )
        classify = [*RTILAB, "texture", "classify", "--model", scratch / "model", "-o", scratch / "out"]
        report_floors("texture classify, 0.2 MP", [*classify, ring / "item2/image17.jpg"])
        report_floors("texture classify, 24 MP", [*classify, min(big_stack().glob("*.jpg"))])
