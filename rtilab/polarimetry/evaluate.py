"""Score the models on the user's own materials, by the paper's experiments."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike, write_csv, write_json
from rtilab.core.outputs import check_folder, filling
from rtilab.core.threads import serial_blas
from rtilab.core.version import VERSION
from rtilab.polarimetry.advice import advise
from rtilab.polarimetry.effort import FULL, QUICK, Efforts
from rtilab.polarimetry.experiments import METHODS, Experiments, Rows
from rtilab.polarimetry.image import Geometry
from rtilab.polarimetry.instrument import listed
from rtilab.polarimetry.options import Options
from rtilab.polarimetry.samples import BLOCK, Materials, Samples
from rtilab.polarimetry.train import read_samples
from rtilab.polarimetry.trials import Score

KIND = "mueller evaluate"
_TABLES = (
    "scores", "all_materials", "single_material", "leave_one_out", "growing", "subsets", "importances",
    "phase_angles", "advice", "conditions",
)  # fmt: skip


@dataclass(frozen=True)
class MuellerEvaluation:
    score: Score
    """Of the default model, on the blocked split."""
    geometry: Geometry
    tables: dict[str, Rows]
    options: dict[str, Any]
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        return {
            "format": 1,
            "rtilab": VERSION,
            "options": self.options,
            **self.score.row(),
            "accuracy": self.score.accuracy,
            "confusion": self.score.confusion.summary() if self.score.confusion else None,
            "geometry": self.geometry.model_dump(mode="json"),
            **self.tables,
            "notes": self.notes,
        }

    def flat(self, table: str) -> Rows:
        """A table with no lists in its cells."""
        rows = self.tables[table]
        return [{key: listed(v) if isinstance(v, list) else v for key, v in row.items()} for row in rows]

    def save(self, out: PathLike) -> None:
        from rtilab.polarimetry.plots import plot_evaluation

        with filling(out, KIND) as folder:
            write_json(folder / "summary.json", self.summary())
            for name in filter(self.tables.get, self.tables):
                write_csv(folder / f"{name}.csv", self.flat(name))
            plot_evaluation(folder, self.tables, self.score.confusion)


def _check_blocks(samples: Samples, folder: PathLike) -> None:
    odd, even = (set(samples.labels[samples.on_odd_block == side]) for side in (True, False))
    if small := [samples.classes[label] for label in sorted(odd ^ even)]:
        raise RtilabError(
            f"{folder}: {some(small)} must span more than one block of {BLOCK} × {BLOCK} pixels"
        )


def _by_material(classes: tuple[str, ...], scores: dict[tuple[str, str], Score]) -> Rows:
    rows: Rows = [{"material": name} for name in classes]
    for (model, split), score in scores.items():
        for index, row in enumerate(rows):
            if score.normal_errors:
                row[f"{model}_{split}_rad"] = score.normal_errors.get(row["material"])
            if score.confusion:
                row[f"{model}_{split}_accuracy"] = score.confusion.rows()[index]["accuracy"]
    return rows


def _importances(importances: dict[str, Array], wavelengths: tuple[float, ...]) -> Rows:
    return [
        {"wavelength_nm": wavelength, "element": f"M{element // 4}{element % 4}"}
        | {task: float(values[channel, element - 1]) for task, values in importances.items()}
        for channel, wavelength in enumerate(wavelengths)
        for element in range(1, 16)
    ]


def _notes(tables: dict[str, Rows], efforts: Efforts) -> list[str]:
    notes = []
    if efforts is QUICK:
        main, subsets, series = (f"{each.trees} trees on up to {each.pixels} pixels" for each in efforts)
        notes.append(
            f"to save time, forests have {main} for all materials, {subsets} for subsets, and {series} "
            "elsewhere, and their forks try few features; networks that leave one out train briefly. "
            "`full=True` takes no such short cuts"
        )
    if not tables["single_material"]:
        notes.append(
            "no image has true normals (normals.npy, or 'sphere' in mueller.yaml), so none are scored"
        )
    if not tables["phase_angles"]:
        notes.append(
            "comparing phase angles needs .pbsdf tables, or the same pixels of every material at two angles"
        )
    return notes


def evaluate_mueller(
    folder: PathLike,
    out: PathLike | None = None,
    *,
    full: bool = False,
    phase_angle: float | str | None = None,
    seed: int | None = None,
) -> MuellerEvaluation:
    """Score the default models, and run the paper's experiments.

    Parameters
    ----------
    folder : path
        A subfolder or a .pbsdf table for each material.
    out : path, optional
        The folder to write.
    full : bool
        Grow the paper's forests at full size, which takes far longer.
    phase_angle : float, optional
        Degrees between the light and the camera. A .pbsdf table is rendered at it; 40 by default.
    seed : int, default 0
        Of the random choices.

    Returns
    -------
    MuellerEvaluation
        Errors of normals are in radians, and accuracies from 0 to 1.
    """
    options = validated(Options, {"phase_angle": phase_angle, "seed": seed})
    efforts = FULL if full else QUICK
    if out:
        names = [f"{table}{ending}" for table in _TABLES for ending in (".csv", ".png", "-*.png")]
        check_folder(out, KIND, ["summary.json", "confusion.png", *names])
    samples = read_samples(materials := Materials(folder), options)
    _check_blocks(samples, folder)
    experiments = Experiments(samples, efforts, options.seed)
    with serial_blas:
        scores = experiments.all_materials()
        importances = scores["forest", "blocked"].importances
        subsets = experiments.subsets(int(np.sum(list(importances.values()), (0, 2)).argmax()))
        tables = {
            "scores": [
                {"model": model, "split": split, **scores[model, split].row()}
                for model in METHODS
                for split in experiments.splits
            ],
            "conditions": [
                {"condition": name, **each.row(), "unknown_share": each.unknown_share}
                | {"confidence": each.confidence}
                for name, each in scores["default", "blocked"].varied.items()
            ],
            "all_materials": _by_material(samples.classes, scores),
            "single_material": experiments.single_material(),
            "leave_one_out": experiments.leave_one_out(),
            "growing": experiments.growing(),
            "subsets": subsets,
            "importances": _importances(importances, samples.geometry.wavelengths_nm),
            "phase_angles": experiments.phase_angles(materials),
            "advice": advise(subsets),
        }
    used = {"folder": str(folder), "full": full, "block": BLOCK, "seed": options.seed}
    result = MuellerEvaluation(
        scores["default", "blocked"], samples.geometry, tables, used, _notes(tables, efforts)
    )
    if out:
        result.save(out)
    return result
