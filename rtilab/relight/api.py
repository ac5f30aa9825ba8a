"""Open a relightable image, and render it."""

from pathlib import Path

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file, writing
from rtilab.relight.fitting import fit, read_for_fit
from rtilab.relight.model import LightLike, Relightable, unit_light
from rtilab.relight.single_files import read_single_file
from rtilab.relight.web_folder import INFO, read_web
from rtilab.stack.images import write_png
from rtilab.stack.opening import open_stack
from rtilab.stack.pictures import factor_for_side
from rtilab.stack.region import region_in_frame
from rtilab.stack.stack import Stack


def fit_preview(stack: PathLike | Stack, side: int) -> Relightable:
    """The default fit, in memory, shrunk to at most `side` pixels both ways."""
    stack = open_stack(stack)
    region = region_in_frame(None, stack.info.width, stack.info.height)
    return fit(read_for_fit(stack, region, factor_for_side(region[2:], side))).in_memory()


def open_relightable(source: PathLike) -> Relightable:
    """Open a web folder (or its `info.json`), an .rti or a .ptm, ours or another program's."""
    path = Path(source)
    if not path.exists():
        raise RtilabError(f"{path} does not exist")
    if path.is_dir() and not (path := path / INFO).is_file():
        raise RtilabError(f"{source} has no {INFO}; 'rtilab export' makes a relightable image of a stack")
    return read_web(path) if path.suffix.lower() == ".json" else read_single_file(path)


def relight_image(source: PathLike, light: LightLike, out: PathLike | None = None) -> Array:
    """Render a relightable image under one light.

    Parameters
    ----------
    source : path
        A web folder, .rti or .ptm.
    light : (x, y, z)
        Towards the lamp, of any length: x right, y up, z to the camera.
    out : path, optional
        The PNG file to write.

    Returns
    -------
    (H, W, 3) array
        In 8-bit sRGB.
    """
    direction = unit_light(light)
    if out is not None:
        if Path(out).suffix.lower() != ".png":
            raise RtilabError(f"the rendering is a PNG; give a name that ends in .png, not {out}")
        check_file(out, "picture")
    picture = open_relightable(source).render(direction)
    if out is not None:
        with writing(out, "picture") as scratch:
            write_png(scratch, picture)
    return picture
