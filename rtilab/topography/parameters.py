"""The ISO 25178 parameters of one height map."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from rtilab.core.documents import Document, Number, validated
from rtilab.core.errors import RtilabError
from rtilab.core.version import VERSION
from rtilab.topography.filters import GaussianFilter
from rtilab.topography.form import Form, remove_form
from rtilab.topography.height_map import HeightMap
from rtilab.topography.iso25178 import NEED_PIXEL_SIZE, UNITS, field_parameters
from rtilab.topography.reading import PixelSize, Positive, Source, read_height_map

_Percent = Annotated[Number, Field(ge=0, le=100)]


class ParameterOptions(Document):
    form: Form = "plane"
    low_pass: Positive | None = None
    high_pass: Positive | None = None
    level: Number = 0
    p: _Percent = 10
    q: _Percent = 90


@dataclass(frozen=True, eq=False)
class SurfaceParameters(Mapping[str, float | None]):
    """Maps "Sa", "Sq", … to their values; None where the map leaves one undefined."""

    found: dict[str, float | None]
    source: HeightMap
    texture: HeightMap
    """What was measured: the source without its form, filtered."""
    options: ParameterOptions
    height_scale: float | str | None

    def __getitem__(self, name: str) -> float | None:
        return self.found[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)

    @property
    def notes(self) -> list[str]:
        return [] if self.source.pixel_size else [f"give --pixel-size for {', '.join(NEED_PIXEL_SIZE)}"]

    def rows(self) -> list[dict[str, object]]:
        return [
            {"parameter": name, "value": "undefined" if value is None else value, "unit": UNITS[name]}
            for name, value in self.items()
        ]

    def summary(self) -> dict[str, Any]:
        options = self.options.model_dump() | {"height_scale": self.height_scale}
        return {
            **self,
            "map": self.source.summary(),
            "notes": self.notes,
            "options": options,
            "format": 1,
            "rtilab": VERSION,
        }


def surface_parameters(
    source: Source,
    *,
    pixel_size: PixelSize | None = None,
    height_scale: float | str | None = None,
    **choices: Any,
) -> SurfaceParameters:
    """Remove the form, filter, and measure. Lengths are in µm.

    `choices`: `form` ("none", "plane", 2 or 3); the cut-offs `low_pass` and `high_pass`, which together
    make a band-pass; the height `level` of Smr; the material ratios `p` and `q` of Smc, Sdc, Vm and Vv.
    """
    options = validated(ParameterOptions, choices)
    if options.p >= options.q:
        raise RtilabError(f"the material ratio p ({options.p:g}%) must be less than q ({options.q:g}%)")
    if (options.low_pass or 0) >= (options.high_pass or math.inf):
        raise RtilabError(
            "the low-pass cut-off must be shorter than the high-pass cut-off, or nothing passes"
        )
    surface = read_height_map(source, pixel_size=pixel_size, height_scale=height_scale)
    if (options.low_pass or options.high_pass) and not surface.pixel_size:
        raise RtilabError(
            f"{surface.name} does not give its pixel size, which filters need; give --pixel-size"
        )

    heights = remove_form(surface.heights, options.form)
    if options.low_pass:
        heights = GaussianFilter(heights, surface.spacing).low_pass(options.low_pass)
    if options.high_pass:
        heights = GaussianFilter(heights, surface.spacing).high_pass(options.high_pass)
    values = field_parameters(heights, surface.spacing, options.level, options.p, options.q)
    unknown = () if surface.pixel_size else NEED_PIXEL_SIZE
    found = {
        name: value if math.isfinite(value) and name not in unknown else None
        for name, value in values.items()
    }
    texture = HeightMap(heights, surface.pixel_size, surface.name)
    return SurfaceParameters(found, surface, texture, options, height_scale)
