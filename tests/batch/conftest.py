import pytest

from rtilab.batch import api
from rtilab.batch.worker import answer
from tests.batch.trees import Faults


@pytest.fixture
def in_process(monkeypatch):
    """Do the workers' part here, which saves starting a process for each of many reruns."""
    monkeypatch.setattr(api, "run_locally", lambda jobs, _: ((job, answer(job, len)) for job in jobs))


@pytest.fixture
def faults(tmp_path, monkeypatch):
    faults = Faults(tmp_path / "faults")
    monkeypatch.syspath_prepend(faults.folder)
    return faults


@pytest.fixture
def tree(tmp_path):
    (tree := tmp_path / "dépôt 1").mkdir()
    return tree


@pytest.fixture
def out(tmp_path):
    return tmp_path / "résultats 1"
