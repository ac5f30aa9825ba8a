"""A height map and its files."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike, check_output_folder, replacing
from rtilab.core.version import VERSION

SUFFIXES = (".tif", ".tiff", ".x3p")
_UM_PER_CM, _UM_PER_M = 1e4, 1e6


def check_height_file(path: Path, has_scale: bool) -> None:
    """Refuse before long work a file that could not be written after it."""
    if path.is_dir():
        raise RtilabError(f"{path} is a folder; give a file name")
    if path.suffix.lower() not in SUFFIXES:
        raise RtilabError(f"{path}: {unknown('kind of height file', path.suffix, SUFFIXES)}")
    if path.suffix.lower() == ".x3p" and not has_scale:
        raise RtilabError("x3p holds real lengths: give --scale in mm per pixel, or write a .tif")
    check_output_folder(path.parent)


@dataclass(frozen=True, eq=False)
class HeightMap:
    heights: Array
    """H × W, towards the camera; NaN outside the mask. In µm, or in pixels if their size is unknown."""
    pixel_size_um: float | None
    record: dict[str, object]
    """The input and the options."""
    notes: tuple[str, ...]

    @property
    def unit(self) -> str:
        return "um" if self.pixel_size_um else "px"

    def summary(self) -> dict[str, object]:
        return {
            "format": "rtilab-heights",
            "version": 1,
            **self.record,
            "notes": list(self.notes),
            "unit": self.unit,
            "pixel_size_um": self.pixel_size_um,
            "lowest": float(np.nanmin(self.heights)),
            "highest": float(np.nanmax(self.heights)),
        }

    def save(self, file: PathLike) -> None:
        """As float TIFF or x3p, by the suffix. If that fails, an earlier file stays whole."""
        check_height_file(path := Path(file), self.pixel_size_um is not None)
        with replacing(path) as scratch:
            (self._write_x3p if path.suffix.lower() == ".x3p" else self._write_tiff)(scratch)

    def _write_tiff(self, path: Path) -> None:
        density = _UM_PER_CM / self.pixel_size_um if self.pixel_size_um else 1
        tifffile.imwrite(
            path,
            self.heights,
            photometric="minisblack",
            description=json.dumps(self.summary()),
            metadata=None,
            resolution=(density, density),
            resolutionunit="CENTIMETER" if self.pixel_size_um else "NONE",
        )

    def _write_x3p(self, path: Path) -> None:
        import x3pio

        assert self.pixel_size_um
        step, metadata = self.pixel_size_um / _UM_PER_M, x3pio.Metadata.for_software("rtilab", VERSION)
        metadata.comment = json.dumps(self.summary())
        # In x3p, y rises with the row.
        metres = self.heights[::-1] / _UM_PER_M
        x3pio.write(
            path, metres, x_scale=step, y_scale=step, z_type=x3pio.DataType.FLOAT32, metadata=metadata
        )
