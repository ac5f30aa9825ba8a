"""A height map as a coloured mesh of triangles."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.stack.encoding import srgb_to_linear
from rtilab.stack.pictures import brightened, factor_for_side
from rtilab.stack.pixels import as_rgb

MESH_SIDE = 1024
"""The most vertices along a side. Two million triangles still open in a browser."""
_PLAIN_GREY = 200


def mesh_colours(albedo: Array) -> Array:
    """8-bit sRGB at each vertex."""
    step = factor_for_side(albedo.shape, MESH_SIDE)
    return as_rgb(brightened(albedo[::step, ::step]))


def write_mesh(
    path: Path,
    heights: Array,
    spacing: tuple[float, float],
    per_unit: float,
    colours: Array | None,
    record: Mapping[str, object],
) -> None:
    """PLY, OBJ or GLB, by the suffix; x right, y up and z, which is `heights / per_unit`, to the camera."""
    import trimesh

    step, kind = factor_for_side(heights.shape, MESH_SIDE), path.suffix.lower()[1:]
    known = np.isfinite(grid := heights[::step, ::step])
    rows, columns = np.nonzero(known)
    across, up = columns * step * spacing[0], (len(heights) - 1 - rows * step) * spacing[1]
    paint = np.full((len(rows), 3), _PLAIN_GREY, np.uint8) if colours is None else colours[known]
    if kind == "glb":
        # glTF defines the colours of vertices as linear.
        paint = (srgb_to_linear(paint / 255) * 255).round().astype(np.uint8)
    vertices = np.column_stack([across, up, grid[known] / per_unit])
    mesh = trimesh.Trimesh(vertices, _triangles(known), vertex_colors=paint, process=False)
    if kind == "ply":
        start, vertex, rest = mesh.export(file_type=kind).partition(b"element vertex")
        path.write_bytes(start + f"comment {json.dumps(record)}\n".encode() + vertex + rest)
    elif kind == "obj":
        mesh.export(path, kind, header=json.dumps(record))
    else:
        trimesh.Scene(mesh, metadata=dict(record)).export(path, kind)


def _triangles(known: Array) -> Array:
    """Two for each square of the grid, anticlockwise from above, except where a corner is unknown."""
    numbers = np.where(known, np.cumsum(known).reshape(known.shape) - 1, -1)
    top_left, top_right = numbers[:-1, :-1], numbers[:-1, 1:]
    low_left, low_right = numbers[1:, :-1], numbers[1:, 1:]
    corners = np.stack([top_left, low_left, low_right, top_left, low_right, top_right], -1).reshape(-1, 3)
    return corners[(corners >= 0).all(axis=1)]
