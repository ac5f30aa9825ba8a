import json
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from rtilab.core.errors import RtilabError
from rtilab.polarimetry.advice import advise, in_words
from rtilab.polarimetry.effort import QUICK, USUAL, Effort, Efforts
from rtilab.polarimetry.evaluate import evaluate_mueller
from rtilab.polarimetry.experiments import Experiments
from rtilab.polarimetry.samples import Materials, gather
from tests.polarimetry.building import write_spheres, write_table


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr("rtilab.polarimetry.evaluate.QUICK", Efforts(*[Effort(3, 100, 600, True)] * 3))
    monkeypatch.setattr("rtilab.polarimetry.experiments.USUAL", Effort(steps=300))


@pytest.fixture(scope="module")
def mitsubas(data):
    with threadpool_limits(1):
        yield Experiments(gather(Materials(data / "mueller-spheres").images(40), 0), QUICK, 0)


def test_the_default_model_halves_the_forests_error(mitsubas):
    score = replace(mitsubas.blocked, method="network", effort=USUAL, is_also_varied=True).run()
    assert score.normal_error < 0.02
    assert score.accuracy > 0.99
    assert len(score.normal_errors) == 9
    assert score.varied["3% more noise"].normal_error < 0.1
    assert min(each.accuracy for each in score.varied.values()) > 0.98


def test_off_diagonal_elements_give_normals_and_diagonal_ones_material(mitsubas):
    diagonal, others = (mitsubas.subset(name, None).run() for name in ("diagonal", "off-diagonal"))
    assert others.normal_error < diagonal.normal_error / 4
    assert diagonal.accuracy > others.accuracy + 0.2


def test_no_split_tests_on_what_it_trained_on(mitsubas):
    for trial in mitsubas.splits.values():
        assert not (trial.training & trial.test).any()


def test_every_experiment_has_its_table_and_plot(tmp_path, cli, hasty):
    for name in ("gold", "red-plastic", "=blue $plastic$"):
        for angle in (20, 40):
            folder = tmp_path / "data" / name / f"at {angle}"
            write_spheres(
                folder, ["blue-plastic" if "$" in name else name], phase_angle=angle, normals=name != "gold"
            )
    status, out, _ = cli("mueller", "evaluate", tmp_path / "data", "-o", tmp_path / "out", "--json")
    summary = json.loads(out)
    assert status == 0
    assert summary["normal_error_rad"] < 0.3
    assert summary["material_accuracy"] > 0.95
    assert summary["geometry"]["phase_angle"] == 40
    assert [row["phase_angle"] for row in summary["phase_angles"]] == [20, 40]
    assert {row["split"] for row in summary["scores"]} == {"blocked", "random", "halves"}
    assert sum(row["normals"] for row in summary["importances"]) == pytest.approx(1)
    assert [row["task"] for row in summary["advice"]] == ["normals", "materials", "both"]
    for table in ("all_materials", "single_material", "leave_one_out", "growing", "subsets", "phase_angles"):
        assert len((tmp_path / f"out/{table}.csv").read_text().splitlines()) == len(summary[table]) + 1 > 2
        assert list((tmp_path / "out").glob(f"{table}*.png"))
    assert (tmp_path / "out/confusion.png").exists()


def test_what_cannot_be_scored_is_null(tmp_path, hasty, cli):
    for name in ("gold", "steel"):
        write_spheres(tmp_path / "metals" / name, [name], normals=False)
    write_spheres(tmp_path / "one/red", ["red-plastic"])
    metals, one = (evaluate_mueller(tmp_path / name).summary() for name in ("metals", "one"))
    assert (metals["normal_error_rad"], one["material_accuracy"]) == (None, None)
    assert metals["material_accuracy"] > 0.95
    assert [row["task"] for row in one["advice"]] == ["normals"]
    assert "For materials: " in cli("mueller", "evaluate", tmp_path / "metals")[1]


def test_tables_are_materials_at_any_phase_angle(tmp_path, hasty):
    for name, kept in (("matte", 0.1), ("shiny", 0.8)):
        write_table(
            tmp_path / f"{name}.pbsdf", np.broadcast_to(np.diag([1, kept, -kept, -kept]), (3, 3, 3, 3, 4, 4))
        )
    materials = Materials(tmp_path)
    experiments = Experiments(gather(materials.images(25), 0), Efforts(*[Effort(1, 1, 100)] * 3), 0)
    assert [row["material_accuracy"] for row in experiments.phase_angles(materials)] == [1] * 8


def test_folders_that_cannot_be_scored(tmp_path):
    write_spheres(tmp_path / "gold", ["gold"], (7, 7))
    for folder, message in [(tmp_path, "more than one block"), (tmp_path / "gold", "is one image")]:
        with pytest.raises(RtilabError, match=message):
            evaluate_mueller(folder)
    (tmp_path / "empty").mkdir()
    with pytest.raises(RtilabError, match=r"empty holds no mueller\.yaml"):
        evaluate_mueller(tmp_path)


def test_advice_on_the_papers_own_table():
    table = [
        ("full", 16, 0.085, 0.815), ("unpolarised", 4, 0.18, 0.5), ("diagonal", 8, 0.341, 0.813),
        ("off-diagonal", 16, 0.101, 0.599), ("linear", 9, 0.094, 0.73), ("circular", 4, 0.362, 0.727),
    ]  # fmt: skip
    keys = "elements", "frames", "normal_error_rad", "material_accuracy"
    advice = advise([dict(zip(keys, row, strict=True), wavelengths_nm=[550]) for row in table])
    assert [row["elements"] for row in advice] == ["linear", "diagonal", "full"]
    assert "in 9 frames with two rotating polarisers" in in_words(advice[0])
