import numpy as np
import pytest
import trimesh

from rtilab import HeightMap, RtilabError
from rtilab.shape.mesh import mesh_colours


@pytest.mark.parametrize(("suffix", "per_mm"), [("ply", 1), ("obj", 1), ("glb", 0.001)])
def test_a_mesh_has_the_size_shape_and_colours_of_the_object(tmp_path, suffix, per_mm):
    heights, albedo = np.zeros((21, 31), "f4"), np.zeros((21, 31, 3), "f4")
    heights[2, 28], heights[10, 10] = 500, np.nan
    albedo[:10, :, 0] = albedo[10:, :, 2] = 0.5
    surface = HeightMap(heights, (100, 100), colours=mesh_colours(albedo))
    surface.save(path := tmp_path / f"object.{suffix}")
    surface.save(path)
    mesh = trimesh.load(path, force="mesh", process=False)
    assert (len(mesh.vertices), len(mesh.faces)) == (21 * 31 - 1, 2 * 20 * 30 - 6)
    peak = mesh.vertices[:, 2].argmax()
    assert mesh.vertices[peak] / per_mm == pytest.approx([2.8, 1.8, 0.5], abs=1e-4)
    assert mesh.visual.vertex_colors[peak, :3].tolist() == [255, 0, 0]
    assert (mesh.face_normals[:, 2] > 0).all()
    trimesh.creation.box().export(path)
    with pytest.raises(RtilabError, match="no height map that rtilab wrote"):
        surface.save(path)
