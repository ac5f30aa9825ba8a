import numpy as np
import pytest

from rtilab.acquire.capture import capture
from rtilab.acquire.plan import Plan
from rtilab.core.errors import RtilabError
from rtilab.polarimetry.agreement import check_agreement
from rtilab.polarimetry.instrument import Optics
from rtilab.polarimetry.optics import instrument_matrix
from rtilab.stack.capture_folder import CaptureFolder
from rtilab_simulators.polarimeter.camera import PolarimeterCamera
from tests.polarimetry.test_capture import GREEN, SHORT, rig, worst_error

LONG = Plan(polarimetry={"steps": 36, "wavelengths_nm": 550})


def spoil(monkeypatch, shots, strength):
    """Weaken the light of these shots; with a strength of None, send the file before instead."""
    develop, sent = PolarimeterCamera.develop, []

    def spoilt(camera, light):
        share = strength if len(sent) in shots else 1
        sent.append(sent[-1] if share is None else develop(camera, [(led, share * s) for led, s in light]))
        return sent[-1]

    monkeypatch.setattr(PolarimeterCamera, "develop", spoilt)


def faults(folder):
    return [entry["message"] for entry in CaptureFolder(folder).entries if entry["event"] == "fault"]


@pytest.mark.parametrize(
    ("plan", "shot", "strength", "message"),
    [(SHORT, 3, 0, "black"), (SHORT, 9, None, "again"), (LONG, 7, 0.7, "disagrees")],
)
def test_a_bad_frame_is_shot_again(tmp_path, monkeypatch, plan, shot, strength, message):
    spoil(monkeypatch, [shot], strength)
    assert worst_error(capture(plan, rig(), tmp_path).polarimetry) < 0.004
    assert [message in each for each in faults(tmp_path)] == [True]


def test_a_dead_led_stops_the_capture_at_once(tmp_path, monkeypatch):
    spoil(monkeypatch, range(99), 0)
    with pytest.raises(RtilabError, match="in a row are black"):
        capture(GREEN, rig(), tmp_path)
    assert len(CaptureFolder(tmp_path).frames) == 1


def test_the_black_frames_of_air_between_ideal_plates_are_kept(tmp_path):
    ideal = {"scene": "air", "retardances": [90, 90], "offsets": [0, 0], "polariser": 0}
    capture(Plan(polarimetry={"air": True, "wavelengths_nm": 550}), rig(ideal), tmp_path)
    assert not faults(tmp_path)


@pytest.mark.parametrize(("plan", "message"), [(GREEN, "and 7 most"), (SHORT, "no object can have")])
def test_the_reduction_checks_stored_frames_too(plan, message):
    angles, optics = np.array(plan.polarimetry.pairs()), Optics(wavelength_nm=550)
    levels = instrument_matrix(angles, optics) @ np.diag([1, 0.2, -0.2, -0.1]).reshape(16, 1)
    levels[7] = 0
    with pytest.raises(RtilabError, match=message):
        check_agreement(levels, angles, optics, [str(number) for number in range(len(angles))])
