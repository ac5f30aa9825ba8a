import errno
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import rtilab
from rtilab import RtilabError
from rtilab.core.outputs import filling
from tests.builders import RING8, rendered_stack, small_rig


@pytest.fixture(scope="module")
def coin(tmp_path_factory):
    rendered_stack(folder := tmp_path_factory.mktemp("coin"), size=(64, 48))
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def visible(folder):
    return {path.name for path in folder.glob("[!.]*")}


@pytest.mark.parametrize(
    ("command", "bystander"),
    [("normals", "normals.png"), ("export", "plane_1943_spitfire.jpg"), ("segment", "signals.png")],
)
def test_a_file_with_a_name_like_ours_is_left_alone(coin, tmp_path, cli, command, bystander):
    (tmp_path / bystander).write_text("mine")
    assert [cli(command, coin, "-o", tmp_path)[0] for _ in range(2)] == [0, 0]
    assert (tmp_path / bystander).read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "out", "taken"),
    [
        ("segment", "", "classes.csv"),
        ("segment", "", "Summary.JSON"),
        ("normals", "", "albedo.tif"),
        ("export", "", "plane_0.jpg"),
        ("export", "a.ptm", "a.ptm"),
        ("export", "a.rti", "a.rti.json"),
        ("height", "a.tif", "a.tif"),
        ("report", "a.html", "a.html"),
    ],
)
def test_a_file_in_the_way_is_refused_before_any_decoding(
    coin, tmp_path, cli, monkeypatch, command, out, taken
):
    monkeypatch.setattr(rtilab.Stack, "decode", None)
    (tmp_path / taken).write_text("mine")
    before = contents(tmp_path)
    status, _, message = cli(command, coin, "-o", tmp_path / out)
    assert status == 1 and taken in message and "rtilab" in message[8:] and contents(tmp_path) == before


@pytest.mark.parametrize("name", ["a.tif", "a.x3p", "a.html", "a.ptm"])
def test_a_rerun_replaces_a_file_that_stands_alone(coin, tmp_path, cli, name):
    command = {".html": "report", ".ptm": "export"}.get((tmp_path / name).suffix, "height")
    assert cli(command, coin, "-o", tmp_path / name, "--scale", 0.1)[0] == 0
    first = (tmp_path / name).read_bytes()
    assert cli(command, coin, "-o", tmp_path / name, "--scale", 0.1, "--roi", "0,0,40,40")[0] == 0
    assert (tmp_path / name).read_bytes() != first and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("has_ledger", [True, False])
def test_a_rerun_leaves_nothing_stale(coin, tmp_path, has_ledger):
    rtilab.segment_stack(coin, tmp_path, plots=True)
    rtilab.compute_normals(coin, tmp_path, png=True)
    rtilab.export_stack(coin, tmp_path, tiles=True)
    for ledger in [] if has_ledger else list(tmp_path.glob(".rtilab-*")):
        ledger.unlink()
    for folder in (tmp_path, fresh := tmp_path.with_name(f"{tmp_path.name}-fresh")):
        rtilab.segment_stack(coin, folder, method="som")
        rtilab.compute_normals(coin, folder)
        rtilab.export_stack(coin, folder, basis="ptm")
    assert visible(tmp_path) == visible(fresh)


def test_an_edited_result_and_an_input_are_not_replaced(coin, tmp_path):
    rtilab.segment_stack(coin, tmp_path)
    with pytest.raises(RtilabError, match=r"labels\.tif is an input"):
        rtilab.segment_stack(coin, tmp_path, teach=tmp_path / "labels.tif")
    Image.fromarray(np.ones((48, 64), "u1")).save(tmp_path / "labels.tif")
    with pytest.raises(RtilabError, match=r"labels\.tif, which .* changed since"):
        rtilab.segment_stack(coin, tmp_path)


def test_a_capture_is_written_only_under_results(tmp_path, cli):
    rtilab.capture(RING8, small_rig(), home := tmp_path / "cap")
    (tmp_path / "link").symlink_to(home / "frames")
    before, frame = contents(home), next(home.glob("frames/0001.*"))
    for words in (
        ["height", home, "-o", frame.with_suffix(".tif")],
        ["height", home, "-o", tmp_path / "link/new.tif"],
        ["segment", home, "-o", home],
        ["segment", home, "-o", tmp_path / "out", "--save-model", home / "journal.jsonl"],
        ["export", home, "--format", "ptm", "-o", home / "capture.yaml"],
        ["normals", home, "-o", home / "results/../extras"],
    ):
        assert "permanent record" in cli(*words)[2]
    assert contents(home) == before and not (tmp_path / "out").exists()
    assert cli("height", home, "-o", home / "results/height.tif")[0] == 0


def test_a_full_disk_is_a_plain_message_and_costs_nothing(tmp_path):
    with filling(tmp_path, "test") as scratch:
        (scratch / "a.txt").write_text("old")
    before = contents(tmp_path)
    with pytest.raises(RtilabError, match="is full"), filling(tmp_path, "test") as scratch:
        (scratch / "a.txt").write_text("new")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert contents(tmp_path) == before


def test_a_killed_runs_scratch_goes_but_not_a_running_ones(tmp_path):
    script = f"""
import os
from rtilab.core.outputs import filling
with filling({str(tmp_path)!r}, "test") as scratch:
    (scratch / "half").touch()
    os._exit(9)
"""
    subprocess.run([sys.executable, "-c", script], check=False)
    (tmp_path / ".partial-notes").mkdir()
    assert len(list(tmp_path.glob(".partial-*/new/half"))) == 1
    with filling(tmp_path, "one") as running:
        (running / "a").touch()
        with filling(tmp_path, "other") as second:
            (second / "b").touch()
    assert [path.name for path in tmp_path.glob(".partial-*")] == [".partial-notes"]
    assert visible(tmp_path) == {"a", "b"}


def test_a_ledger_cannot_reach_out_of_its_folder(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (out := tmp_path / "out").mkdir()
    (out / "link").symlink_to(tmp_path)
    files = dict.fromkeys(["../mine", "link/mine", str(tmp_path / "mine")])
    (out / ".rtilab-test.json").write_text(json.dumps({"kind": "test", "files": files}))
    with filling(out, "test"):
        pass
    assert (tmp_path / "mine").exists()


@given(
    st.lists(st.tuples(st.sampled_from(["user", "one", "two"]), st.sets(st.sampled_from("abcd"))), max_size=8)
)
def test_no_order_of_runs_and_edits_loses_a_users_file(tmp_path_factory, steps):
    folder, mine = tmp_path_factory.mktemp("out"), {}
    for number, (writer, names) in enumerate(steps):
        if writer == "user":
            for name in names:
                (folder / name).write_text(mine.setdefault(name, f"user {number}"))
            continue
        try:
            with filling(folder, writer) as scratch:
                for name in names:
                    (scratch / name).write_text(writer)
        except RtilabError:
            assert names & mine.keys()
        else:
            assert {name for name in visible(folder) if (folder / name).read_text() == writer} == names
        assert {name: (folder / name).read_text() for name in mine} == mine
