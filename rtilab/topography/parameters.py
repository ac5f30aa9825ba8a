"""The ISO 25178 parameters of one height map."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from rtilab.core.analysis import Analysis, Flag, Result
from rtilab.core.arrays import Array
from rtilab.core.documents import Number, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, write_json
from rtilab.core.outputs import check_folder, filling
from rtilab.core.version import VERSION
from rtilab.shape.heights import HeightMap
from rtilab.topography.filters import GaussianFilter, check_cutoff
from rtilab.topography.form import Form, remove_form
from rtilab.topography.iso25178 import NEED_PIXEL_SIZE, UNITS, field_parameters
from rtilab.topography.reading import Overrides, Positive, Source, read_height_map

_Percent = Annotated[Number, Field(ge=0, le=100)]


KIND = "topo params"


class ParameterOptions(Overrides):
    form: Annotated[Form, Flag("SHAPE", "Form to remove: none, plane (default), 2 or 3.")] = "plane"
    low_pass: Annotated[Positive | None, Flag("UM", "Remove shorter waves (S-filter).")] = None
    high_pass: Annotated[Positive | None, Flag("UM", "Remove longer waves (L-filter).")] = None
    level: Annotated[Number, Flag("UM", "Height of Smr above the mean plane (0).")] = 0
    p: Annotated[_Percent, Flag("PERCENT", "Material ratio of Smc, Sdc, Vm, Vv (10).")] = 10
    q: Annotated[_Percent, Flag("PERCENT", "Second material ratio of Sdc (90).")] = 90


@dataclass(frozen=True, eq=False)
class SurfaceParameters(Mapping[str, float | None], Result):
    """Maps "Sa", "Sq", … to their values; None where the map leaves one undefined."""

    found: dict[str, float | None]
    source: HeightMap
    texture: HeightMap
    """What was measured: the source without its form, filtered."""
    options: ParameterOptions

    def __getitem__(self, name: str) -> float | None:
        return self.found[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)

    @property
    def notes(self) -> list[str]:
        lacking = [] if self.source.pixel_size else [f"give `pixel_size` for {', '.join(NEED_PIXEL_SIZE)}"]
        return [*self.source.notes, *lacking]

    def heading(self) -> str:
        return str(self.source)

    def figures(self) -> dict[str, Any]:
        extent, size = self.source.extent(), self.source.pixel_size
        shown = {key: extent[key] for key in ("columns", "rows", "measured_share")}
        return {**shown, "pixel_um": max(size) if size else None, **self}

    def picture(self) -> Array:
        return self.texture.picture()

    def save(self, out: PathLike) -> None:
        with filling(out, KIND, self.source.inputs) as folder:
            write_json(folder / "summary.json", self.summary())

    def rows(self) -> list[dict[str, object]]:
        return [
            {"parameter": name, "value": "undefined" if value is None else value, "unit": UNITS[name]}
            for name, value in self.items()
        ]

    def summary(self) -> dict[str, Any]:
        return {
            **self,
            "map": self.source.extent(),
            "notes": self.notes,
            "options": self.options.model_dump(exclude={"pixel_size"}),
            "format": 1,
            "rtilab": VERSION,
        }


def surface_parameters(source: Source, out: PathLike | None = None, **choices: Any) -> SurfaceParameters:
    """Remove the form, filter, and measure the parameters of ISO 25178-2.

    Parameters
    ----------
    source : path, (H, W) array, HeightMap or Stack
        A height file, an array with its top row first and NaN for holes, or a stack whose heights are
        computed.
    out : path, optional
        The folder for summary.json.
    form : "none", "plane" (default), 2 or 3
        The degree of the polynomial to remove.
    low_pass, high_pass : float, optional
        Cut-offs of the Gaussian S-filter and L-filter, in µm. Together they make a band-pass.
    level : float, default 0
        The height of Smr above the mean plane, in µm.
    p, q : float, default 10 and 90
        The material ratios of Smc, Sdc, Vm and Vv, in per cent.
    pixel_size, height_scale, unit, channel
        As for `read_height_map`.

    Returns
    -------
    SurfaceParameters
        Maps "Sa", "Sq" and so on to their values. Heights and lengths are in µm.
    """
    options = validated(ParameterOptions, choices)
    if out is not None:
        check_folder(out, KIND, ["summary.json"])
    if options.p >= options.q:
        raise RtilabError(f"the material ratio p ({options.p:g}%) must be less than q ({options.q:g}%)")
    if (options.low_pass or 0) >= (options.high_pass or math.inf):
        raise RtilabError(
            "the low-pass cut-off must be shorter than the high-pass cut-off, or nothing passes"
        )
    surface = read_height_map(source, **options.overrides())
    if (options.low_pass or options.high_pass) and not surface.pixel_size:
        raise RtilabError(
            f"{surface.name} does not give its pixel size, which filters need; give `pixel_size`"
        )
    for name in ("low_pass", "high_pass"):
        check_cutoff(name, getattr(options, name), surface.heights.shape, surface.spacing)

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
    result = SurfaceParameters(found, surface, texture, options)
    if out is not None:
        result.save(out)
    return result


PARAMETERS = Analysis(
    ParameterOptions,
    surface_parameters,
    ("Sa (µm)", "Sq (µm)", "Sz (µm)", "Ssk", "Sku", "Sdr (%)", "Str"),
    "height maps",
    must_write=False,
)
