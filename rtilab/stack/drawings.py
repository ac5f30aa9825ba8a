"""Read a picture that someone drew over a frame, such as a mask, as an image viewer shows it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.errors import RtilabError
from rtilab.stack.encoding import full_scale
from rtilab.stack.images import check_size, inspect_image, main_page, opened_image, read_image

# How a viewer turns the stored rows for each orientation tag: transposed or not, then the two steps.
_TURNS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}
_ORIENTATION = 274


@dataclass(frozen=True, eq=False)
class Drawing:
    values: Array
    """H × W or H × W × 3. Palettes are looked up, and 1-bit files are 0 and 255."""
    alpha: Array | None = None
    """H × W, from 0 (transparent) to 255. None if all is opaque."""


def read_drawing(path: Path, width: int, height: int, orientation: int = 1) -> Drawing:
    """On the grid of frames of this size, which viewers turn by their `orientation` tag."""
    layers, own = _stored(path)
    as_shown = [_as_stored(_as_shown(layer, own), orientation) for layer in layers]
    # One that fits only unturned was drawn on a result of ours, and those have no tag.
    for fitted in (as_shown, layers):
        if fitted[0].shape[:2] == (height, width):
            return Drawing(*map(np.ascontiguousarray, fitted))
    rows, columns = layers[0].shape[:2]
    raise RtilabError(f"{path} is {columns} × {rows}, but the frames are {width} × {height}")


def _as_shown(stored: Array, orientation: int) -> Array:
    is_transposed, down, across = _TURNS.get(orientation, (0, 1, 1))
    return (stored.swapaxes(0, 1) if is_transposed else stored)[::down, ::across]


def _as_stored(shown: Array, orientation: int) -> Array:
    return _as_shown(shown, {6: 8, 8: 6}.get(orientation, orientation))


def _stored(path: Path) -> tuple[list[Array], int]:
    """The values and any alpha, and the file's own orientation tag."""
    import imagecodecs

    with opened_image(path) as kind:
        if kind == "tiff":
            values, orientation = _stored_tiff(path)
        elif kind == "png":
            orientation = inspect_image(path).orientation
            values = imagecodecs.png_decode(path.read_bytes())
        else:
            values, orientation = read_image(path), inspect_image(path).orientation
    if values.ndim == 2 or values.shape[2] == 3:
        return [values], orientation
    colour, alpha = (
        (values[..., :3], values[..., 3]) if values.shape[2] > 3 else (values[..., 0], values[..., -1])
    )
    alpha = (alpha * np.float32(255 / full_scale(alpha.dtype)) + 0.5).astype(np.uint8)
    return [colour, alpha][: 1 + bool(alpha.min() < 255)], orientation


def _stored_tiff(path: Path) -> tuple[Array, int]:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = main_page(file)
        check_size(path, page.imagewidth, page.imagelength)
        values = np.moveaxis(page.asarray(), 0, -1) if page.axes.startswith("S") else page.asarray()
        if values.dtype == bool:
            values = values * np.uint8(255)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            values = (page.colormap.T >> 8).astype(np.uint8)[values]
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            values = values.max() - values
        return np.nan_to_num(values), int(page.tags.valueof(_ORIENTATION, 1))
