import json

import numpy as np
import pytest
import tifffile
import yaml

from rtilab.acquire.bench import Bench
from rtilab.acquire.capture import capture
from rtilab.acquire.plan import Plan
from rtilab.acquire.rig import load_rig
from rtilab.acquire.setup.calibrate import calibrate
from rtilab.acquire.setup.measure import scale_of
from rtilab.batch.finding import stacks
from rtilab.core.errors import RtilabError
from rtilab.stack.lights import angles, rings
from rtilab.stack.opening import open_stack
from rtilab.stack.spheres.finding import Sphere
from rtilab.stack.spheres.highlights import SphereView
from rtilab.stack.spheres.mirror import degrees_between, light_directions
from tests.builders import dome, rendered_stack, ring

PROFILE = """\
# Our dome. Do not touch!
dome: {driver: simulated}
camera: {driver: simulated, scene: sphere, width: 300, height: 240, exposure_s: 0.008,
         misplaced_deg: 4, gain_spread: 0.15, lamp_distance: 8}
lights:
  rings: [{count: 8, elevation: 45}, {count: 4, elevation: 25}]
  list: [{azimuth: 0, elevation: 80, band: uv}]
"""


@pytest.fixture
def profile(tmp_path):
    (path := tmp_path / "dôme 1.yaml").write_text(PROFILE)
    return path


@pytest.fixture
def hand_held(tmp_path):
    rendered_stack(folder := tmp_path / "hand held", "sphere", dome(4), (240, 200))
    (folder / "lights.lp").unlink()
    (folder / ".DS_Store").write_text("")
    return folder


def test_a_rig_is_measured_and_its_captures_use_the_result(profile, tmp_path):
    calibrate(rig=profile, card=True, sphere_mm=18)
    rig = load_rig(profile)
    truth = list(map(Bench(rig).camera.true_led, rig.nominal_leds[:12]))
    true_directions, true_gains = np.array([led.direction for led in truth]), [led.gain for led in truth]
    assert (
        degrees_between(np.array([led.direction for led in rig.nominal_leds[:12]]), true_directions).mean()
        > 2
    )
    assert degrees_between(np.array([led.direction for led in rig.leds[:12]]), true_directions).max() < 1.5
    assert [led.gain for led in rig.leds[:12]] == pytest.approx(true_gains / np.median(true_gains), rel=0.05)
    # The logarithm of the inverse cube slopes by 3 cos(elevation) / distance towards the lamp.
    slopes = np.array([led.falloff[:2] for led in rig.leds[:12]])
    assert slopes == pytest.approx(3 / 8 * true_directions[:, :2], abs=0.02)
    assert rig.scale_mm == pytest.approx(18 / 72, rel=0.02)
    assert rig.leds[12] == rig.nominal_leds[12]
    assert profile.read_text() == PROFILE

    plan = Plan(ring={"count": 8, "elevation": 45}, segment=False)
    folder = capture(plan, profile, tmp_path / "object").folder
    calibrate(rig=profile, sphere=False, length="0,0,300,400,50")
    assert load_rig(profile).scale_mm == 0.1
    assert load_rig(profile).leds == rig.leds
    stack = open_stack(folder)
    assert stack.lights.source.startswith("calibration of rig dôme 1 on 20")
    assert stack.lights.directions == pytest.approx(np.array([led.direction for led in rig.leds[:8]]))
    assert (list(stack.lights.gains), stack.scale_mm) == ([led.gain for led in rig.leds[:8]], rig.scale_mm)


def test_rings_survive_a_calibration_far_from_the_drawing(profile):
    lights = [{"address": address, "azimuth": 3, "elevation": 20 + 5 * address} for address in range(12)]
    stored = {"rtilab": "0", "created": "2030-01-01", "lights": lights}
    profile.with_suffix(".calibration.yaml").write_text(yaml.safe_dump(stored))
    assert Plan(ring={"count": 4, "elevation": 45}).light_numbers(load_rig(profile)) == [1, 3, 5, 7]
    profile.with_suffix(".calibration.yaml").write_text(yaml.safe_dump(stored | {"format": 2}))
    with pytest.raises(RtilabError, match=r"calibration\.yaml.*upgrade"):
        load_rig(profile)


def test_a_hand_held_stack_gets_a_light_list_that_is_never_replaced(hand_held, cli):
    status, out, _ = cli("calibrate", hand_held, "--json")
    assert status == 0
    assert min(light["confidence"] for light in json.loads(out)["lights"]) > 0.9
    assert degrees_between(open_stack(hand_held).lights.directions, dome(4)).max() < 1.5
    assert (hand_held / "calibration/check.png").is_file()
    written = (hand_held / "lights.lp").read_text()
    assert cli("calibrate", hand_held, "--circle", "120;100;31,5", "-o", hand_held)[0] == 0
    assert (
        (hand_held / "lights.lp").read_text() == written != (hand_held / "calibration/lights.lp").read_text()
    )


