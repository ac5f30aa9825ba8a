import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

from rtilab.core.errors import RtilabError
from rtilab.learning.datasets import files_ending, read_dataset
from rtilab.learning.plots import plot_bars, plot_confusion, plot_lines
from rtilab.learning.scores import Confusion
from rtilab.learning.splits import checkerboard, stratified_folds
from rtilab.stack.images import read_image


def test_a_folder_as_people_leave_it(tmp_path):
    wanted = ["grit 80/2.X3P", "grit 80/10.x3p", "grit 120/a.x3p", "poli\u0301/a.x3p"]
    for name in [
        *wanted,
        "notes.txt",
        ".git/a.x3p",
        "__MACOSX/a.x3p",
        "grit 80/._2.x3p",
        "grit 80/Thumbs.db",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    dataset = read_dataset(tmp_path, files_ending(".x3p"), "maps")
    assert dataset.classes == ("grit 80", "grit 120", "polí")
    assert dataset.paths == tuple(tmp_path / name for name in wanted)
    assert dataset.labels.tolist() == [0, 0, 1, 2]
    for folder, message in [
        ("", "grit 120 has 1"),
        ("grit 80", "but has 0"),
        ("notes.txt", "is a file"),
        ("x", "not exist"),
    ]:
        with pytest.raises(RtilabError, match=message):
            read_dataset(tmp_path / folder, files_ending(".x3p"), "maps", least_samples=2)


@given(st.lists(st.integers(0, 3), min_size=2, max_size=30), st.integers(2, 6), st.integers(0, 9))
def test_folds_are_even_and_keep_specimens_whole(classes, count, seed):
    labels, groups = np.tile(classes, 2), np.tile(np.arange(len(classes)), 2)
    folds = stratified_folds(labels, count, seed, groups)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(labels)))
    for train, test in folds:
        assert len(test) and len(train) + len(test) == len(labels)
        assert not set(groups[train]) & set(groups[test])
    assert np.ptp([np.bincount(labels[test], minlength=4) for _, test in folds], axis=0).max() <= 2


def test_checkerboard():
    assert checkerboard((3, 5), 2).astype(int).tolist() == [[0, 0, 1, 1, 0], [0, 0, 1, 1, 0], [1, 1, 0, 0, 1]]


def test_confusion_agrees_with_scikit_learn():
    truth, predicted = np.random.default_rng(0).integers(0, 3, (2, 50))
    confusion = Confusion.of("abcd", truth, predicted)
    assert (confusion.counts == confusion_matrix(truth, predicted, labels=range(4))).all()
    assert (confusion + confusion).accuracy == (truth == predicted).mean()
    assert confusion.rows()[3] == {"class": "d", "samples": 0, "accuracy": None, "most_taken_for": None}


def test_names_are_not_read_as_mathematics(tmp_path):
    name = r"$\nonsense^$"
    plot_confusion(tmp_path / "a.png", Confusion.of([name, "b"], [0, 1], [0, 0]), name)
    plot_lines(tmp_path / "b.png", {name: ([1, 10], [2, 3])}, name, name, log_x=True)
    plot_bars(tmp_path / "c.png", {name: 1.0}, name)
    assert all(read_image(tmp_path / f"{each}.png").std() > 5 for each in "abc")
