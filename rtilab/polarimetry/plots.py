"""The plots of `evaluate`."""

from pathlib import Path

import numpy as np

from rtilab.core.text import printable
from rtilab.learning.plots import plot_confusion, plot_lines, plotting
from rtilab.learning.scores import Confusion
from rtilab.polarimetry.experiments import Rows
from rtilab.polarimetry.instrument import listed

ERROR = "Mean error of normals (rad)"
MEASURES = {
    "normals": ("normal_error_rad", ERROR),
    "materials": ("material_accuracy", "Accuracy on materials"),
}


def _grouped_bars(path: Path, rows: Rows, name: str, columns: list[str], label: str, title: str) -> None:
    rows = [row for row in rows if any(row.get(column) is not None for column in columns)]
    if not rows:
        return
    with plotting(path, title, (8, min(1.6 + len(rows) * (0.16 + 0.12 * len(columns)), 60))) as axes:
        places, thickness = np.arange(len(rows)), 0.8 / len(columns)
        for number, column in enumerate(columns):
            values = [row.get(column) or 0 for row in rows]
            legend = column.removesuffix("_rad").replace("_", ", ")
            axes.barh(places - 0.4 + (number + 0.5) * thickness, values, thickness, label=legend)
        axes.set_yticks(places, [printable(row[name][:48]) for row in rows])
        axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
        if len(columns) > 1:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _importances(path: Path, rows: Rows, task: str) -> None:
    wavelengths = [f"{row['wavelength_nm']:g} nm" for row in rows[::15]]
    with plotting(path, f"What the forest uses for {task}", (8, 2 + 0.35 * len(wavelengths))) as axes:
        picture = axes.imshow(
            np.reshape([row[task] for row in rows], (-1, 15)), cmap="magma", vmin=0, aspect="auto"
        )
        axes.figure.colorbar(picture, label="Importance")
        axes.set_xticks(range(15), [row["element"] for row in rows[:15]], rotation=45)
        axes.set_yticks(range(len(wavelengths)), wavelengths)


def _growing(path: Path, rows: Rows) -> None:
    lines: dict[str, tuple[list[int], list[float]]] = {}
    for row in rows:
        counts, errors = lines.setdefault(row["tested"], ([], []))
        counts.append(row["materials"])
        errors.append(row["normal_error_rad"])
    added = {row["materials"]: printable(row["added"][:32]) for row in rows}
    with plotting(path, "Forests on a growing training set", (9, 5)) as axes:
        drawn = [axes.plot(*line, marker="o", markersize=4)[0] for line in lines.values()]
        axes.set_xticks(list(added), list(added.values()), rotation=45, ha="right", rotation_mode="anchor")
        axes.set(xlabel="Material added", ylabel=ERROR, ylim=(0, None))
        axes.legend(drawn, [printable(name[:32]) for name in lines], title="Tested on", bbox_to_anchor=(1, 1))


def plot_evaluation(folder: Path, tables: dict[str, Rows], confusion: Confusion | None) -> None:
    if confusion:
        plot_confusion(folder / "confusion.png", confusion)
    both = [f"{model}_{split}_rad" for model in ("default", "forest") for split in ("blocked", "random")]
    for name, columns, title in [
        ("all_materials", both, "One model for all materials"),
        ("single_material", ["forest_blocked", "forest_random"], "One model for each material"),
        ("leave_one_out", ["default", "forest"], "Each material left out of training"),
    ]:
        _grouped_bars(folder / f"{name}.png", tables[name], "material", columns, ERROR, title)
    for order in {row["order"] for row in tables["growing"]}:
        _growing(folder / f"growing-{order}.png", [row for row in tables["growing"] if row["order"] == order])
    subsets = [
        row | {"name": f"{row['elements']}, {listed(row['wavelengths_nm'])} nm"} for row in tables["subsets"]
    ]
    for task, (key, label) in MEASURES.items():
        _grouped_bars(folder / f"subsets-{task}.png", subsets, "name", [key], label, "Forests on subsets")
        if task in tables["importances"][0]:
            _importances(folder / f"importances-{task}.png", tables["importances"], task)
        if scored := [row for row in tables["phase_angles"] if row[key] is not None]:
            line = [row["phase_angle"] for row in scored], [row[key] for row in scored]
            plot_lines(folder / f"phase_angles-{task}.png", {"forest": line}, "Phase angle (°)", label)
