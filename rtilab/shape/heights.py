"""A height map and its files."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.analysis import Result
from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file, writing
from rtilab.core.version import VERSION
from rtilab.shape.mesh import write_mesh
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.stack import stack_figures

KIND = "height map"
MESH_SUFFIXES = (".ply", ".obj", ".glb")
SUFFIXES = (".tif", ".tiff", ".x3p", *MESH_SUFFIXES)
PICTURE_SIDE = 1024
_UM_PER_MM, _UM_PER_CM, _UM_PER_M = 1e3, 1e4, 1e6
_LOW_TO_HIGH = np.array([(38, 52, 110), (42, 130, 150), (150, 196, 130), (250, 236, 170)])


def check_height_file(path: Path, has_scale: bool, inputs: Iterable[Path]) -> None:
    """Refuse before long work a file that could not be written after it."""
    if path.suffix.lower() not in SUFFIXES and not path.is_dir():
        raise RtilabError(f"{path}: {unknown('kind of height file', path.suffix, SUFFIXES)}")
    if path.suffix.lower() == ".x3p" and not has_scale:
        raise RtilabError("x3p holds real lengths: give `scale` in mm per pixel, or write a .tif")
    check_file(path, KIND, inputs)


@dataclass(frozen=True, eq=False)
class HeightMap(Result):
    """A grid of heights, whether measured by an instrument or computed from a stack."""

    heights: Array
    """H × W in µm, unless `in_pixels`; NaN where nothing was measured. Row 0 is the top."""
    pixel_size: tuple[float, float] | None = None
    """Along x and y in µm; None if unknown."""
    name: str = "the height map"
    notes: tuple[str, ...] = ()
    in_pixels: bool = False
    """True of a stack with no scale."""
    record: Mapping[str, object] = field(default_factory=dict)
    """The stack that it was computed from, and the options."""
    inputs: tuple[Path, ...] = ()
    colours: Array | None = None
    """The surface's own, for a mesh: from `mesh_colours`."""

    @property
    def unit(self) -> str:
        return "px" if self.in_pixels else "um"

    @property
    def spacing(self) -> tuple[float, float]:
        """The pixel size, or 1 where it is unknown, which makes lengths count pixels."""
        return self.pixel_size or (1.0, 1.0)

    def extent(self) -> dict[str, Any]:
        rows, columns = self.heights.shape
        return {
            "file": self.name,
            "columns": columns,
            "rows": rows,
            "pixel_size_um": self.pixel_size,
            "size_um": self.pixel_size and (columns * self.pixel_size[0], rows * self.pixel_size[1]),
            "height_range_um": float(np.nanmax(self.heights) - np.nanmin(self.heights)),
            "measured_share": float(1 - np.isnan(self.heights).mean()),
        }

    def __str__(self) -> str:
        facts = self.extent()
        size = "unknown size"
        if self.pixel_size:
            size = "{:.4g} × {:.4g} µm ({:.6g} × {:.6g} µm)".format(*self.pixel_size, *facts["size_um"])
        return (
            f"{self.name}: {facts['columns']} × {facts['rows']} pixels of {size}, "
            f"height range {facts['height_range_um']:.4g} {'pixels' if self.in_pixels else 'µm'}, "
            f"{facts['measured_share']:.1%} measured"
        )

    def summary(self) -> dict[str, Any]:
        across, down = self.spacing
        return {
            "format": "rtilab-heights",
            "version": 1,
            **(self.record or self.extent()),
            "notes": list(self.notes),
            "unit": self.unit,
            "pixel_size_um": across if self.pixel_size and across == down else self.pixel_size,
            "lowest": float(np.nanmin(self.heights)),
            "highest": float(np.nanmax(self.heights)),
        }

    def figures(self) -> dict[str, object]:
        return (
            stack_figures(self.summary(), "lamps", "lowest", "highest", "unit")
            if self.record
            else self.extent()
        )

    def rows(self) -> list[dict[str, object]]:
        return [
            {
                key: value
                for key, value in self.figures().items()
                if key not in ("width", "height", "scale_mm")
            }
        ]

    def picture(self) -> Array:
        """Dark blue for low, yellow for high, and white where nothing was measured."""
        step = factor_for_side(self.heights.shape, PICTURE_SIDE)
        known = np.isfinite(heights := self.heights[::step, ::step])
        picture = np.full((*heights.shape, 3), 255, np.uint8)
        if known.any():
            low, high = np.percentile(heights[known], [0.5, 99.5])
            levels = np.linspace(low, high, len(_LOW_TO_HIGH))
            picture[known] = np.transpose(
                [np.interp(heights[known], levels, ramp) for ramp in _LOW_TO_HIGH.T]
            )
        return picture

    def save(self, file: PathLike) -> None:
        """As float TIFF, x3p or a mesh, by the suffix. If that fails, an earlier file stays whole."""
        check_height_file(path := Path(file), self.pixel_size is not None, self.inputs)
        writers = {".x3p": self._write_x3p} | dict.fromkeys(MESH_SUFFIXES, self._write_mesh)
        with writing(path, KIND) as scratch:
            writers.get(path.suffix.lower(), self._write_tiff)(scratch)

    def _write_mesh(self, path: Path) -> None:
        # glTF counts in metres. The other two name no unit, and printers take theirs for millimetres.
        unit, per_unit = ("m", _UM_PER_M) if path.suffix.lower() == ".glb" else ("mm", _UM_PER_MM)
        unit, per_unit = (unit, per_unit) if self.pixel_size else ("px", 1)
        spacing = self.spacing[0] / per_unit, self.spacing[1] / per_unit
        record = {"format": "rtilab-heights", "version": 1, "rtilab": VERSION, "unit": unit}
        write_mesh(path, self.heights, spacing, per_unit, self.colours, record)

    def _write_tiff(self, path: Path) -> None:
        import tifffile

        across, down = (_UM_PER_CM / step if self.pixel_size else 1 for step in self.spacing)
        tifffile.imwrite(
            path,
            self.heights,
            photometric="minisblack",
            description=json.dumps(self.summary()),
            metadata=None,
            resolution=(across, down),
            resolutionunit="CENTIMETER" if self.pixel_size else "NONE",
        )

    def _write_x3p(self, path: Path) -> None:
        import x3pio

        across, down = (step / _UM_PER_M for step in self.spacing)
        metadata = x3pio.Metadata.for_software("rtilab", VERSION)
        metadata.comment = json.dumps(self.summary())
        # In x3p, y rises with the row.
        metres = self.heights[::-1] / _UM_PER_M
        x3pio.write(
            path, metres, x_scale=across, y_scale=down, z_type=x3pio.DataType.FLOAT32, metadata=metadata
        )
