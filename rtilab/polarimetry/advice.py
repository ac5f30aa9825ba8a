"""The shortest acquisition that serves a task."""

from typing import Any

from rtilab.polarimetry.features import SUBSETS
from rtilab.polarimetry.instrument import listed

# What may be given up against all elements at all wavelengths.
ERROR_FACTOR = 1.25
ACCURACY_LOSS = 0.02
TASKS = {"normals": ["normal_error_rad"], "materials": ["material_accuracy"]}
TASKS["both"] = [*TASKS["normals"], *TASKS["materials"]]


def advise(subsets: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each task that was scored. The first of `subsets` is the full matrix at all wavelengths."""
    full = subsets[0]

    def shortfall(row: dict[str, Any], key: str) -> float:
        """At most zero if the row serves."""
        is_error = key == "normal_error_rad"
        return float(
            row[key] - ERROR_FACTOR * full[key] if is_error else full[key] - ACCURACY_LOSS - row[key]
        )

    advice = []
    for task, keys in TASKS.items():
        if all(full[key] is not None for key in keys):
            serving = [row for row in subsets if all(shortfall(row, key) <= 0 for key in keys)]
            best = min(serving, key=lambda row: (row["frames"], shortfall(row, keys[0])))
            advice.append(
                {
                    "task": task,
                    **{key: best[key] for key in ("elements", "wavelengths_nm", "frames", *keys)},
                    "optics": SUBSETS[best["elements"]].optics,
                    "frames_with_two_retarders": SUBSETS["full"].frames * len(best["wavelengths_nm"]),
                }
            )
    return advice


def in_words(row: dict[str, Any]) -> str:
    words = f"For {row['task']}: {row['elements']} at {listed(row['wavelengths_nm'])} nm, in "
    if row["frames"] < row["frames_with_two_retarders"]:
        words += f"{row['frames']} frames with {row['optics']}, or "
    return f"{words}{row['frames_with_two_retarders']} frames with two rotating retarders (shortest: true)."
