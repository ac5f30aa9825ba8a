"""Mueller matrices, labels and normals for people to look at."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from rtilab.core.arrays import Array
from rtilab.core.documents import Document, Number, validated
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike
from rtilab.core.outputs import check_file, writing
from rtilab.learning.label_maps import LabelMap
from rtilab.polarimetry.image import WAVELENGTH_TOLERANCE, MuellerImage
from rtilab.polarimetry.instrument import listed
from rtilab.polarimetry.reading import read_mueller
from rtilab.stack.encoding import to_display
from rtilab.stack.images import write_png

TILE = 320
GAP = 6
FOOTER = 44
PREVIEW_SIDE = 1024
_BACKGROUND = 40
_DIVERGING = np.array([[5, 48, 130], [80, 150, 210], [247, 247, 247], [230, 110, 70], [130, 0, 30]])


class _View(Document):
    wavelength: Number | None = None
    phase_angle: Number | None = None


def _fitted(image: Array, side: int) -> Array:
    """The nearest pixels, so that the longer side is `side`."""
    step = max(image.shape[:2]) / side
    rows, columns = (np.arange(min(step, size) / 2, size, step).astype(int) for size in image.shape[:2])
    return np.asarray(image[rows[:, None], columns])


def label_picture(labels: LabelMap) -> Array:
    return np.asarray(labels.palette()[_fitted(labels.labels, PREVIEW_SIDE)])


def write_confidence_picture(path: Path, confidence: Array) -> None:
    write_png(path, np.rint(255 * _fitted(confidence, PREVIEW_SIDE)).astype(np.uint8))


def write_normal_picture(path: Path, normals: Array) -> None:
    from rtilab.shape.normals import as_colours

    write_png(path, as_colours(_fitted(normals, PREVIEW_SIDE)))


def _diverging(values: Array) -> Array:
    # The square root shows the few per cent that carry the normals beside elements near one.
    stretched = np.sign(values) * np.sqrt(abs(values))
    return np.stack([np.interp(stretched, np.linspace(-1, 1, 5), channel) for channel in _DIVERGING.T], -1)


def element_picture(image: MuellerImage, wavelength: float | None = None) -> Array:
    """8-bit RGB of the 4 × 4 elements over the first, which is shown as a photograph."""
    wavelengths = image.description.wavelengths_nm
    wavelength = wavelengths[len(wavelengths) // 2] if wavelength is None else wavelength
    channel = int(np.argmin(distances := abs(np.subtract(wavelengths, wavelength))))
    if not distances[channel] <= WAVELENGTH_TOLERANCE:
        raise RtilabError(f"{image.name} has {listed(wavelengths)} nm, not {wavelength:g}")
    small = np.nan_to_num(_fitted(image.matrices[:, :, channel], TILE).astype(np.float32), posinf=0, neginf=0)
    first = small[..., 0, 0]
    lit = first > 0
    tiles = _diverging(small / np.where(lit, first, 1)[..., None, None])
    tiles[:, :, 0, 0] = to_display(first / (np.percentile(first[lit], 98) if lit.any() else 1))[..., None]
    tiles[~lit] = _BACKGROUND
    tiles = tiles.astype(np.uint8)
    height, width = len(tiles) + GAP, tiles.shape[1] + GAP
    sheet = Image.new("RGB", (max(4 * width + GAP, 2 * TILE), 4 * height + GAP + FOOTER))
    draw = ImageDraw.Draw(sheet)
    for row, column in np.ndindex(4, 4):
        corner = GAP + column * width, GAP + row * height
        sheet.paste(Image.fromarray(tiles[:, :, row, column]), corner)
        draw.text(
            (corner[0] + 3, corner[1] + 2),
            f"M{row}{column}",
            font_size=14,
            stroke_width=2,
            stroke_fill="black",
        )
    top, left, ramp = 4 * height + GAP, sheet.width - 320, np.linspace(-1, 1, 301)
    sheet.paste(
        Image.fromarray(np.tile(_diverging(ramp * abs(ramp)).astype(np.uint8), (14, 1, 1))), (left, top + 2)
    )
    for value in (-1, -0.25, -0.04, 0.04, 0.25, 1):
        place = left + 150 * (1 + np.sign(value) * abs(value) ** 0.5)
        draw.text((place, top + 20), f"{value:g}", font_size=13, anchor="ma")
    caption = f"{wavelength:g} nm, phase angle {image.description.phase_angle:g}°, over M00"
    draw.text((GAP, top + 10), caption, font_size=15)
    return np.asarray(sheet)


def show_mueller(
    source: PathLike | MuellerImage,
    out: PathLike,
    *,
    wavelength: float | str | None = None,
    phase_angle: float | str | None = None,
) -> MuellerImage:
    """Draw the sixteen elements at one wavelength.

    Parameters
    ----------
    source : path or MuellerImage
        As for `read_mueller`.
    out : path
        The PNG file to write.
    wavelength : float, optional
        In nm. By default the middle one.
    phase_angle : float, optional
        Degrees between the light and the camera. A .pbsdf table is rendered at it; 40 by default.

    Returns
    -------
    MuellerImage
        The image that was drawn.
    """
    if Path(out).suffix.lower() != ".png":
        raise RtilabError(f"{out}: the picture is a PNG file, so end its name in .png")
    check_file(out, "picture")
    view = validated(_View, {"wavelength": wavelength, "phase_angle": phase_angle})
    image = read_mueller(source, phase_angle=view.phase_angle, size=TILE)
    if view.phase_angle not in (None, image.description.phase_angle):
        raise RtilabError(
            f"{image.name} was measured at {image.description.phase_angle:g}°; only a table has others"
        )
    picture = element_picture(image, view.wavelength)
    with writing(out, "picture") as scratch:
        write_png(scratch, picture)
    return image
