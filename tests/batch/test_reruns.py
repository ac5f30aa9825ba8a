import os
import shutil

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

from rtilab import RtilabError, capture
from rtilab.batch import planning, worker
from rtilab.batch.api import run_batch
from rtilab.batch.inputs import is_large
from rtilab.stack.images import write_png
from tests.batch.trees import contents, statuses, table, tiny_stack, write_maps
from tests.builders import RING8, small_rig

pytestmark = pytest.mark.usefixtures("in_process")


def redone(*arguments, **options):
    batch = run_batch(*arguments, **options)
    assert not batch.failed
    return [item.name for item in batch.items if item.status == "done"]


def write_mask(path, columns, shape=(24, 32)):
    write_png(path, np.broadcast_to(np.arange(shape[1]) < columns, shape).astype("u1") * 255)


def test_only_what_changed_is_redone(tree, out):
    a, b = tiny_stack(tree / "a"), tiny_stack(tree / "b", 1)
    assert redone("normals", tree, out) == ["a", "b"]
    first = contents(out)
    assert redone("normals", tree, out, png=False, roi=None) == [] and contents(out) == first

    (a / "notes.txt").write_text("not an input")
    (a / "000.tif").touch()
    assert redone("normals", tree, out) == []

    before = (b / "001.tif").stat()
    (b / "001.tif").write_bytes((a / "001.tif").read_bytes())
    os.utime(b / "001.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (b / "001.tif").stat().st_size == before.st_size
    assert redone("normals", tree, out) == ["b"]

    (a / "lights.lp").write_text((a / "lights.lp").read_text().replace("0.707107", "0.7"))
    assert redone("normals", tree, out) == ["a"]
    assert redone("normals", shutil.move(tree, moved := tree.with_name("moved")), out) == []
    assert redone("normals", moved, out, redo=True) == ["a", "b"]


def test_options_their_files_and_the_version_count(tree, out, tmp_path, monkeypatch):
    tiny_stack(tree / "a")
    write_mask(mask := tmp_path / "mask.png", 20)
    assert redone("normals", tree, out, png=True) == ["a"]
    assert redone("normals", tree, out, mask=mask) == ["a"] and not list(out.rglob("normals.png"))
    monkeypatch.chdir(tmp_path)
    assert redone("normals", tree.name, out.name, mask="mask.png") == []
    write_mask(mask, 10)
    assert redone("normals", tree, out, mask=mask) == ["a"]
    monkeypatch.setattr(planning, "VERSION", "99")
    with pytest.raises(RtilabError, match="install 99 on every machine"):
        run_batch("normals", tree, out, mask=mask)
    monkeypatch.setattr(worker, "VERSION", "99")
    assert redone("normals", tree, out, mask=mask) == ["a"]


def test_frames_outside_the_lists_folder_count(tree, out, tmp_path):
    frames = tiny_stack(tmp_path / "elsewhere")
    (tree / "a.lp").write_text((frames / "lights.lp").read_text().replace("\n00", "\n../elsewhere/00"))
    assert redone("normals", tree, out) == ["."]
    tiny_stack(frames, 5)
    assert redone("normals", tree, out) == ["."]


def test_a_captures_own_choices_count_and_verify_always_reads(tree, out, tmp_path):
    capture(RING8, small_rig(), coin := tree / "coin")
    (coin / "analysis.yaml").write_text("method: kmeans-std\nclasses: 2\nmask: keep.png\n")
    write_mask(coin / "keep.png", 100, (96, 120))
    assert redone("segment", tree, out) == ["coin"]
    shutil.rmtree(coin / "results")
    assert redone("segment", tree, out) == []
    write_mask(coin / "keep.png", 60, (96, 120))
    assert redone("segment", tree, out) == ["coin"]
    (coin / "analysis.yaml").write_text("method: kmeans-std\nclasses: 3\n")
    assert redone("segment", tree, out) == ["coin"] and table(out)["coin"]["classes"] == "3"

    shutil.copytree(coin, tree / "lost")
    assert [redone("verify", tree, tmp_path / "checked") for _ in range(2)] == [["coin", "lost"]] * 2
    (tree / "lost/capture.yaml").unlink()
    next((coin / "frames").glob("0003.*")).write_bytes(b"rot")
    errors = [item.error for item in run_batch("verify", tree, tmp_path / "checked").failed]
    assert "has changed" in errors[0] and "no capture.yaml" in errors[1]


def test_an_altered_capture_is_not_counted_as_done_and_objects_are_named(tree, out):
    capture(RING8.model_copy(update={"segment": False}), small_rig(), coin := tree / "a", name="Denarius")
    (coin / "capture.yaml").write_text((coin / "capture.yaml").read_text().replace("Denarius", "Aureus"))
    (tiny_stack(tree / "b") / "object.yaml").write_text("name: Wax seal\naccession: 1920.10\n")
    for _ in range(2):
        [altered] = run_batch("normals", tree, out).failed
        assert "capture.yaml has changed" in altered.error and table(out)["a"]["status"] == "failed"
    page = (out / "index.html").read_text()
    assert "1 of 2 stacks done" in page and "Wax seal" in page and table(out)["b"]["accession"] == "1920.10"


@pytest.mark.parametrize("name", ["summary.json", "thumbnail.jpg", "item.json"])
@pytest.mark.parametrize("left", [None, b"", b"[1]", b'{"format": 2}'])
def test_missing_or_damaged_outputs_are_made_again(tree, out, name, left):
    batch = run_batch("topo params", write_maps(tree, "a.npy", "b.npy"), out)
    first, file = contents(out), out / batch.items[1].folder / name
    file.unlink() if left is None else file.write_bytes(left)
    (out / "results.csv").unlink()
    assert redone("topo params", tree, out) == ["b.npy"] and contents(out) == first


def test_a_failed_item_keeps_its_old_result_out_of_the_table_and_is_retried(tree, out):
    [_, item] = run_batch("topo params", write_maps(tree, "a.npy", "b.npy"), out).items
    whole, first = (tree / "b.npy").read_bytes(), contents(out / item.folder)
    (tree / "b.npy").write_bytes(whole[:200])
    for _ in range(2):
        assert statuses(run_batch("topo params", tree, out)) == {"a.npy": "skipped", "b.npy": "failed"}
    row = table(out)["b.npy"]
    assert "damaged" in row["error"] and row["Sa"] == "" and contents(out / item.folder) == first
    (tree / "b.npy").write_bytes(whole)
    (tree / "a.npy").unlink()
    assert not run_batch("topo params", tree, out).failed and list(table(out)) == ["b.npy"]


def test_links_litter_and_outputs_in_the_tree(tree, tmp_path):
    write_maps(tree, "z/a.npy", ".hidden/a.npy", "__MACOSX/a.npy", "._a.npy")
    write_maps(tmp_path, "beside.npy", "other disk/b.npy")
    tiny_stack(tree / "stack")
    links = {"z/loop": tree, "self": tree / "self", "up": tmp_path, "alias": tree / "z"}
    for name, target in (links | {"linked": tmp_path / "other disk", "peek": tree / "out/items"}).items():
        (tree / name).symlink_to(target)
    run_batch("height", tree, tree / "heights")
    assert redone("topo params", tree, tree / "out", pixel_size=1) == ["linked/b.npy", "stack", "z/a.npy"]
    again = run_batch("topo params", tree, tree / "out", pixel_size=1)
    assert again.counts == {"done": 0, "skipped": 3, "failed": 0} and "self" in again.notes[0]
    assert len(redone("topo params", tree / "heights", tmp_path / "chained", pixel_size=1)) == 1


def test_items_with_one_name_stay_apart(tree, out):
    names = ["a/m.npy", "b/m.npy", "a-m.npy", "a m.npy", "x" * 99 + "1.npy", "x" * 99 + "2.npy"]
    batch = run_batch("topo params", write_maps(tree, *names), out)
    assert len({item.folder for item in batch.items}) == len(names)
    assert [float(table(out)[name]["Sq"]) for name in names] == pytest.approx([1, 2, 3, 4, 5, 6])
    assert statuses(run_batch("topo params", tree, out, match="A/*")) == {"a/m.npy": "skipped"}


@given(st.text(min_size=1))
def test_any_name_gives_one_short_folder(name):
    _, folder = planning._folder_of(name).split("/")
    assert len(folder.encode()) < 256 and folder.casefold() != planning._folder_of(name + ".").casefold()


def test_what_counts_as_a_stack(tree, out):
    two = tiny_stack(tree / "two")
    shutil.copy(two / "lights.lp", two / "old.LP")
    tiny_stack(tree / "two/detail")
    (tiny_stack(tree / "unlisted") / "lights.lp").unlink()
    (tiny_stack(tree / "short") / "002.tif").unlink()
    batch = run_batch("normals", tree, out)
    assert statuses(batch) == {"short": "failed"} | dict.fromkeys(
        ["two/detail", "two/lights.lp", "two/old.LP"], "done"
    )
    assert "002.tif" in batch.failed[0].error and batch.notes[0].endswith("left out: unlisted")


def test_size_is_judged_by_pixels_not_bytes(tree):
    write_png(tree / "flat.png", np.zeros((1500, 2000), "u1"))
    write_png(tree / "small.png", np.zeros((1000, 1000), "u1"))
    assert is_large([tree / "flat.png"]) and is_large([tree / "small.png"] * 50)
    assert not is_large([tree / "small.png"] * 24)


@pytest.mark.parametrize(
    "analysis, options, message",
    [
        ("segmnt", {}, "did you mean 'segment'"),
        ("segment", {"clases": 3}, "did you mean 'classes'"),
        ("segment", {"method": "sum"}, "did you mean 'som'"),
        ("segment", {"save_model": "a"}, "unknown option"),
        ("segment", {"roi": "1,2"}, "X,Y,W,H"),
        ("segment", {"model": __file__}, "model"),
        ("segment", {"mask": "absent.png"}, "absent.png"),
        ("segment", {"mask": np.ones(3)}, "not ndarray"),
        ("segment", {"jobs": 0}, "jobs"),
        ("segment", {"match": "b*"}, "no stacks that match"),
        ("normals", {}, "holds the results of 'segment'"),
    ],
)
def test_a_mistake_is_one_error_and_leaves_the_results(tree, out, analysis, options, message):
    tiny_stack(tree / "a")
    assert redone("segment", tree, out, method="kmeans-std") == ["a"]
    first = contents(out)
    with pytest.raises(RtilabError, match=message):
        run_batch(analysis, tree, out, **options)
    assert contents(out) == first


def test_options_that_fail_every_item_leave_the_table(tree, out):
    run_batch("topo params", write_maps(tree, "a.npy", "b.npy"), out)
    first = contents(out)
    with pytest.raises(RtilabError, match="all 2 items failed alike: the material ratio"):
        run_batch("topo params", tree, out, p=95)
    assert contents(out) == first


def test_folders_that_will_not_do(tree, out):
    write_maps(tree, "a/a.npy")
    run_batch("topo params", tree, out)
    cases = [
        (tree, tree, "holds the input"),
        (tree, tree / "a", "other files"),
        (tree / "b", out, "not exist"),
    ]
    for source, target, message in cases:
        with pytest.raises(RtilabError, match=message):
            run_batch("topo params", source, target)
    with FileLock(out / ".lock"), pytest.raises(RtilabError, match="another batch"):
        run_batch("topo params", tree, out)
