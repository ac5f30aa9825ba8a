import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from rtilab.texture import gabor
from rtilab.texture.discriminant import Discriminant, Gaussian
from rtilab.texture.gabor import FEATURES, texture_features
from rtilab.texture.labels import pixel_labels
from rtilab.texture.surface import light_from, recover, three_light_normals


def noise(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 1, shape).astype("f4")


def test_three_lights_give_the_papers_slopes():
    frames = noise(3, 9, 9)
    x, y, z = three_light_normals(frames, np.array([light_from(tilt, 50) for tilt in (0, 90, 180)]))
    p, q = (1 - 2 * frames[:2] / (frames[0] + frames[2])) / np.tan(np.radians(50))
    np.testing.assert_allclose([-x / z, -y / z], [p, q], atol=1e-5)


@pytest.mark.parametrize("tilts", [(10, 100, 220), range(0, 360, 45)])
def test_an_unseen_light_is_predicted_despite_unequal_lamps(tilts):
    normals = np.concatenate([0.5 * (noise(2, 96, 96) - 0.6), np.ones((1, 96, 96))])
    normals *= noise(96, 96, seed=1) / np.linalg.norm(normals, axis=0)
    lights, unseen = np.array([light_from(tilt, 50) for tilt in tilts]), light_from(300, 35)
    frames = np.tensordot(lights, normals, 1) * noise(len(lights), 1, 1)
    predicted, real = recover(frames.astype("f4"), lights).render(unseen), np.tensordot(unseen, normals, 1)
    assert np.abs(predicted / predicted.mean() - real / real.mean()).mean() < 0.01


@pytest.mark.parametrize("scale, frequency", [(0, 0.45), (1, 0.26), (2, 0.13), (3, 0.0625)])
def test_each_filter_answers_its_own_wave(scale, frequency):
    rows, columns = np.indices((128, 128))
    for index, angle in enumerate(np.radians([0, 45, 90, 135])):
        wave = 1 + 0.2 * np.cos(2 * np.pi * frequency * (columns * np.cos(angle) - rows * np.sin(angle)))
        assert texture_features(wave)[:, 8, 8].argmax() == 4 * scale + index


def test_the_finest_filters_agree_with_plain_convolution():
    image = noise(96, 96).astype(float)
    contrast = image / ndimage.gaussian_filter(image, 1.1, radius=5) - 1
    y, x = np.mgrid[-5:6, -5:6]
    envelope = np.exp(-2 * (np.pi * 0.29 * 0.45) ** 2 * (x**2 + y**2))
    wave = np.exp(2j * np.pi * 0.45 * (x - y) / np.sqrt(2))
    magnitude = np.abs(ndimage.convolve(contrast, wave * envelope / envelope.sum()))[::2, ::2]
    logs = np.log(magnitude.reshape(24, 2, 24, 2).mean((1, 3)) + 1e-4).reshape(12, 2, 12, 2).mean((1, 3))
    expected = ndimage.gaussian_filter(logs, 0.85, radius=5)
    np.testing.assert_allclose(texture_features(image)[1, 4:-4, 4:-4], expected[4:-4, 4:-4], atol=1e-3)


@given(st.integers(32, 90), st.integers(32, 90))
def test_features_ignore_exposure_and_banding(height, width):
    image = noise(height, width)
    whole = texture_features(image)
    assert whole.shape == (FEATURES, -(-height // 8), -(-width // 8))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gabor, "_BAND_PIXELS", 300)
        np.testing.assert_allclose(texture_features(image / 20), whole, atol=5e-3)


def test_the_linear_discriminant_agrees_with_scikit_learn():
    cells = [noise(FEATURES, 500, seed=k) * (3 + k) - k / 2 for k in range(3)]
    rule = Discriminant([Gaussian.of(k, [each]) for k, each in enumerate(cells)], "linear")
    every = np.concatenate(cells, axis=1)
    expected = LinearDiscriminantAnalysis().fit(every.T, np.repeat(range(3), 500)).predict(every.T)
    assert (rule.log_likelihoods(every).argmax(axis=0) == expected).mean() > 0.995


def test_only_the_quadratic_discriminant_sees_spread():
    cells = [(noise(FEATURES, 30, 30, seed=k) - 0.6) * (1 + 2 * k) for k in range(2)]
    rule = Discriminant([Gaussian.of(k, [each]) for k, each in enumerate(cells)], "quadratic")
    assert [rule.predict(each).mean() for each in cells] == [0, 1]


def test_labels_follow_bilinear_votes():
    votes = (255 * noise(2, 5, 7)).astype("u1")
    first, second = ndimage.zoom(votes.astype(float), (1, 8, 8), order=1, mode="nearest", grid_mode=True)[
        :, :37, :50
    ]
    clear = np.abs(first - second) > 1e-6
    assert (pixel_labels(votes, 8, (37, 50)) == (second > first))[clear].all()
