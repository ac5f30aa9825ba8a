"""A grid of heights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rtilab.core.arrays import Array


@dataclass(frozen=True, eq=False)
class HeightMap:
    heights: Array
    """In µm, NaN where nothing was measured. Row 0 is the top, as in a picture."""
    pixel_size: tuple[float, float] | None = None
    """Along x and y in µm; None if unknown."""
    name: str = "the height map"

    @property
    def spacing(self) -> tuple[float, float]:
        """The pixel size, or 1 where it is unknown, which makes lengths count pixels."""
        return self.pixel_size or (1.0, 1.0)

    def summary(self) -> dict[str, Any]:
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
        facts = self.summary()
        size = "unknown size"
        if self.pixel_size:
            size = "{:.4g} × {:.4g} µm ({:.6g} × {:.6g} µm)".format(*self.pixel_size, *facts["size_um"])
        return (
            f"{self.name}: {facts['columns']} × {facts['rows']} pixels of {size}, "
            f"height range {facts['height_range_um']:.4g} µm, {facts['measured_share']:.1%} measured"
        )
