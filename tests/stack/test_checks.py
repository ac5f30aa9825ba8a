"""Stacks as they are really shot: each fault is repaired to the right value, or refused by its cause."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from rtilab import Stack, compute_normals, open_stack
from rtilab.core.errors import RtilabError
from rtilab.stack.encoding import linear_to_srgb, to_display
from rtilab.stack.light_list import format_lp
from rtilab.stack.planes import Layers, Planes
from rtilab.stack.region import Region
from rtilab.stack.spheres.mirror import degrees_between
from tests.builders import dome

LIGHTS, SIDE = dome(8), 160


def _surface():
    rng = np.random.default_rng(0)
    down, across = np.gradient(14 * ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE)), 3))
    normals = np.dstack([-across, down, np.ones_like(down)])
    paint = 0.5 + 0.6 * ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE)), 1.5)
    return normals / np.linalg.norm(normals, axis=2, keepdims=True), paint


NORMALS, PAINT = _surface()
FRAMES = np.float32((np.moveaxis(NORMALS @ LIGHTS.T, 2, 0) * PAINT).clip(0, 1))


def fitted(frames, lights=LIGHTS, **options):
    source = Stack.from_arrays(frames, lights) if isinstance(frames, np.ndarray) else frames
    result = compute_normals(source, dome_radius=np.inf, **options)
    return degrees_between(result.normals, NORMALS).mean(), result


def moved(frame, shift, degrees=0):
    return ndimage.shift(ndimage.rotate(frame, degrees, reshape=False, mode="reflect"), shift, mode="reflect")


def test_a_still_stack_is_left_untouched():
    stack = Stack.from_arrays(FRAMES, LIGHTS).checked()
    assert (stack.steps, stack.notes, len(stack)) == ((), (), len(LIGHTS))


@pytest.mark.parametrize(("shift", "degrees"), [((3, -4), 0), ((0.8, 0.6), 0), ((17, 9), 1.5)])
def test_a_bump_is_undone_out_to_the_edges_and_the_frames_before_it_stay(shift, degrees):
    frames = np.array([*FRAMES[:13], *(moved(frame, shift, degrees) for frame in FRAMES[13:])])
    error, result = fitted(frames)
    assert error < fitted(FRAMES)[0] + 0.3 < fitted(frames, no_align=True)[0]
    assert result.summary()["corrections"] == ["alignment"]
    light = Stack.from_arrays(frames, LIGHTS).light()
    assert (light.values[:13] == FRAMES[:13]).all() and light.is_missing[13:].any(axis=(1, 2)).all()


def test_shaken_frames_end_up_where_the_first_lies():
    rng = np.random.default_rng(1)
    frames = np.array([FRAMES[0], *(moved(f, rng.normal(0, 1.5, 2), rng.normal(0, 0.2)) for f in FRAMES[1:])])
    normals = fitted(frames)[1].normals
    assert degrees_between(normals, NORMALS)[8:-8, 8:-8].mean() < fitted(FRAMES)[0] + 0.6


def test_a_frame_of_something_else_is_refused_by_name():
    frames = FRAMES.copy()
    frames[10] = frames[10, ::-1, ::-1]
    with pytest.raises(RtilabError, match="frame 11 cannot be aligned"):
        fitted(frames)
    assert fitted(frames, skip="frame 11")[0] < 0.5


@pytest.mark.parametrize("room", [0.002, 0.04])
def test_dead_flashes_and_copies_are_left_out(room):
    frames = FRAMES + np.float32(room * PAINT)
    frames[[17, 18]], frames[3] = room * PAINT, frames[12]
    stack = Stack.from_arrays(frames, LIGHTS)
    assert fitted(stack)[1].summary()["left_out"] == ["frame 4", "frame 18", "frame 19"]
    assert len(stack.light().values) == len(stack.light().lights) == 21
    with pytest.raises(RtilabError, match="did not fire"):
        stack.light(frames=[17])


@pytest.mark.parametrize(
    ("lights", "cause"),
    [
        (np.random.default_rng(0).permutation(LIGHTS), "wrong frames"),
        (LIGHTS * [1, -1, 1], "mirrored"),
        (LIGHTS[:, [1, 0, 2]], "mirrored"),
        (
            np.roll(LIGHTS.reshape(3, 8, 3), -1, axis=1).reshape(-1, 3),
            "turned anticlockwise by about 4[3-7]°",
        ),
    ],
)
def test_lights_that_do_not_fit_are_refused_where_directions_matter(lights, cause):
    with pytest.raises(RtilabError, match=cause):
        fitted(FRAMES, lights)
    assert fitted(FRAMES, lights, trust_lights=True)[0] > 5
    planes = Planes.read(
        Stack.from_arrays(FRAMES, lights), Region(0, 0, 9, 9), Layers(needs_directions=False)
    )
    assert not planes.lights.are_known and not planes.stack.steps


@pytest.mark.parametrize(
    "stored",
    [
        np.uint16(FRAMES * 4095 + 0.5),
        FRAMES * 255,
        np.float32(to_display(FRAMES)),
        np.uint16(linear_to_srgb(FRAMES) * 65535),
        np.uint16(to_display(FRAMES)) * 257,
    ],
)
def test_values_are_read_as_they_were_meant(stored):
    assert abs(Stack.from_arrays(stored, LIGHTS).light().values - FRAMES).max() < 0.006


def test_the_light_of_a_room_is_not_taken_for_a_gamma():
    stack = Stack.from_arrays(np.uint16((0.7 * FRAMES + 0.25 * PAINT) * 65535), LIGHTS)
    assert stack.checked().info.encoding.name == "linear"


def test_a_pixel_is_fitted_to_the_frames_that_have_it():
    frames = FRAMES.copy()
    frames[::2, :, :20], frames[:, :5] = np.nan, np.nan
    normals = fitted(frames)[1].normals
    assert not normals[:5].any() and degrees_between(normals, NORMALS)[5:, :20].mean() < 0.5


def test_exposures_in_the_exif_are_divided_out(tmp_path):
    names = [f"{number}.jpg" for number in range(len(FRAMES))]
    for number, frame in enumerate(FRAMES):
        seconds, iso = (0.01, 0.005, 0.0025)[number % 3], (100, 200)[number % 5 == 1]
        exif = Image.Exif()
        exif.get_ifd(0x8769).update({0x829A: seconds, 0x8827: iso})
        Image.fromarray(to_display(frame * seconds * iso / 2)).save(
            tmp_path / names[number], quality=98, exif=exif
        )
    (tmp_path / "lights.lp").write_text(format_lp(names, LIGHTS))
    assert fitted(tmp_path)[0] < 1
    assert [frame.name for frame in open_stack(tmp_path, skip=["2?.JPG", "3,4"]).left_out] == [
        *names[3:5],
        *names[20:],
    ]


@pytest.mark.parametrize(
    "name", ["scenes/varnish", "scenes/brushed", "stacks/diligent-ball", "objects/tiles"]
)
def test_sound_stacks_that_are_hard_to_judge_pass_unchanged(data, name):
    stack = open_stack(data / name)
    assert stack.checked().notes == stack.notes
