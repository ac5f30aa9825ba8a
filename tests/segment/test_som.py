import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from minisom import MiniSom
from scipy.spatial.distance import cdist

from rtilab.segment.batch_som import OnlineSom, batch_prototypes
from rtilab.segment.nearest import nearest


@given(st.integers(1, 30), st.integers(1, 700), st.integers(1, 40), st.sampled_from(["u1", "u2", "f4"]))
def test_the_kernel_finds_the_nearest_prototype(depth, pixels, units, dtype):
    rng = np.random.default_rng(pixels)
    features, prototypes = (rng.random((depth, pixels)) * 255).astype(dtype), rng.random((units, depth)) * 255
    distances = cdist(features.T, prototypes, "sqeuclidean")
    np.testing.assert_allclose(
        distances[np.arange(pixels), nearest(features, prototypes)], distances.min(1), atol=0.5
    )


def test_batch_epochs_equal_minisoms():
    features = np.random.default_rng(0).random((5, 400))
    reference = MiniSom(3, 4, 5, sigma=1.2, learning_rate=1, random_seed=0)
    reference.random_weights_init(features.T)
    prototypes = reference.get_weights().reshape(12, 5).copy()
    for _ in range(4):
        reference.train_batch_offline(features.T, 1)
        prototypes = batch_prototypes(features, nearest(features, prototypes), (3, 4), 1.2)
    np.testing.assert_allclose(prototypes, reference.get_weights().reshape(12, 5), atol=1e-9)


def test_the_online_map_keeps_its_units_as_dimensions_arrive():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1], 200)
    features = groups * 5.0 + rng.normal(size=(8, 400)) * 0.3
    som = OnlineSom((1, 2), 0.2)
    for depth in range(2, 9):
        som.update(features[:depth])
        np.testing.assert_array_equal(som.winners, groups)
