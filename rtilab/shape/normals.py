"""Normals of whole frames, and their files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from rtilab.core.analysis import Result
from rtilab.core.arrays import Array
from rtilab.core.files import PathLike, write_json
from rtilab.core.outputs import filling
from rtilab.core.threads import row_bands, thread_map
from rtilab.shape.fitting import LANES
from rtilab.shape.solver import solve
from rtilab.stack.illumination import Illumination
from rtilab.stack.images import write_png
from rtilab.stack.pictures import brightened, factor_for_side
from rtilab.stack.pixels import LUMA
from rtilab.stack.planes import Planes
from rtilab.stack.region import Region
from rtilab.stack.stack import stack_figures

KIND = "normals"
PREVIEW_SIDE = 2048
AXES = "x right, y up, z towards the camera"
# Values per call of the solver: few enough to stay in the cache, with their own lights if they have them.
_CHUNK = 1 << 18
# Each call ends on half-empty tiles.
_FEWEST_PIXELS = 2048
# Values per thread's turn: enough that frames kept on disk are read in long runs.
_BAND = 1 << 24


@dataclass(frozen=True, eq=False)
class NormalMap(Result):
    """Maps of `region`. Outside the mask, normals and albedo are 0 and the uncertainty is NaN."""

    normals: Array
    """H × W × 3: x right, y up, z towards the camera."""
    albedo: Array
    """Diffuse and gloss together, so that metal shows, in linear light. H × W, or H × W × 3 in colour."""
    uncertainty: Array
    """In degrees."""
    region: Region
    frame_shape: tuple[int, int]
    record: dict[str, object]
    """The input and the options."""
    notes: tuple[str, ...]
    inputs: tuple[Path, ...] = ()

    def summary(self) -> dict[str, object]:
        known = self.uncertainty.ravel()[:: 1 + self.uncertainty.size // 100_003]
        known = known[np.isfinite(known)]
        return {
            "format": 1,
            **self.record,
            "notes": list(self.notes),
            "axes": AXES,
            "median_uncertainty_deg": round(float(np.median(known)), 2) if known.size else None,
        }

    def figures(self) -> dict[str, object]:
        return stack_figures(self.summary(), "lamps", "median_uncertainty_deg")

    def rows(self) -> list[dict[str, object]]:
        figures = self.figures()
        return [{key: figures[key] for key in ("frames", "encoding", "lamps", "median_uncertainty_deg")}]

    def picture(self) -> Array:
        step = factor_for_side(self.normals.shape, PREVIEW_SIDE)
        return as_colours(self.normals[::step, ::step])

    def in_frame(self, layer: Array, outside: float = 0) -> Array:
        return self.region.placed(layer, self.frame_shape, outside)

    def save(self, folder: PathLike, *, png: bool = False) -> None:
        """Write the result. If that fails, an earlier result in the folder stays whole."""
        every = slice(None, None, factor_for_side(self.normals.shape, PREVIEW_SIDE))
        writers: dict[str, Callable[[Path], None]] = {
            "normals.png": lambda path: write_png(path, self.in_frame(as_colours(self.normals, np.uint16))),
            "normals.tif": lambda path: _write_map(path, self.in_frame(self.normals), AXES),
            "normals-preview.png": lambda path: write_png(path, self.picture()),
            "albedo.tif": lambda path: _write_map(path, self.in_frame(self.albedo), "linear"),
            "albedo-preview.png": lambda path: write_png(path, brightened(self.albedo[every, every])),
            "uncertainty.tif": lambda path: _write_map(
                path, self.in_frame(self.uncertainty, np.nan), "degrees"
            ),
            "normals.json": lambda path: write_json(path, self.summary()),
        }
        with filling(folder, KIND, self.inputs) as scratch:
            thread_map(lambda name: writers[name](scratch / name), file_names(png=png), "Writing")


def file_names(*, png: bool) -> list[str]:
    maps = ["normals.tif", "normals-preview.png", "albedo.tif", "albedo-preview.png", "uncertainty.tif"]
    return [*["normals.png"] * png, *maps, "normals.json"]


def as_colours(normals: Array, dtype: type[np.unsignedinteger] = np.uint8) -> Array:
    """The usual picture of normals, with green up: each channel is (n + 1) / 2."""
    colours, half = np.empty(normals.shape, dtype), np.iinfo(dtype).max / 2
    for rows in row_bands(*normals.shape[:2]):
        colours[rows] = normals[rows] * half + (half + 0.5)
    return colours


def _write_map(path: Path, layer: Array, description: str) -> None:
    photometric = "rgb" if layer.ndim == 3 else "minisblack"
    tifffile.imwrite(path, layer, photometric=photometric, description=description, metadata=None)


def _by_frames_present(missing: Array, wanted: Array) -> Iterator[tuple[Array, Array]]:
    """From N × P gaps: each set of frames that some wanted pixels with gaps have, and those pixels."""
    pixels = np.flatnonzero(missing.any(0) & wanted)
    keys = np.ascontiguousarray(np.packbits(missing[:, pixels], axis=0).T)
    kinds = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_inverse=True)[1]
    for group in np.split(pixels[np.argsort(kinds, kind="stable")], np.bincount(kinds).cumsum())[:-1]:
        yield np.flatnonzero(~missing[:, group[0]]), group


def solve_rows(
    read: Callable[[slice], Array],
    table: Array,
    region: Region,
    illumination: Illumination,
    inside: Array | None = None,
    factor: int = 1,
    gaps: Callable[[slice], Array | None] = lambda _: None,
    with_albedo: bool = True,
) -> list[Array]:
    """Normals, albedo and uncertainty, as `NormalMap` holds them, of a region shrunk by `factor`.

    `read(rows)` gives N × rows × W stored values, and `table` their linear light. `gaps(rows)` says
    which of them are missing; a pixel is fitted to the frames that it has.
    """
    height, width, count = (
        -(-region.height // factor),
        -(-region.width // factor),
        len(illumination.field.lights),
    )
    normals = np.zeros((height * width, 3), np.float32)
    albedo, uncertainty = np.zeros(height * width, np.float32), np.empty(height * width, np.float32)
    chunk = max(_FEWEST_PIXELS, _CHUNK // count // LANES * LANES)

    def fit(stored: Array, places: Array, frames: slice | Array) -> None:
        lamps = illumination if isinstance(frames, slice) else illumination.of_frames(frames.tolist())
        for first in range(0, len(places), chunk):
            part = places[first : first + chunk]
            ys, xs = np.divmod(part[:1] if illumination.is_uniform else part, width)
            ys, xs = (
                factor * at + (start + (factor - 1) / 2) for at, start in ((ys, region.y), (xs, region.x))
            )
            surface = solve(stored[frames, first : first + chunk], *lamps.at(ys, xs), table)
            to = slice(part[0], part[-1] + 1) if part[-1] - part[0] == len(part) - 1 else part
            normals[to], uncertainty[to] = surface.normals, surface.uncertainty
            if with_albedo:
                albedo[to] = surface.albedo + surface.gloss

    def solve_band(rows: slice) -> None:
        stored, places = read(rows).reshape(count, -1), np.arange(rows.start * width, rows.stop * width)
        kept = np.ones(len(places), bool) if inside is None else inside[rows].ravel()
        uncertainty[rows.start * width : rows.stop * width] = np.nan
        if kept.all():
            fit(stored, places, slice(None))
        else:
            fit(stored.compress(kept, axis=1), places[kept], slice(None))
        if (missing := gaps(rows)) is not None:
            for frames, pixels in _by_frames_present(missing.reshape(count, -1), kept):
                if len(frames) >= 3:
                    fit(stored[:, pixels], places[pixels], frames)
                else:
                    normals[places[pixels]], albedo[places[pixels]], uncertainty[places[pixels]] = (
                        0,
                        0,
                        np.nan,
                    )

    band_pixels = min(_BAND // count, 1 << 17, height * width // 8)
    thread_map(solve_band, row_bands(height, width, band_pixels), "Fitting normals")
    return [
        normals.reshape(height, width, 3),
        albedo.reshape(height, width),
        uncertainty.reshape(height, width),
    ]


def tinted(albedo: Array, planes: Planes) -> Array:
    """Grey albedo in the colours of the mean photograph, as linear sRGB."""
    colours = np.empty((*albedo.shape, 3), np.float32)

    def tint_band(rows: slice) -> None:
        mean = planes.colour(rows=rows)
        assert mean is not None
        brightness = albedo[rows] / np.maximum(mean @ LUMA, 1e-9)
        colours[rows] = mean @ planes.info.encoding.primaries.astype(np.float32) * brightness[..., None]

    thread_map(tint_band, row_bands(*albedo.shape))
    return colours
