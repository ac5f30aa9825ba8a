"""KAIST's .pbsdf tables of polarimetric reflectance, rendered as spheres."""

import math
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.polarimetry.image import Description, MuellerImage, Outline

PAPERS_PHASE_ANGLE = 40.0
SIZE = 96
MAX_SIZE = 2048
MAX_PHASE_ANGLE = 170
# Near grazing, a table's cells border on impossible ones, which hold zero.
LEAST_COSINE = 0.1
_AXES = ("phi_d", "theta_d", "theta_h")
_TYPES = dict(enumerate(["u1", "i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"], 1))


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def read_table(path: Path) -> dict[str, Array]:
    """The file's fields, mapped into memory: a full table is about 1 GB, and a sphere needs a fiftieth."""
    fields: dict[str, Array] = {}
    with path.open("rb") as file:
        if file.read(14) != b"tensor_file\0\1\0":
            raise RtilabError(f"{path} is not a .pbsdf table (a tensor file of version 1.0)")
        whole = np.memmap(path, mode="r")
        try:
            for _ in range(min(*_unpack(file, "<I"), 64)):
                name = file.read(*_unpack(file, "<H")).decode()
                rank, kind, offset = _unpack(file, "<HBQ")
                shape, dtype = _unpack(file, f"<{rank}Q"), np.dtype(_TYPES[kind])
                fields[name] = np.frombuffer(whole, dtype, math.prod(shape), offset).reshape(shape)
            axes, shape = [fields[name].ravel() for name in (*_AXES, "wvls")], fields["M"].shape
        except (struct.error, ValueError, KeyError, OverflowError):
            raise RtilabError(f"{path} is truncated or damaged") from None
    if not all(map(len, axes)):
        raise RtilabError(f"{path} has empty angle axes, so its values cannot be placed")
    if shape != (*map(len, axes), 4, 4) or not all(len(a) > 1 and (np.diff(a) > 0).all() for a in axes[:3]):
        raise RtilabError(f"{path} is damaged: its axes do not rise, or do not match its matrices")
    return fields


def _cells(axis: Array, values: Array) -> list[tuple[Array, Array]]:
    """The indices on either side of each value, with their weights."""
    place = np.interp(values, axis.ravel(), np.arange(axis.size))
    below = np.minimum(place.astype(np.intp), axis.size - 2)
    share = (place - below).astype(np.float32)
    return [(below, 1 - share), (below + 1, share)]


def render_table(path: Path, phase_angle: float | None = None, size: int | None = None) -> MuellerImage:
    """A sphere seen along z, with the light towards +x."""
    phase_angle = PAPERS_PHASE_ANGLE if phase_angle is None else phase_angle
    size = SIZE if size is None else size
    if not (0 < phase_angle <= MAX_PHASE_ANGLE and 8 <= size <= MAX_SIZE):
        raise RtilabError(
            f"a table is rendered at a phase angle above 0° and up to {MAX_PHASE_ANGLE}°, "
            f"8 to {MAX_SIZE} pixels across"
        )
    table, phase = read_table(path), math.radians(phase_angle)
    sphere = Outline(x=(size - 1) / 2, y=(size - 1) / 2, radius=size / 2)
    normals = sphere.normals(size, size)
    light, half = (np.array([math.sin(angle), 0, math.cos(angle)]) for angle in (phase, phase / 2))
    lit = np.minimum(normals @ light, normals[..., 2]) > LEAST_COSINE
    facing = normals[lit].astype(float)
    # Only the directions of these two matter, and both are zero where the normal is the half vector.
    binormal = np.cross(facing, half)
    tangent = np.cross(binormal, half)
    phi_d, theta_h = np.arctan2(binormal @ light, tangent @ light), np.arccos((facing @ half).clip(-1, 1))
    sliced = sum(table["M"][:, i[0]] * w[0] for i, w in _cells(table["theta_d"], np.array([phase / 2])))
    assert isinstance(sliced, np.ndarray)
    values = np.zeros((len(facing), *sliced.shape[2:]), np.float32)
    for i, across in _cells(table["phi_d"], phi_d):
        for j, down in _cells(table["theta_h"], theta_h):
            values += (
                sliced[i, j] * (across * down * (facing @ light)).astype(np.float32)[:, None, None, None]
            )
    values[~np.isfinite(values).all((1, 2, 3))] = 0
    matrices = np.zeros((size, size, *values.shape[1:]), np.float32)
    matrices[lit] = values
    geometry = {"wavelengths_nm": table["wvls"].ravel().tolist(), "phase_angle": phase_angle}
    description = geometry | {"stokes_x": "perpendicular", "sphere": sphere, "made_from": str(path)}
    return MuellerImage(matrices, validated(Description, description, path), normals, path)
