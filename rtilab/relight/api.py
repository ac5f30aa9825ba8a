"""Export a stack as a relightable image, and render one."""

from pathlib import Path
from typing import Any, cast

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike, check_output_folder, replacing, write_json
from rtilab.relight import jpeg
from rtilab.relight.fitting import as_lrgb, coverage_notes, read_and_fit
from rtilab.relight.model import Basis, LightLike, Relightable, unit_light
from rtilab.relight.single_files import read_single_file, write_ptm, write_rti
from rtilab.relight.web_folder import INFO, read_web, write_web
from rtilab.stack.images import write_png
from rtilab.stack.opening import open_stack
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.region import RegionLike, region_in_frame
from rtilab.stack.stack import Stack

BASES = {"web": ("bilinear", "hsh", "ptm"), "rti": ("hsh",), "ptm": ("ptm",)}
"""What each format can carry; the first is its default."""
QUALITY = 95


def export_stack(
    stack: PathLike | Stack,
    out: PathLike,
    *,
    format: str | None = None,
    basis: str | None = None,
    lrgb: bool = False,
    tiles: bool = False,
    quality: int | None = None,
    roi: RegionLike | None = None,
    encoding: str | None = None,
    scale: float | None = None,
) -> dict[str, Any]:
    """Write a web folder, .rti or .ptm, and return the record of how it was made.

    `format` defaults to the suffix of `out`, or else `web`. `lrgb` stores a PTM as one colour and a
    polynomial of luminance. `tiles` (Deep Zoom) and `quality` (JPEG) are for web folders.
    """
    out = Path(out)
    format, basis = _format_and_basis(out, format, basis, lrgb)
    if format != "web" and (tiles or quality is not None):
        raise RtilabError(f"tiles and quality are for the web format, not {format}")
    if not 1 <= (quality := QUALITY if quality is None else quality) <= 100:
        raise RtilabError(f"the JPEG quality is from 1 to 100, not {quality}")
    if format != "web" and out.is_dir():
        raise RtilabError(f"{out} is a folder; give a file name")
    check_output_folder(out if format == "web" else out.parent)
    stack = open_stack(stack, encoding=encoding, scale=scale)
    region, lamps = region_in_frame(roi, stack.info.width, stack.info.height), stack.lights.directions
    if format == "web" and not tiles and max(region.width, region.height) > jpeg.MAX_SIDE:
        raise RtilabError(f"a JPEG is at most {jpeg.MAX_SIDE} pixels a side; export tiles")
    if format == "web" and out.resolve() == stack.frames[0].parent.resolve():
        raise RtilabError(f"{out} holds the frames, which the planes would mix with; give another folder")
    image = read_and_fit(stack, region, cast(Basis, basis))
    image = as_lrgb(image, lamps) if lrgb else image
    options = {"format": format, "basis": basis, "lrgb": lrgb, "roi": list(region)}
    record = stack.provenance() | {
        "notes": [*stack.notes, *coverage_notes(lamps)],
        "planes": len(image.coding.scale),
        "options": options | ({"tiles": tiles, "quality": quality} if format == "web" else {}),
    }
    if format == "web":
        # The folder is meant for a web server, so it names the stack without its place on this machine.
        extras = {"rtilab": record | {"stack": stack.path.resolve().name}}
        size = {"pixelSizeInMM": stack.scale_mm} if stack.scale_mm else {}
        write_web(
            image, out, {**extras, **size, "lights": lamps.round(5).ravel().tolist()}, quality, tiles=tiles
        )
    else:
        with replacing(out.with_name(f"{out.name}.json")) as beside, replacing(out) as scratch:
            (write_rti if format == "rti" else write_ptm)(image, scratch)
            write_json(beside, record)
    return record


def _format_and_basis(out: Path, format: str | None, basis: str | None, lrgb: bool) -> tuple[str, str]:
    implied = {".rti": "rti", ".ptm": "ptm"}.get(out.suffix.lower())
    if (format := (format or implied or "web").lower().lstrip(".")) not in BASES:
        raise RtilabError(unknown("format", format, BASES))
    if implied not in (None, format):
        raise RtilabError(f"{out} is named as a .{implied} file, but the format is {format}")
    if (basis := (basis or ("ptm" if lrgb else BASES[format][0])).lower()) not in BASES["web"]:
        raise RtilabError(unknown("basis", basis, BASES["web"]))
    if lrgb and (basis != "ptm" or format == "rti"):
        raise RtilabError("only a PTM can be stored as LRGB")
    if basis not in BASES[format]:
        raise RtilabError(f"a .{format} file holds {BASES[format][0]}, not {basis}")
    return format, basis


def fit_preview(stack: PathLike | Stack, side: int) -> Relightable:
    """The default fit, in memory, shrunk to at most `side` pixels both ways."""
    stack = open_stack(stack)
    region = region_in_frame(None, stack.info.width, stack.info.height)
    return read_and_fit(stack, region, factor=factor_for_side(region[2:], side)).in_memory()


def open_relightable(source: PathLike) -> Relightable:
    """Open a web folder (or its `info.json`), an .rti or a .ptm, ours or another program's."""
    path = Path(source)
    if not path.exists():
        raise RtilabError(f"{path} does not exist")
    if path.is_dir() and not (path := path / INFO).is_file():
        raise RtilabError(f"{source} has no {INFO}; 'rtilab export' makes a relightable image of a stack")
    return read_web(path) if path.suffix.lower() == ".json" else read_single_file(path)


def relight_image(source: PathLike, light: LightLike, out: PathLike | None = None) -> Array:
    """One rendering, H × W × 3 in 8-bit sRGB. `light` points at the lamp. `out` is a PNG file to write."""
    direction = unit_light(light)
    if out is not None:
        if Path(out).suffix.lower() != ".png":
            raise RtilabError(f"the rendering is a PNG; give a name that ends in .png, not {out}")
        check_output_folder(Path(out).parent)
    picture = open_relightable(source).render(direction)
    if out is not None:
        with replacing(Path(out)) as scratch:
            write_png(scratch, picture)
    return picture