def test_a_frame_whose_flash_failed_is_left_out(hand_held):
    tifffile.imwrite(hand_held / "003.tif", np.zeros((200, 240, 3), "u2"), photometric="rgb")
    result = calibrate(hand_held)
    assert result.notes == ["no clear highlight in 003.tif: left out of lights.lp"]
    assert len(open_stack(hand_held)) == 11


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--circle", "1,2"], "expected X,Y,R"),
        (["--circle", "900,5,20"], "outside the 240 × 200 frame"),
        (["--circle", "120,100,-3"], "radius is 4 to 240"),
        (["--circle", "20,20,15"], "check-refused.png"),
        (["--length", "5,5,5,5,10"], "two different points"),
        (["--sphere-mm", "nan"], "must be above 0"),
        (["--no-sphere"], "nothing to measure"),
        (["--no-sphere", "--card"], "needs a sphere or --rig"),
        (["--rig", "simulated"], "rtilab init"),
    ],
)
def test_bad_choices_are_refused(hand_held, cli, arguments, message):
    status, _, error = cli("calibrate", hand_held, *arguments)
    assert (status, message in error) == (1, True), error
    assert not (hand_held / "lights.lp").exists()


def test_an_object_passes_neither_for_a_sphere_nor_for_a_card(tmp_path):
    rendered_stack(tmp_path, "coin", ring(8))
    with pytest.raises(RtilabError, match="no mirror sphere"):
        calibrate(tmp_path)
    with pytest.raises(RtilabError, match="do not show a card"):
        calibrate(tmp_path, sphere=False, card=True)


@pytest.mark.parametrize(
    "length", ["0,0,30,40,2.5", "0 0 30 40 2.5", "0; 0; 30; 40; 2,5", (30, 40, 0, 0, 2.5)]
)
def test_lengths_as_people_type_them(length):
    assert scale_of(length) == 0.05


def test_perspective_and_near_lights_are_undone():
    """The highlight is found here as the shortest path from lamp to camera, by brute force."""
    lamps, camera, radius = 1500 * dome(4), np.array([0, 0, 2000.0]), 40
    normals = np.random.default_rng(0).normal(size=(200_000, 3))
    normals = np.column_stack([normals[:, :2], abs(normals[:, 2])]) / np.linalg.norm(normals, axis=1)[:, None]

    def view(x, y):
        def seen(point):
            return complex(499.5, 399.5) + complex(point[0], -point[1]) * camera[2] / (camera[2] - point[2])

        surface = np.array([x, y, radius]) + radius * normals
        back = np.linalg.norm(surface - camera, axis=1)
        spots = [seen(surface[(np.linalg.norm(surface - lamp, axis=1) + back).argmin()]) for lamp in lamps]
        centre = seen([x, y, radius])
        stretch = (1 + np.hypot(1, np.hypot(x, y) / 1960)) / 2
        sphere = Sphere(centre.real, centre.imag, radius * 2000 / 1960 * stretch)
        return SphereView(sphere, np.array(spots), np.ones(12), None, 0, 1)

    def error(views, focal, dome_radius):
        return degrees_between(light_directions(views, (1000, 800), focal, dome_radius)[0], dome(4)).mean()

    corner, opposite = view(400, 300), view(-400, -250)
    assert error([corner], None, None) > 5
    assert error([corner], 2000, 1500) < 1
    assert error([corner, opposite], None, None) < 1.5


def test_the_diligent_ball_and_the_marble_agree_with_their_lists(data, tmp_path):
    for name, degrees in (("diligent-ball", 0.7), ("marble", 2.2)):
        rows = calibrate(data / "stacks" / name, tmp_path / name).rows
        assert min(row["confidence"] for row in rows) > 0.8
        assert np.mean([row["moved"] for row in rows]) < degrees


def test_two_small_spheres_in_a_wide_view_give_the_rings_of_the_dome(data, tmp_path):
    result = calibrate(data / "stacks/one-birr", tmp_path)
    assert len(result.spheres) == 2
    assert min(row["confidence"] for row in result.rows) > 0.5
    assert [len(each) for each in rings(result.lights.directions, 4)] == [14, 12, 10, 5]
    assert angles(result.lights.directions)[1].min() > 5


def test_a_folder_with_a_sphere_needs_no_list_and_one_without_says_so(hand_held, cli):
    assert degrees_between(open_stack(hand_held).lights.directions, dome(4)).max() < 1.5
    assert not list(hand_held.glob("*.lp"))
    rendered_stack(bare := hand_held / "bare", "rust", dome(2), (64, 48))
    (bare / "lights.lp").unlink()
    assert (stacks(hand_held), stacks(bare)) == ([hand_held], [])
    assert "shows no mirror sphere" in cli("normals", bare, "-o", bare / "out")[2]


def test_a_second_run_corrects_its_own_list_and_a_wrong_circle_lowers_the_confidence(hand_held):
    [sphere] = calibrate(hand_held).spheres
    calibrate(hand_held, highlights=[f"002.tif,{sphere.x},{sphere.y}"])
    assert open_stack(hand_held).lights.directions[2] == pytest.approx([0, 0, 1], abs=0.02)
    wrong = calibrate(hand_held, circles=[(sphere.x + 5, sphere.y, 1.3 * sphere.radius)])
    assert max(row["confidence"] for row in wrong.rows) < 0.5 and "circle may be wrong" in wrong.notes[0]


@pytest.mark.parametrize("name", ["chrome-on-black", "harvard-pig1"])
def test_real_spheres_with_faint_rims(data, tmp_path, name):
    calibrate(data / "spheres" / name, tmp_path)
    found, truth = (
        {row[0]: np.array(row[1:], float) for row in map(str.split, path.read_text().splitlines()[1:])}
        for path in (tmp_path / "lights.lp", data / "spheres" / name / "truth/lights.txt")
    )
    assert np.mean([degrees_between(found[frame], light) for frame, light in truth.items()]) < 1.6
