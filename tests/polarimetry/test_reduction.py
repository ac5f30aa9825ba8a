import numpy as np
import polanalyser as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

from rtilab.acquire.polarimeter import Polarimetry
from rtilab.core.errors import RtilabError
from rtilab.polarimetry.instrument import Optics
from rtilab.polarimetry.optics import instrument_matrix, reduction_matrix
from rtilab.polarimetry.reduction import calibrate_air, reduce_frames
from rtilab.stack.lights import direction
from rtilab_simulators.polarimeter.spheres import MATERIALS, reflectance
from tests.polarimetry.building import EVEN

IDEAL = Optics(wavelength_nm=550)
UAH_ANGLES = np.arange(61)[:, None] * [6, 30]
errors = st.floats(-12, 12)
axes = st.floats(-40, 40)


def polanalyser_parts(angles, optics):
    first, second = np.radians(angles + np.array(optics.offsets)).T
    delays, polariser = np.radians(optics.retardances), np.radians(optics.polariser)
    generators = [2 * pa.retarder(delays[0], axis) @ pa.polarizer(0) for axis in first]
    return np.array(generators), np.array(
        [pa.polarizer(polariser) @ pa.retarder(delays[1], a) for a in second]
    )


def seen(matrix, angles, optics):
    generators, analysers = polanalyser_parts(angles, optics)
    return (analysers @ matrix @ generators)[:, 0, 0]


@given(errors, errors, axes, axes, st.floats(-90, 90))
def test_reduction_agrees_with_polanalyser(a, b, c, d, polariser):
    optics = Optics(wavelength_nm=550, retardances=(90 + a, 90 + b), offsets=(c, d), polariser=polariser)
    frames = np.random.default_rng(0).random((36, 5, 7))
    expected = pa.calcMueller(frames, *polanalyser_parts(EVEN, optics))
    np.testing.assert_allclose(reduce_frames(frames, EVEN, optics), expected, atol=1e-10)


def test_many_bands_of_integer_frames_give_float32():
    frames = np.random.default_rng(0).integers(0, 4096, (36, 150, 130), np.uint16)
    found = reduce_frames(list(frames), EVEN)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, pa.calcMueller(frames, *polanalyser_parts(EVEN, IDEAL)), atol=0.05)


def test_a_mirror_of_gold_obeys_fresnel():
    index, cosine = 0.43 + 2.455j, np.cos(np.radians(20))
    refracted = np.sqrt(1 - (1 - cosine**2) / index**2)
    s, p = (
        (cosine - index * refracted) / (cosine + index * refracted),
        (index * cosine - refracted) / (index * cosine + refracted),
    )
    total, cross = abs(s) ** 2 + abs(p) ** 2, 2 * s * p.conjugate()
    linear, real, imaginary = (abs(s) ** 2 - abs(p) ** 2) / total, cross.real / total, cross.imag / total
    fresnel = [[1, linear, 0, 0], [linear, 1, 0, 0], [0, 0, real, -imaginary], [0, 0, imaginary, real]]
    # Mitsuba's values for the same metal.
    np.testing.assert_allclose([linear, real, imaginary], [0.017, -0.995, 0.097], atol=6e-4)
    rendered = reflectance(MATERIALS["gold"], np.array([[0.1, 0.2, 0.95**0.5]]), direction(0, 50), 550)[0]
    found = reduce_frames(seen(rendered, EVEN, IDEAL)[:, None, None], EVEN)[0, 0]
    np.testing.assert_allclose(found / found[0, 0], fresnel, atol=1e-9)


@pytest.mark.parametrize("steps", [1, 15, 16, 18, 20, 24])
def test_steps_that_cannot_determine_the_matrix_are_refused(steps):
    with pytest.raises(RtilabError, match="determine only"):
        reduction_matrix(Polarimetry(steps=steps).pairs(), IDEAL)


@pytest.mark.parametrize("section", [{"steps": 25}, {"steps": 26}, {"steps": 30}, {}, {"shortest": True}])
def test_the_usual_angles_are_well_conditioned(section):
    assert np.linalg.cond(instrument_matrix(Polarimetry(**section).pairs(), IDEAL)) < 14


def test_half_wave_plates_are_refused():
    with pytest.raises(RtilabError, match="179°"):
        reduction_matrix(EVEN, Optics(wavelength_nm=550, retardances=(179, 179)))


@pytest.mark.parametrize("offsets", [(1, -2), (38, -33), (-40, -20), (20, 41)])
def test_air_gives_the_instruments_errors(offsets):
    true = Optics(wavelength_nm=550, retardances=(101, 83), offsets=offsets, polariser=3)
    found = calibrate_air(0.7 * seen(np.eye(4), EVEN, true), EVEN, IDEAL)
    np.testing.assert_allclose(
        [*found.retardances, *found.offsets, found.polariser, found.gain],
        [101, 83, *offsets, 3, 0.7],
        atol=0.01,
    )


@pytest.mark.parametrize("diagonal", [[1, 0.2, 0.2, 0.1], [1, 0, 0, 0], [1, 1, -1, -1]])
def test_a_sample_does_not_pass_for_air(diagonal):
    with pytest.raises(RtilabError, match="no sample"):
        calibrate_air(seen(np.diag(diagonal), EVEN, IDEAL), EVEN, IDEAL)


def normalised(intensities, optics):
    matrix = (reduction_matrix(UAH_ANGLES, optics) @ intensities).reshape(4, 4)
    return matrix / matrix[0, 0]


def test_the_authors_matrices_of_a_real_instrument(data):
    folder = data / "surfaces/uah_drr_polarimeter"
    air = np.loadtxt(folder / "CAL1_24Jan2023.lvm")
    theirs, calibrated, raw = (loadmat(folder / f"{name}.mat")[name] for name in ("CalData", "NMM", "NRMM"))
    for row, (a, b, c, d, polariser) in enumerate(theirs):
        optics = Optics(wavelength_nm=550, retardances=(90 + a, 90 + b), offsets=(c, d), polariser=polariser)
        np.testing.assert_allclose(normalised(air[row, 1:], optics), calibrated[..., row], atol=1e-9)
        np.testing.assert_allclose(normalised(air[row, 1:], IDEAL), raw[..., row], atol=1e-9)


def test_our_calibration_of_a_real_instrument_beats_the_authors(data):
    folder = data / "surfaces/uah_drr_polarimeter"
    air, plate = (np.loadtxt(folder / f)[116, 1:] for f in ("CAL1_24Jan2023.lvm", "WPV10L532_07Feb2023.lvm"))
    optics = calibrate_air(air, UAH_ANGLES, IDEAL)
    theirs = loadmat(folder / "NMM.mat")["NMM"][..., 116]
    assert np.linalg.norm(normalised(air, optics) - np.eye(4)) < 0.7 * np.linalg.norm(theirs - np.eye(4))
    assert normalised(plate, optics)[3, 3] == pytest.approx(-1, abs=0.03)
