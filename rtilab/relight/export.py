"""Export a stack as a relightable image."""

from pathlib import Path
from typing import Annotated, Any, cast

from rtilab.core.analysis import Analysis, Flag, Result
from rtilab.core.arrays import Array
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike, write_json
from rtilab.core.outputs import check_file, check_folder, filling, writing
from rtilab.core.ownership import fingerprint
from rtilab.relight import jpeg
from rtilab.relight.fitting import MOST_LAYERS, as_lrgb, coverage_notes, fit, read_for_fit
from rtilab.relight.model import Basis
from rtilab.relight.single_files import write_ptm, write_rti
from rtilab.relight.web_folder import INFO, write_web
from rtilab.stack.opening import open_stack
from rtilab.stack.options import RegionOptions, StackOptions
from rtilab.stack.pictures import stack_picture
from rtilab.stack.stack import Stack, stack_figures

BASES = {"web": ("bilinear", "hsh", "ptm"), "rti": ("hsh",), "ptm": ("ptm",)}
"""What each format can carry; the first is its default."""
QUALITY = 95
KIND, FILE_KIND = "export", "relightable image"


class ExportOptions(StackOptions, RegionOptions):
    format: Annotated[str | None, Flag("NAME", "web, rti or ptm. Default: OUT's suffix, or else web.")] = None
    basis: Annotated[str | None, Flag("NAME", "For web: bilinear (default, most faithful), hsh or ptm.")] = (
        None
    )
    lrgb: Annotated[bool, Flag("", "Store a PTM as colour and luminance: half the size.")] = False
    tiles: Annotated[bool, Flag("", "For web: write Deep Zoom tiles.")] = False
    quality: Annotated[int | None, Flag("N", "For web: JPEG quality (default 95).")] = None

    def settled(self, out: Path = Path()) -> tuple[str, str, int]:
        """The format, basis and quality for this output."""
        format, basis = _format_and_basis(out, self.format, self.basis, self.lrgb)
        if format != "web" and (self.tiles or self.quality is not None):
            raise RtilabError(f"tiles and quality are for the web format, not {format}")
        if not 1 <= (quality := QUALITY if self.quality is None else self.quality) <= 100:
            raise RtilabError(f"the JPEG quality is from 1 to 100, not {quality}")
        return format, basis, quality


class Export(dict[str, Any], Result):
    """The record of an export, as a dictionary. It holds no pixels: `save` reads the frames anew."""

    def __init__(self, stack: Stack, options: ExportOptions) -> None:
        super().__init__()
        self._stack, self._options = stack, options

    @property
    def notes(self) -> list[str]:
        return [*self._stack.notes, *coverage_notes(self._stack.lights.directions)]

    def summary(self) -> dict[str, Any]:
        return dict(self)

    def figures(self) -> dict[str, object]:
        return stack_figures(self, "planes") | {"basis": self["options"]["basis"]}

    def picture(self) -> Array:
        return stack_picture(self._stack)

    def _check(self, out: Path, format: str) -> None:
        stack, tiles = self._stack, self._options.tiles
        if format != "web":
            check_file(out, FILE_KIND, stack.files)
            check_file(_record_beside(out), "record", stack.files)
            return
        if not tiles and max(self._options.region(stack.info)[2:]) > jpeg.MAX_SIDE:
            raise RtilabError(f"a JPEG is at most {jpeg.MAX_SIDE} pixels a side; export tiles")
        endings = (".dzi", "_files") if tiles else (".jpg",)
        names = [INFO, *(f"plane_{number}{ending}" for number in range(MOST_LAYERS) for ending in endings)]
        check_folder(out, KIND, names, stack.files)
        if stack.files and out.resolve() == stack.frames[0].parent.resolve():
            raise RtilabError(f"{out} holds the frames, which the planes would mix with; give another folder")

    def save(self, out: PathLike) -> None:
        stack, given, out = self._stack, self._options, Path(out)
        format, basis, quality = given.settled(out)
        self._check(out, format)
        planes = read_for_fit(stack, region := given.region(stack.info))
        self._stack = stack = planes.stack
        image, lamps = fit(planes, cast(Basis, basis)), stack.lights.directions
        image = as_lrgb(image, lamps) if given.lrgb else image
        used = {"format": format, "basis": basis, "lrgb": given.lrgb, "roi": list(region)}
        used |= {"tiles": given.tiles, "quality": quality} if format == "web" else {}
        self.update(stack.provenance(), notes=self.notes, planes=len(image.coding.scale), options=used)
        if format == "web":
            # The folder is meant for a web server, so it names the stack without its place on this machine.
            extras: dict[str, object] = {"rtilab": self | {"stack": stack.path.resolve().name}}
            extras |= {"pixelSizeInMM": stack.scale_mm} if stack.scale_mm else {}
            extras["lights"] = lamps.round(5).ravel().tolist()
            with filling(out, KIND, stack.files) as scratch:
                write_web(image, scratch, extras, quality, tiles=given.tiles)
        else:
            with writing(_record_beside(out), "record") as beside, writing(out, FILE_KIND) as scratch:
                (write_rti if format == "rti" else write_ptm)(image, scratch)
                self["fingerprint"] = fingerprint(scratch)
                write_json(beside, self)


def _record_beside(file: Path) -> Path:
    return file.with_name(f"{file.name}.json")


def export_stack(stack: PathLike | Stack, out: PathLike, **options: Any) -> Export:
    """Fit a relightable image and write it.

    Parameters
    ----------
    stack : path or Stack
        A capture folder, a folder of images or a light list.
    out : path
        The web folder, .rti or .ptm to write.
    format : "web", "rti" or "ptm", optional
        By default the suffix of `out`, or else "web".
    basis : "bilinear", "hsh" or "ptm", optional
        By default the most faithful one that the format holds.
    lrgb : bool, default False
        Store a PTM as one colour and a polynomial of luminance.
    tiles, quality : bool and int, default False and 95
        For a web folder: Deep Zoom tiles, and the JPEG quality from 1 to 100.
    roi : (x, y, width, height) in pixels, optional
    **options
        Those of `open_stack`.

    Returns
    -------
    Export
        The record of how it was made.
    """
    given = validated(ExportOptions, options)
    given.settled(Path(out))
    result = Export(open_stack(stack, **given.reading()), given)
    result.save(out)
    return result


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


def _name_in_batch(options: ExportOptions) -> str:
    return "web" if (format := options.settled()[0]) == "web" else f"relightable.{format}"


EXPORT = Analysis(
    ExportOptions,
    export_stack,
    ("frames", "width", "height", "basis"),
    writes="OUT",
    name_in_batch=_name_in_batch,
    check=ExportOptions.settled,
)
