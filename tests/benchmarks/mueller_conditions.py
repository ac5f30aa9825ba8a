"""The default Mueller model under conditions that its training images lack."""

from dataclasses import replace

import numpy as np

from rtilab.learning.splits import checkerboard
from rtilab.polarimetry.classify import classify_mueller
from rtilab.polarimetry.fitting import fit_model
from rtilab.polarimetry.image import Description, MuellerImage
from rtilab.polarimetry.samples import BLOCK, Materials, gather
from rtilab.stack.lights import direction
from rtilab_simulators.polarimeter.grooves import groove_wall
from rtilab_simulators.polarimeter.spheres import MATERIALS, Spheres
from tests.benchmarks.measure import data

RANDOM, LIGHT, WAVELENGTHS = np.random.default_rng(1), direction(0, 50), [450, 500, 550, 600, 650]
PLASTICS = ["red-plastic", "blue-plastic", "grey-rubber", "grey-ceramic"]


def image(matrices, noise, normals=None):
    noisy = matrices + matrices[..., :1, :1] * RANDOM.normal(0, noise, matrices.shape)
    geometry = Description(wavelengths_nm=WAVELENGTHS, phase_angle=40, stokes_x="perpendicular")
    return MuellerImage(noisy.astype("f4"), geometry, normals)


def report(name, model, cases):
    """`cases` are (image, true label, pixels to score)."""
    errors, right, unknown = [], [], []
    for each, label, scored in cases:
        maps = classify_mueller(each, model).maps[0]
        scored = scored & (maps.labels > 0)
        right += list(maps.labels[scored] == label)
        unknown += list(maps.labels[scored] == 255)
        if each.normals is not None:
            cosines = (maps.normals * each.normals).sum(-1)[scored & maps.normals.any(-1)]
            errors += list(np.arccos(cosines.clip(-1, 1)))
    print(f"{name:24} {np.mean(errors):.3f} rad, {np.mean(right):.1%} right, {np.mean(unknown):.1%} unknown")


def mitsubas_spheres():
    images = Materials(data() / "mueller-spheres").images(40)
    samples, odd = gather(images, 0), checkerboard((64, 64), BLOCK)
    model, spheres = fit_model(samples[~samples.on_odd_block]), [found[0] for found in images.values()]
    for noise, tilt in ((0, 0), (0.03, 0), (0, 0.2), (0, -0.2)):
        lamp = 1 + tilt * np.linspace(-1, 1, 5)[:, None, None]
        changed = [image(each.matrices * lamp, noise, each.normals) for each in spheres]
        report(f"noise {noise}, tilt {tilt}", model, [(each, k, odd) for k, each in enumerate(changed, 1)])
    for start in range(3):
        left_out = list(images)[start::3]
        model = fit_model(gather({name: images[name] for name in images if name not in left_out}, 0))
        report("four materials left out", model, [(images[name][0], -1, True) for name in left_out])


def grooves():
    spheres = {}
    for name in PLASTICS:
        scene = Spheres([name], 64, 64)
        matrices = np.stack([scene.matrices(LIGHT, nm) for nm in WAVELENGTHS], 2)
        spheres[name] = [image(matrices, 0.003, scene.normals)]
    model = fit_model(gather(spheres, 0))
    for slope in (35, 45, 55):
        cases = []
        for label, name in enumerate(PLASTICS, 1):
            for normal in (direction(azimuth, 90 - slope) for azimuth in range(15, 360, 30)):
                wall = image(groove_wall(MATERIALS[name], normal, LIGHT, WAVELENGTHS, 16, 80)[None], 0.003)
                cases.append((replace(wall, normals=np.tile(normal, (1, 16, 1))), label, True))
        report(f"grooves of {slope}°", model, cases)


if __name__ == "__main__":
    mitsubas_spheres()
    grooves()
