"""The driver against the settings of real bodies."""

import pytest

from rtilab import Plan, RtilabError, capture, verify
from rtilab.acquire.bench import Bench
from rtilab.acquire.setup.doctor import doctor
from tests.drivers.trees import DIALS, body_of, plugged_in


@pytest.fixture
def trees(data):
    found = {path.stem: path for path in sorted((data / "camera-dumps").glob("*.txt"))}
    assert len(found) == 76
    return found


@pytest.mark.parametrize("maker", ["canon", "fuji", "nikon", "olympus", "panasonic", "sony"])
def test_each_body_shoots_when_set_rightly_and_is_refused_when_not(trees, tmp_path, maker):
    for name in (name for name in trees if name.startswith(maker)):
        body = body_of(trees[name])
        with plugged_in(body, set={"target": "card"}) as rig:
            assert [check for check in doctor(rig, tmp_path) if check.status == "failed"] == [], name
            capture(Plan(dome=True, segment=False), rig, tmp_path / name)
            assert verify(tmp_path / name) == 3
            assert maker == "canon" or not body["files"], f"{name}'s RAM fills up"
            with Bench(rig) as bench:
                for setting, (_, wrong, remedy) in DIALS.items():
                    labels = body["config"].get(setting, [])
                    is_read = setting != "shutterspeed" or "shutterspeed2" not in body["config"]
                    for label in set(wrong).intersection(labels[1:]) if is_read else ():
                        right, labels[0] = labels[0], label
                        (refusal,) = bench.camera.automatic_settings()
                        assert remedy in refusal, (name, label)
                        labels[0] = right


@pytest.mark.parametrize(
    ("name", "changes", "remedy"),
    [
        ("nikon-z6", {"dlighting": "Off"}, "'allow: [tone]'"),
        ("nikon-d5200", {"dlighting": "Auto"}, ""),
        ("canon-eos-r5", {"alomode": "x1"}, "tone optimiser"),
        ("canon-eos-r5", {"alomode": "x1", "whitebalance": "Auto", "imageformat": "RAW"}, ""),
        ("nikon-zf", {"whitebalance": "Automatic", "imagequality": "NEF (Raw)"}, "white balance"),
        ("sony-a7r3a", {"capturetarget": "card"}, "target: card"),
    ],
)
def test_labels_that_mislead(trees, name, changes, remedy):
    body = body_of(trees[name])
    for setting, label in changes.items():
        body["config"].setdefault(setting, [""])[0] = label
    with plugged_in(body) as rig, Bench(rig) as bench:
        assert [remedy in each for each in bench.camera.automatic_settings()] == [True] * bool(remedy)


def test_a_format_whose_label_means_another_is_neither_offered_nor_set(trees):
    with plugged_in(body_of(trees["nikon-zf"])) as rig, Bench(rig) as bench:
        assert "format" not in bench.camera.setting_choices()
        with pytest.raises(RtilabError, match="misnames this camera's formats"):
            bench.camera.change_setting("format", "NEF (Raw)")
