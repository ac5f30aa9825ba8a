"""The files of results that have no ledger: those of release 0.1.0, and copies that lost their hidden files.

Each kind's summary tells exactly which files were written with it.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rtilab.core.files import read_json
from rtilab.core.text import numbered_prefixes

# A file changed this long after its summary was written has been edited.
_SAME_RUN_S = 600
_NORMALS = ["normals.tif", "normals-preview.png", "albedo.tif", "albedo-preview.png", "uncertainty.tif"]


def unlisted_results(folder: Path) -> dict[str, list[str]]:
    found = {}
    for name in ("summary.json", "normals.json", "info.json", "mueller.yaml", "rtilab-batch.json"):
        # A summary that merely resembles ours vouches for nothing.
        with suppress(OSError, LookupError, TypeError, AttributeError, ValueError):
            for kind, names in _files_named_by(folder / name):
                # A batch writes its marker first, and its table perhaps days later.
                summary = folder / ("index.html" if kind == "batch" else name)
                latest = summary.stat().st_mtime + _SAME_RUN_S
                present = [each for each in names if (folder / each).is_file()]
                found[kind] = [each for each in present if (folder / each).stat().st_mtime <= latest]
    return found


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(4096)
    return b""


def _files_named_by(path: Path) -> Iterator[tuple[str, list[str]]]:
    folder, summary = path.parent, read_json(path)
    if path.name == "mueller.yaml" and b"\nmade_from: " in _head(path) and b"\nrtilab: " in _head(path):
        yield "mueller reduce", [path.name, "mueller.npy", "mueller.png"]
    elif path.name == "rtilab-batch.json" and "analysis" in summary:
        yield "batch", ["results.csv", "index.html"]
    elif "rtilab" not in summary:
        return
    elif path.name == "normals.json":
        size = b"".join(summary[side].to_bytes(4) for side in ("width", "height"))
        has_png = _head(folder / "normals.png")[16:26] == size + b"\x10\x02"
        yield "normals", [path.name, *_NORMALS, *["normals.png"] * has_png]
    elif path.name == "info.json":
        layers = [f"plane_{number}" for number in range(min(summary["nplanes"], 99) // 3)]
        suffix = ".dzi" if summary["rtilab"]["options"]["tiles"] else ".jpg"
        tiles = [tile for each in layers for tile in folder.glob(f"{each}_files/[0-9]*/[0-9]*_[0-9]*.jpg")]
        names = [tile.relative_to(folder).as_posix() for tile in tiles if suffix == ".dzi"]
        yield "export", [path.name, *names, *(each + suffix for each in layers)]
    else:
        kind, names = _beside_summary(folder, summary)
        yield kind, [path.name, *names]


def _beside_summary(folder: Path, summary: dict[str, Any]) -> tuple[str, list[str]]:
    def plots(*stems: str) -> list[str]:
        return [f"{stem}.png" for stem in stems if b"Matplotlib" in _head(folder / f"{stem}.png")]

    if "spots" in summary:
        spots = [f"spot-{rank:02d}.png" for rank, _ in enumerate(summary["spots"], 1)]
        grades = ["confidence.tif", "anomaly.tif"] * (summary["options"]["method"] == "materials")
        names = ["labels.tif", "overlay.png", "classes.csv", *grades, *spots, *["spots.csv"] * bool(spots)]
        return "segment", names + plots("signals")
    if "Sa" in summary:
        return "topo params", []
    if "spheres" in summary:
        return "calibrate", ["check.png", "lights.lp", "lights.csv"]
    if "tilts" in summary:
        return "texture evaluate", ["error-by-tilt.csv", *plots("error-by-tilt", "confusion")]
    if "recipe" in summary:
        scales = ["scales.csv"] * bool(summary.get("scales"))
        return "topo evaluate", [
            "features.csv",
            *scales,
            *plots("confusion", "features", "accuracy-by-scale", "compression-by-scale"),
        ]
    if "normal_error_rad" in summary:
        tables = [
            name for name, rows in summary.items() if name != "notes" and isinstance(rows, list) and rows
        ]
        parts = {"normals", "materials", *(row["order"] for row in summary["growing"])}
        stems = [*tables, "confusion", *(f"{table}-{part}" for table in tables for part in parts)]
        return "mueller evaluate", [*(f"{name}.csv" for name in tables), *plots(*stems)]
    results = summary["results"]
    if "margin" in results[0]:
        return "topo classify", ["classes.csv"]
    kind, maps = "texture classify", ["labels.tif", "overlay.png"]
    if "tilt" not in results[0]:
        shape = ["normals.tif", "normals.png", "height.tif"] * bool(summary["model"].get("with_normals"))
        kind, maps = "mueller classify", ["labels.tif", "labels.png", *shape]
    prefixes = numbered_prefixes([each["input"] for each in results])
    return kind, ["classes.csv", *(prefix + name for prefix in prefixes for name in maps)]
