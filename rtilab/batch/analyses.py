"""The analyses that a batch can run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rtilab.batch import checks, finding, inputs, runs
from rtilab.batch.records import Findings


@dataclass(frozen=True)
class Analysis:
    run: Callable[..., Findings]
    check: Callable[[checks.Options], None]
    headline: tuple[str, ...]
    """The columns that the index page shows, each with its unit after a space."""
    takes: str = "stacks"
    pick: finding.Picker = finding.stacks
    files: Callable[[Path], list[Path]] = inputs.source_files
    always_runs: bool = False


_CLASSES = ("frames", "classes", "anomalies")
_ROUGHNESS = ("Sa (µm)", "Sq (µm)", "Sz (µm)", "Ssk", "Sku", "Sdr (%)", "Str")
ANALYSES = {
    "segment": Analysis(runs.segment, checks.segment, _CLASSES, files=inputs.segmented_files),
    "normals": Analysis(runs.normals, checks.normals, ("frames", "lamps", "median_uncertainty_deg")),
    "height": Analysis(runs.height, checks.height, ("frames", "lowest", "highest", "unit")),
    "export": Analysis(runs.export, checks.export, ("frames", "width", "height", "basis")),
    "report": Analysis(runs.report, checks.report, _CLASSES, files=inputs.segmented_files),
    # A failing disk changes no file's date, so an earlier verdict is worth nothing.
    "verify": Analysis(
        runs.verify, checks.verify, ("frames",), "capture folders", finding.captures, lambda _: [], True
    ),
    "topo params": Analysis(
        runs.topo_params, checks.topo_params, _ROUGHNESS, "height maps", finding.height_maps,
    ),
    "topo classify": Analysis(
        runs.topo_classify, checks.topo_classify, ("class", "runner_up", "margin"),
        "height maps", finding.height_maps,
    ),
    "texture classify": Analysis(
        runs.texture_classify, checks.texture_classify, ("class", "tilt (°)", "slant (°)"),
        "photographs", finding.photographs,
    ),
    "mueller classify": Analysis(
        runs.mueller_classify, checks.mueller_classify, ("class",),
        "Mueller images", finding.mueller_images, inputs.mueller_files,
    ),
}  # fmt: skip
