from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage, stats
from sklearn.metrics import adjusted_rand_score

from rtilab import segment_stack
from rtilab.segment.materials.features import _sorting_network
from rtilab.segment.materials.metric import DEPTH
from rtilab.segment.materials.smoothing import vote
from rtilab.segment.materials.units import FREEDOM, LEAST_VARIANCE, Units
from rtilab_simulators.scenes.plates import RUST, STEEL
from rtilab_simulators.scenes.scene import Canvas, Material
from tests.builders import dome, rendered_stack, ring

PAINT = Material("paint", (0.4, 0.3, 0.2), roughness=0.6)
VARNISH = replace(PAINT, roughness=0.15)


def agreement(truth, labels):
    return adjusted_rand_score(truth[truth > 0], labels[truth > 0])


def outside_score(stack, *, given_count, **options):
    truth = np.array(Image.open(stack / "truth/labels.png"))
    classes = len(np.unique(truth[truth > 0])) if given_count else None
    return agreement(truth, segment_stack(stack, classes=classes, **options).labels)


def test_path_traced_scenes(data):
    scores = {
        scene.name: outside_score(scene, given_count=False, by="finish" if scene.name == "painting" else None)
        for scene in (data / "scenes").iterdir()
    }
    assert np.mean(list(scores.values())) > 0.97 and min(scores.values()) > 0.85, scores


@pytest.mark.parametrize("given_count", [True, False])
def test_a_real_two_metal_coin(data, given_count):
    assert outside_score(data / "stacks/realrti-item9", given_count=given_count) > 0.9


def test_a_real_calibration_sphere_stays_out(data):
    result = segment_stack(data / "stacks/marble")
    assert "sphere" in result.notes[-1]
    assert not result.labels[820:920, 1200:1300].any() and result.labels[:200].all()


def test_varnish_is_described_as_glossier(tmp_path):
    canvas = Canvas(160, 128, 0)
    scene = canvas.scene(0.012 * canvas.noise(0.1), 1 + (canvas.x > 0.3), PAINT, VARNISH)
    rendered_stack(tmp_path, scene, dome())
    matte, glossy = segment_stack(tmp_path).classes
    assert matte.share == pytest.approx(0.62, abs=0.02)
    assert matte.gloss < 0.15 < 0.4 < glossy.gloss and glossy.roughness == pytest.approx(0.15, abs=0.05)
    assert matte.description == "pale brown, matte"


def test_a_hairline_and_a_border_are_placed_to_the_pixel(tmp_path):
    canvas = Canvas(1200, 900, 0)
    labels = 1 + (canvas.x > 0.131)
    labels[200:700, 301:303] = 2
    scene = canvas.scene(0.002 * canvas.noise(0.1), labels, STEEL, RUST)
    rendered_stack(tmp_path, scene, dome(4))
    result = segment_stack(tmp_path, classes=2)
    assert result.labelling.details["working_level"] > 2
    assert (result.labels != labels).sum() < 200


def test_a_fleck_of_something_else_is_the_first_spot(tmp_path):
    canvas = Canvas(200, 160, 0)
    labels = 1 + (canvas.x > 0)
    labels[40:46, 30:36] = 3
    fleck = Material("blue paint", (0.05, 0.1, 0.6))
    rendered_stack(
        tmp_path / "in", canvas.scene(0.004 * canvas.noise(0.1), labels, STEEL, RUST, fleck), dome()
    )
    result = segment_stack(tmp_path / "in", tmp_path, roi="10,10,180,140")
    spot = result.spots[0]
    assert (len(result.classes), spot.x, spot.y, spot.width, spot.height) == (2, 30, 40, 6, 6)
    assert tifffile.imread(tmp_path / "anomaly.tif")[43, 33] >= 128
    assert np.median(tifffile.imread(tmp_path / "confidence.tif")[10:150, 10:190]) == 255
    assert (tmp_path / "spot-01.png").exists() and "spot-01.png" in (tmp_path / "spots.csv").read_text()


@pytest.mark.parametrize(("scene", "is_blind"), [("two-black-flat", True), ("two-black-ridged", False)])
def test_one_ring_on_a_flat_surface_asks_for_another(tmp_path, scene, is_blind):
    rendered_stack(tmp_path, scene, ring(10, 30))
    assert any("add a ring at 70°" in note for note in segment_stack(tmp_path).notes) == is_blind


@given(st.lists(st.integers(0, 9), min_size=1, max_size=70))
def test_the_sorting_network_sorts(values):
    slots = list(values)
    for i, j in _sorting_network(len(slots)):
        slots[i], slots[j] = sorted((slots[i], slots[j]))
    assert slots == sorted(values)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 3))
def test_voting_agrees_with_a_box_filter(height, width, radius):
    rng = np.random.default_rng(height * width)
    evidence, labels = rng.normal(size=(3, height, width)).astype("f4"), rng.integers(0, 4, (height, width))
    shares = [ndimage.uniform_filter(1.0 * (labels == k), 2 * radius + 1, mode="constant") for k in (1, 2, 3)]
    expected = ((evidence + 5 * np.array(shares)).argmax(axis=0) + 1) * (labels > 0)
    np.testing.assert_array_equal(vote(evidence, labels, radius, 5)[0], expected)


def test_unit_evidence_is_scipys_student_t():
    rng = np.random.default_rng(0)
    owners = np.repeat([0, 1], 300)
    points = (rng.normal(size=(DEPTH, DEPTH)) @ rng.normal(size=(DEPTH, 600)) * (1 + owners) + owners).astype(
        "f4"
    )
    evidence = Units.fit(points, owners, np.arange(2)).score(points).evidence()
    shapes = [
        np.cov(points[:, owners == k], bias=True) + (LEAST_VARIANCE + 2 / 300) * np.eye(DEPTH) for k in (0, 1)
    ]
    first, second = (
        stats.multivariate_t(points[:, owners == k].mean(axis=1), shapes[k], FREEDOM).logpdf(points.T)
        for k in (0, 1)
    )
    np.testing.assert_allclose(evidence[0] - evidence[1], first - second, atol=0.01)
