"""Small Mueller images for tests."""

import struct

import numpy as np
import yaml

from rtilab.stack.lights import direction
from rtilab_simulators.polarimeter.spheres import Spheres

WAVELENGTHS = [450, 550, 650]
EVEN = np.arange(36)[:, None] * [5, 25]


def describe(folder, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    description = {"wavelengths_nm": WAVELENGTHS, "phase_angle": 40, "stokes_x": "perpendicular"} | changes
    (folder / "mueller.yaml").write_text(yaml.safe_dump(description))
    return folder


def write_spheres(folder, names, size=(32, 32), phase_angle=40, normals=True):
    """Write the simulator's spheres with 0.3% noise, and return the scene."""
    scene, light = Spheres(names, *size), direction(0, 90 - phase_angle)
    matrices = np.stack([scene.matrices(light, nm) for nm in WAVELENGTHS], 2)
    matrices[(scene.normals @ light < 0.1) | (scene.normals[..., 2] < 0.1)] = 0
    matrices += matrices[..., :1, :1] * np.random.default_rng(size[0]).normal(0, 0.003, matrices.shape)
    np.save(describe(folder, phase_angle=phase_angle) / "mueller.npy", matrices)
    if normals:
        np.save(folder / "normals.npy", scene.normals)
    return scene


def write_table(path, matrices, wavelengths=WAVELENGTHS):
    """A .pbsdf file of `matrices`, which are phi_d × theta_d × theta_h × wavelengths × 4 × 4."""
    fields = {
        "phi_d": np.linspace(-np.pi, np.pi, matrices.shape[0], dtype="<f4")[None],
        "theta_d": np.linspace(0, np.pi / 2, matrices.shape[1], dtype="<f4")[None],
        "theta_h": np.pi / 2 * np.linspace(0, 1, matrices.shape[2], dtype="<f4")[None] ** 2,
        "wvls": np.array(wavelengths, "<u2"),
        "M": matrices.astype("<f4"),
    }
    header, body = b"tensor_file\0\1\0" + struct.pack("<I", len(fields)), b""
    for name, array in fields.items():
        kind = 3 if name == "wvls" else 10
        header += struct.pack("<H", len(name)) + name.encode()
        header += struct.pack(f"<HBQ{array.ndim}Q", array.ndim, kind, 512 + len(body), *array.shape)
        body += array.tobytes()
    path.write_bytes(header.ljust(512, b"\0") + body)
    return path
