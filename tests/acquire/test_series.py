import json
import shutil
from datetime import datetime
from types import SimpleNamespace

import pytest
import yaml

from rtilab import Plan, RtilabError, capture, verify
from rtilab.acquire.series import capture_series
from rtilab.stack.capture_folder import CaptureFolder
from tests.builders import small_rig


def plan(**keys):
    return Plan(lights=[1, 3, 5], segment=False, **keys)


@pytest.fixture
def rig_file(tmp_path):
    def write(**camera):
        profile = small_rig(camera).model_dump(mode="json", exclude_defaults=True)
        (tmp_path / "rig.yaml").write_text(yaml.safe_dump(profile))
        return tmp_path / "rig.yaml"

    return write


def test_objects_are_asked_for_in_turn_and_resume_where_they_stopped(tmp_path):
    listed, asked = plan(objects=["Coin/1", {"name": "nail", "notes": "bent"}, 17]), []
    first = capture_series(listed, small_rig(), tmp_path, place=asked.append)
    next(first)
    first.close()
    with pytest.raises(RtilabError, match="resume=True"):
        next(capture_series(listed, small_rig(), tmp_path, place=asked.append))
    results = list(capture_series(listed, small_rig(), tmp_path, place=asked.append, resume=True))
    assert [each.name for each in asked] == ["Coin/1", "nail", "17"]
    assert [each.folder.name for each in results] == ["0001-Coin-1", "0002-nail", "0003-17"]
    assert [verify(each.folder) for each in results] == [3, 3, 3]
    assert CaptureFolder(results[1].folder).manifest.object.notes == "bent"


def test_objects_need_someone_to_change_them(tmp_path):
    with pytest.raises(RtilabError, match="needs a terminal"):
        next(capture_series(plan(objects=["a", "b"]), small_rig(), tmp_path))
    with pytest.raises(RtilabError, match="capture_series"):
        capture(plan(objects=["a", "b"]), small_rig(), tmp_path)


def test_a_timer_spaces_the_captures(tmp_path):
    results = capture_series(plan(repeat={"count": 2, "every_s": "1,2"}), small_rig(), tmp_path)
    first, second = (datetime.fromisoformat(CaptureFolder(each.folder).manifest.created) for each in results)
    assert (second - first).total_seconds() >= 1.19


def test_a_dry_run_predicts_and_touches_nothing(tmp_path, cli, rig_file):
    arguments = "capture", "dome", "--rig", rig_file(file="tiff", shot_s=0.05), "-o", tmp_path / "out"
    planned = json.loads(cli(*arguments, "--dry-run", "--json")[1])
    assert "8 shots" in cli(*arguments, "--dry-run")[1] and not (tmp_path / "out").exists()
    done = json.loads(cli(*arguments, "--json")[1])
    assert (done["outcome"], done["frames"], done["faults"]) == ("complete", 8, [])
    assert [step["frame"] - 1 for step in planned["steps"]] == list(CaptureFolder(tmp_path / "out").frames)
    size = sum(path.stat().st_size for path in tmp_path.glob("out/frames/*.tif"))
    assert planned["bytes"] == pytest.approx(size, rel=0.05)


def test_json_reports_a_failure(tmp_path, cli, rig_file):
    rig = rig_file(faults={"resized_after": 3})
    status, out, err = cli("capture", "dome", "--rig", rig, "-o", tmp_path / "out", "--json")
    report = json.loads(out)
    assert (status, report["outcome"], report["frames"]) == (1, "failed", 3)
    assert "60 × 48" in report["faults"][0]["message"]
    assert report["error"] in err


def test_a_disk_without_room_is_refused_before_shooting(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10_000))
    with pytest.raises(RtilabError, match="MB free"):
        capture(plan(), small_rig(), tmp_path / "out")
    assert not (tmp_path / "out").exists()
