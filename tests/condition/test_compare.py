import csv
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image
from scipy import ndimage

from rtilab import RtilabError, compare_stacks, run_batch
from rtilab.condition.series import earliest_first, visits_in
from rtilab.stack.light_list import format_lp
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.scene import Canvas
from tests.batch.trees import tiny_stack
from tests.builders import dome, rendered_stack, ring
from tests.condition.objects import blotches, distance_from, photographed

SHAPE = 200, 200
PLACES = {"colour": (70, 70), "gloss": (130, 80), "relief": (100, 135)}
QUICK = {"method": "kmeans-std", "classes": 2}
OTHER_DOME = np.concatenate([ring(7, 28), ring(7, 50), ring(5, 68)])


def painting(seed=0, stain=0, is_worn=False, degrees=0, zoom=1, **how):
    heights, shine = 0.6 * blotches(SHAPE, 3, seed), np.full(SHAPE, 0.12)
    colours = np.where(blotches(SHAPE, 9, seed + 1)[..., None] > 0, [0.5, 0.3, 0.2], [0.2, 0.3, 0.5])
    colours[distance_from(SHAPE, *PLACES["colour"]) < stain] *= [0.6, 0.9, 0.5]
    if is_worn:
        shine[distance_from(SHAPE, *PLACES["gloss"]) < 15] = 0
        heights += 0.7 * blotches(SHAPE, 1.5, 9) * (distance_from(SHAPE, *PLACES["relief"]) < 15)
    cos, sin = np.cos(np.radians(degrees)) / zoom, np.sin(np.radians(degrees)) / zoom
    matrix = np.array([[cos, sin], [-sin, cos]])
    move = partial(ndimage.affine_transform, matrix=matrix, offset=100 - matrix @ [100, 100], mode="mirror")
    colours = np.dstack([move(ndimage.gaussian_filter(colours[..., channel], 1)) for channel in range(3)])
    return photographed(move(heights) * zoom, colours, shine=move(shine), scale=0.1, **how)


@pytest.mark.parametrize(("degrees", "zoom"), [(200, 1.25), (75, 0.8)])
def test_each_kind_of_change_is_found_after_a_turn_under_another_dome(degrees, zoom):
    after = painting(0, 15, True, degrees, zoom, lights=OTHER_DOME, exposure=0.6)
    found = compare_stacks([painting(), after], **QUICK)
    pose = found.visits[-1]
    assert (pose["turn_deg"] % 360, pose["zoom"]) == pytest.approx((degrees, zoom), rel=0.005)
    assert pose["exposure"] == pytest.approx(0.6, rel=0.05)
    assert sorted(row["kind"] for row in found.changes) == sorted(PLACES)
    for row in found.changes:
        middle = row["x"] + row["box_width"] / 2, row["y"] + row["box_height"] / 2
        assert middle == pytest.approx(PLACES[row["kind"]], abs=4)
        assert row["area_mm2"] == pytest.approx(np.pi * 1.5**2, rel=0.35)


def test_another_object_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(RtilabError, match="does not show the same object"):
        compare_stacks([painting(), painting(5)], tmp_path / "out", **QUICK)
    assert not (tmp_path / "out").exists()


def test_a_series_gives_a_curve_even_when_most_of_the_object_changes(tmp_path):
    radii = 0, 30, 80, 110
    visits = [painting(stain=radius) for radius in radii]
    found = compare_stacks(visits, tmp_path, **QUICK)
    compared = tifffile.imread(tmp_path / "change.tif") > 0
    stained = [(compared & (distance_from(SHAPE, 70, 70) < radius)).sum() / 100 for radius in radii]
    with (tmp_path / "visits.csv").open() as file:
        assert [float(row["changed_mm2"]) for row in csv.DictReader(file)] == pytest.approx(stained, rel=0.1)
    assert np.sum(list(found.curves()["Classes"].values()), axis=0) == pytest.approx(
        compared.sum() / 100, 0.01
    )
    chart = np.array(Image.open(tmp_path / "areas.png").convert("RGB"))
    assert (chart == found.label_map().palette()[2]).all(axis=2).any()
    assert f"<td>{found.classes['class 1'].description}</td>" in (tmp_path / "compare.html").read_text()


