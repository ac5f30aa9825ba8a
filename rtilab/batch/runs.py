"""Each analysis on one item: call its public function, and say what goes in the table.

Every function takes the item, an empty folder and the options, and loads its libraries when it is called.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rtilab.batch.inputs import is_stack
from rtilab.batch.records import Findings, Share
from rtilab.batch.thumbnails import height_picture, stack_picture, write_thumbnail
from rtilab.core.errors import RtilabError
from rtilab.core.files import write_json
from rtilab.stack.images import read_image
from rtilab.stack.opening import open_stack

_STACK_COLUMNS = ("frames", "width", "height", "encoding", "scale_mm")


def _of_stack(summary: Mapping[str, Any], *columns: str, **more: Any) -> Findings:
    values = {key: summary[key] for key in (*_STACK_COLUMNS, *columns)} | more
    return Findings(values=values, notes=summary["notes"])


def _shares(rows: Iterable[Mapping[str, Any]]) -> tuple[Share, ...]:
    return tuple(
        Share(
            name=row["name"], share=row["share"], colour=row["display_colour"], area_mm2=row.get("area_mm2")
        )
        for row in rows
    )


def _of_segmentation(summary: Mapping[str, Any]) -> Findings:
    findings = _of_stack(summary, classes=len(summary["classes"]), anomalies=len(summary["spots"]))
    return findings.model_copy(update={"classes": _shares(summary["classes"])})


def _show_stack(item: Path, folder: Path, options: Mapping[str, Any]) -> None:
    write_thumbnail(folder, stack_picture(open_stack(item, encoding=options.get("encoding"))))


def segment(item: Path, folder: Path, **options: Any) -> Findings:
    from rtilab.segment.api import segment_stack

    result = segment_stack(item, folder, **options)
    write_thumbnail(folder, read_image(folder / "overlay.png"))
    return _of_segmentation(result.summary())


def normals(item: Path, folder: Path, **options: Any) -> Findings:
    from rtilab.shape.api import compute_normals

    summary = compute_normals(item, folder, **options).summary()
    write_thumbnail(folder, read_image(folder / "normals-preview.png"))
    return _of_stack(summary, "lamps", "median_uncertainty_deg")


def height(item: Path, folder: Path, *, format: str = "tif", **options: Any) -> Findings:
    from rtilab.shape.api import compute_heights

    result = compute_heights(item, folder / f"height.{format.lower()}", **options)
    write_thumbnail(folder, height_picture(result.heights))
    return _of_stack(result.summary(), "lamps", "lowest", "highest", "unit")


def export(item: Path, folder: Path, *, format: str = "web", **options: Any) -> Findings:
    from rtilab.relight.api import export_stack

    name = "web" if format.lower() == "web" else f"relightable.{format.lower()}"
    record = export_stack(item, folder / name, format=format, **options)
    _show_stack(item, folder, options)
    return _of_stack(record, "planes", basis=record["options"]["basis"])


def report(item: Path, folder: Path, **options: Any) -> Findings:
    from rtilab.report.api import report_stack

    summary = report_stack(item, folder / "report.html", **options)
    _show_stack(item, folder, options)
    return _of_segmentation(summary)


def verify(item: Path, folder: Path) -> Findings:
    from rtilab.stack import verify as library

    frames = library.verify(item)
    # Frames can be just as they were saved, and still be of no kind that we can show.
    with suppress(RtilabError):
        _show_stack(item, folder, {})
    return Findings(values={"frames": frames})


def topo_params(item: Path, folder: Path, **options: Any) -> Findings:
    from rtilab.topography.parameters import surface_parameters

    result = surface_parameters(item, **options)
    write_json(folder / "summary.json", summary := result.summary())
    write_thumbnail(folder, height_picture(result.texture.heights))
    extent = {key: summary["map"][key] for key in ("columns", "rows", "measured_share")}
    pixel_um = max(result.source.pixel_size) if result.source.pixel_size else None
    return Findings(values={**extent, "pixel_um": pixel_um, **result}, notes=tuple(result.notes))


def topo_classify(item: Path, folder: Path, *, model: str, **options: Any) -> Findings:
    from rtilab.topography.form import remove_form
    from rtilab.topography.model import classify_topography
    from rtilab.topography.reading import read_height_map

    [row] = classify_topography(item, model, folder, **options).rows()
    if is_stack(item):
        _show_stack(item, folder, options)
    else:
        write_thumbnail(
            folder, height_picture(remove_form(read_height_map(item, **options).heights, "plane"))
        )
    return Findings(values={key: value for key, value in row.items() if key != "input"})


def texture_classify(item: Path, folder: Path, *, model: str, **options: Any) -> Findings:
    from rtilab.texture.classify import classify_texture

    result = classify_texture(item, model, folder, **options)
    write_thumbnail(folder, read_image(folder / "overlay.png"))
    values: dict[str, Any] = {key: value for key, value in result.results[0].row().items() if key != "input"}
    return Findings(values=values, classes=_shares(result.class_rows()))


def mueller_classify(item: Path, folder: Path, *, model: str) -> Findings:
    from rtilab.learning.label_maps import PALETTE
    from rtilab.polarimetry.classify import classify_mueller

    summary = classify_mueller(item, model, folder).maps[0].summary()
    write_thumbnail(folder, read_image(folder / "labels.png"))
    rows = [
        row | {"name": row["class"], "display_colour": PALETTE[row["label"] - 1]}
        for row in summary["classes"]
    ]
    return Findings(values={key: summary[key] for key in ("class", "share")}, classes=_shares(rows))
