import json

import numpy as np
import pytest
import yaml

from rtilab.acquire.bench import Bench
from rtilab.acquire.capture import capture
from rtilab.acquire.plan import Plan, plans_for
from rtilab.acquire.rig import Rig, load_rig
from rtilab.console.capture_app import CaptureApp
from rtilab.core.errors import RtilabError
from rtilab.polarimetry.captures import reduce_mueller
from rtilab.polarimetry.reading import read_mueller
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.lights import direction
from rtilab.stack.verify import verify
from rtilab_simulators.polarimeter.spheres import MATERIALS, Spheres
from tests.console.driving import until

GREEN = Plan(polarimetry={"steps": 25, "wavelengths_nm": 550})
SHORT = Plan(polarimetry={"shortest": True, "wavelengths_nm": 550})


def profile(camera=(), mount=(), **instrument):
    rig = load_rig("simulated-polarimeter").model_dump(mode="json", exclude_none=True)
    rig["camera"] |= {"width": 72, "height": 48, "noise": 0.00005, **dict(camera)}
    rig["mounts"] = {name: entry | dict(mount) for name, entry in rig["mounts"].items()}
    rig["polarimeter"] |= instrument
    return rig


def rig(*changes, **instrument):
    return Rig.model_validate(profile(*changes, **instrument))


def worst_error(image):
    scene = Spheres(list(MATERIALS), 72, 48)
    true = np.stack([scene.matrices(direction(0, 50), nm) for nm in image.description.wavelengths_nm], 2)
    return abs(image.matrices - true)[true[..., 0, 0] > 0.01].max()


def test_calibrate_on_air_then_measure_spheres(tmp_path, cli):
    path, air, sample = tmp_path / "rig.yaml", tmp_path / "air é", tmp_path / "sample"
    (plan := tmp_path / "plan.yaml").write_text("Polarimetry: {shortest: true, wavelengths_nm: [650, 450]}")
    # Mounts that stop well off target: only their reported angles give the right answer.
    optics, sloppy, later = (
        {"offsets": [12, -20], "polariser": -3},
        {"miss": 0.45},
        "air é/results/calibration.yaml",
    )
    path.write_text(yaml.safe_dump(profile(optics | {"scene": "air"}, sloppy, calibration=later)))
    assert cli("capture", "mueller-air", "--rig", path, "-o", air)[0] == 0
    status, out, _ = cli("mueller", "calibrate", air, "-o", tmp_path / "again.yaml", "--json")
    assert json.loads(out)["optics"][1]["offsets"] == pytest.approx([12, -20], abs=0.01)
    path.write_text(yaml.safe_dump(profile(optics, sloppy, calibration=later)))
    status, out, _ = cli("capture", plan, "--rig", path, "-o", sample, "--json")
    assert (status, json.loads(out)["polarimetry"]["wavelengths_nm"], verify(sample)) == (0, [450, 650], 32)
    image = read_mueller(sample)
    assert (image.description.phase_angle, image.description.light_azimuth) == (40, 0)
    assert worst_error(image) < 0.004
    assert not image.matrices[0, 0].any()
    (tmp_path / later).unlink()
    assert cli("mueller", "reduce", sample, "-o", tmp_path / "again")[0] == 0
    np.testing.assert_array_equal(read_mueller(tmp_path / "again").matrices, image.matrices)


@pytest.mark.parametrize(
    "section, instrument, message",
    [
        ({"steps": 24}, {}, "determine only"),
        ({"angles": [[0, angle] for angle in range(0, 180, 9)]}, {}, "only 4 of"),
        ({}, {"calibration": None}, "not calibrated at 450 nm"),
        ({"wavelengths_nm": 500}, {}, "has lights of 450, 550, 650 nm"),
        ({}, {"wavelengths_nm": [450, 550, 650, 700]}, "more wavelengths"),
    ],
)
def test_a_hopeless_plan_is_refused_before_a_shot(tmp_path, section, instrument, message):
    with pytest.raises(RtilabError, match=message):
        capture(Plan(polarimetry=section), rig(**instrument), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_each_rig_is_offered_its_own_plans():
    assert [plan.name for plan in plans_for(rig())] == ["mueller", "mueller-air", "mueller-short"]
    assert [plan.name for plan in plans_for(load_rig("simulated-air"))] == ["mueller-air"]
    assert not any(plan.polarimetry for plan in plans_for(load_rig("simulated")))


def test_a_jam_ends_the_run_and_resume_finishes_it(tmp_path, monkeypatch):
    monkeypatch.setattr("rtilab.acquire.runner.RETRY_WAIT_S", 0)
    with pytest.raises(RtilabError, match="mechanical time-out"):
        capture(GREEN, rig({}, {"jams": [4, *range(10, 99)]}), tmp_path)
    assert 0 < len(CaptureFolder(tmp_path).frames) < 25
    with pytest.raises(RtilabError, match="lacks"):
        reduce_mueller(tmp_path)
    result = capture(GREEN, rig(), tmp_path, resume=True)
    assert worst_error(result.polarimetry) < 0.004
    assert verify(tmp_path) == 25
    monkeypatch.setattr("rtilab.polarimetry.captures.BATCH_BYTES", 72 * 48 * 4 * 7)
    np.testing.assert_allclose(
        reduce_mueller(tmp_path, tmp_path / "results/x").matrices, result.polarimetry.matrices, atol=1e-5
    )


def test_overexposed_pixels_are_left_out(tmp_path):
    image = capture(SHORT, rig({"exposure_s": 0.03}), tmp_path).polarimetry
    true = Spheres(list(MATERIALS), 72, 48).matrices(direction(0, 50), 550)
    kept = image.matrices[:, :, 0, 0, 0] > 0
    assert any("overexposed" in note for note in image.notes)
    assert kept.sum() > 1000
    np.testing.assert_allclose(image.matrices[kept][:, 0], 3 * true[kept], atol=0.005)


async def test_the_console_follows_a_polarimeter(tmp_path):
    app = CaptureApp(Bench(rig()), SHORT, tmp_path, start=True)
    try:
        async with app.run_test() as pilot:
            await until(pilot, lambda: not app.map.is_empty and not app.frame.is_empty)
            assert app.dome.states == ["done"] * 16
    finally:
        app.release()
    assert worst_error(read_mueller(app.folder)) < 0.004