def test_a_change_of_half_the_object_or_more_is_not_taken_for_exposure():
    found = compare_stacks([painting(), painting(stain=100, exposure=0.8)], **QUICK)
    labels = found.label_map().labels
    assert ((labels == 2) == (distance_from(SHAPE, 70, 70) < 100))[labels > 0].mean() > 0.97
    assert found.visits[-1]["exposure"] == pytest.approx(0.8, rel=0.05)


def test_a_mark_on_the_backdrop_is_no_change_of_the_object(tmp_path):
    before, canvas = build_scene("coin", 240, 160), Canvas(240, 160, 0)
    is_marked = np.minimum(np.hypot(canvas.x + 1.2, canvas.y), np.hypot(canvas.x + 0.7, canvas.y)) < 0.12
    after = replace(before, labels=np.where(is_marked, 4, before.labels).astype("u1"))
    for name, scene in (("before", before), ("after", after)):
        rendered_stack(tmp_path / name, scene, dome(6))
    for keep, lefts in (((), [54]), ("backdrop", [14, 54])):
        found = compare_stacks(tmp_path, keep=keep)
        assert sorted(row["x"] for row in found.changes) == pytest.approx(lefts, abs=5)
        assert any("set aside" in note for note in found.notes) != bool(keep)


def test_a_change_of_the_whole_object_is_told():
    found = compare_stacks([painting(), painting(stain=999)], **QUICK)
    assert any("the hue differs" in note for note in found.notes)


def test_before_comes_first_and_numbers_count_up(tmp_path):
    for name in ("after cleaning", "day 10", "day 2", "afternoon", "Before cleaning"):
        tiny_stack(tmp_path / name)
    assert [path.name for path in earliest_first(visits_in(tmp_path))] == [
        "Before cleaning",
        "afternoon",
        "day 2",
        "day 10",
        "after cleaning",
    ]
    with pytest.raises(RtilabError, match="two stacks or more"):
        compare_stacks(tmp_path / "day 2")


def test_visits_and_their_curve_follow_the_cameras_clock(tmp_path):
    for name, day, stain in (("march", "03:01", 30), ("january", "01:01", 0), ("february", "02:01", 15)):
        (folder := tmp_path / name).mkdir()
        visit, exif = painting(stain=stain, lights=dome(3)), Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2026:{day} 12:00:00"
        names = [f"{index}.jpg" for index in range(len(visit))]
        for index, frame in enumerate(names):
            shown = (255 * (visit.read(index) / 65535) ** (1 / 2.2)).astype("u1")
            Image.fromarray(shown).save(folder / frame, quality=98, exif=exif.tobytes())
        (folder / "lights.lp").write_text(format_lp(names, visit.lights.directions))
    rows = compare_stacks(tmp_path, tmp_path / "out", **QUICK).visits
    assert [(row["stack"], row["hours"] / 24) for row in rows] == [
        ("january", 0),
        ("february", 31),
        ("march", 59),
    ]
    assert rows[0]["changed_px2"] < rows[1]["changed_px2"] < rows[2]["changed_px2"]
    backwards = compare_stacks([tmp_path / "march", tmp_path / "january"], **QUICK).visits
    assert [row["hours"] for row in backwards] == [None, None]


@pytest.mark.parametrize("name", ["tablet", "unchanged"])
def test_a_batch_compares_the_path_traced_visits(data, tmp_path, name):
    [item] = run_batch("compare", data / "visits", tmp_path, match=name, **QUICK).items
    truth = np.array(Image.open(data / "visits" / name / "truth/change.png"))
    found = tifffile.imread(tmp_path / item.folder / "change.tif")
    for kind in np.unique(truth[truth > 0]):
        assert (found[truth == kind] == kind).mean() > (0.997 if kind == 1 else 0.9)
    assert item.values["changes"] == (6 if name == "tablet" else 0)
