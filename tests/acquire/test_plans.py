import numpy as np
import pytest

from rtilab import Plan, RtilabError, capture, dry_run, load_plan, load_rig
from rtilab.acquire.bench import Bench
from rtilab.stack.images import write_png
from tests.builders import small_rig


@pytest.mark.parametrize(
    ("name", "count", "z"), [("ring24", 24, 0.7071), ("ring27", 27, 0.5), ("ring10", 10, 0.5)]
)
def test_the_papers_rings_are_bundled(name, count, z):
    shots = load_plan(name).shots(load_rig("simulated"))
    assert [round(shot.direction[2], 4) for shot in shots] == [z] * count


def test_a_missing_ring_lists_those_present():
    with pytest.raises(RtilabError, match="no ring of 24 at 45°; it has 8 at 45°"):
        load_plan("ring24").shots(small_rig())


def test_uv_fires_only_when_named():
    assert Plan(dome=True).light_numbers(small_rig()) == list(range(1, 9))
    assert Plan(dome=True, band="uv").light_numbers(small_rig()) == [9]
    assert Plan(lights=[9, 1]).light_numbers(small_rig()) == [9, 1]


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        ({"widht": 3}, "camera: unknown key 'widht': did you mean 'width'"),
        ({"driver": "gphoto"}, "mean 'gphoto2'"),
    ],
)
def test_drivers_check_their_settings(camera, message):
    with pytest.raises(RtilabError, match=message):
        Bench(small_rig(camera))


@pytest.mark.parametrize("start", [capture, dry_run])
@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        ({"roi": "100,0,30,30"}, "leaves the 120 × 96 frame"),
        ({"mask": "small.png"}, "is 12 × 9, but the frames are 120 × 96"),
        ({"teach": "absent.png"}, "absent.png: No such file"),
        ({"model": "small.png"}, "model"),
    ],
)
def test_an_unsuitable_analysis_is_refused_before_shooting(tmp_path, monkeypatch, start, analysis, message):
    monkeypatch.chdir(tmp_path)
    write_png(tmp_path / "small.png", np.ones((9, 12), "u1"))
    with pytest.raises(RtilabError, match=f"analysis: .*{message}"):
        start(Plan(dome=True, analysis=analysis), small_rig(), "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("speed", "seconds"), [("250ms", 0.25), ("250 ms", 0.25), ('0"5', 0.5), ("0,25 s", 0.25), ("2m", 120)]
)
def test_bands_and_speeds_as_people_type_them(tmp_path, speed, seconds):
    (path := tmp_path / "plan.yaml").write_text(f"dome: true\nbands: UV, IR\nshutter:\n  uv: {speed}\n")
    assert (load_plan(path).bands, load_plan(path).shutter) == (("uv", "ir"), {"uv": seconds})


@pytest.mark.parametrize(
    ("line", "message"), [("bracket: [-1,5, -3]", r"write -1\.5"), ("shutter: 1/60", "{white: 1/60}")]
)
def test_an_ambiguous_exposure_is_refused_with_the_remedy(tmp_path, line, message):
    (path := tmp_path / "plan.yaml").write_text(f"dome: true\n{line}\n")
    with pytest.raises(RtilabError, match=message):
        load_plan(path)
