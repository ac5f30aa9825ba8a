import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from rtilab.stack.region import read_mask

INSIDE = np.zeros((12, 20), bool)
INSIDE[2:7, 3:11] = True
WHITE = np.uint8(255) * INSIDE


def with_alpha(grey):
    return Image.fromarray(np.dstack([grey, grey, grey, WHITE]).astype("u1"))


def with_palette():
    image = Image.fromarray(np.uint8(~INSIDE), "P")
    image.putpalette([255, 255, 255, 0, 0, 0])
    return image


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(
    "image",
    [
        with_alpha(np.full(INSIDE.shape, 255)),
        with_alpha(np.zeros(INSIDE.shape)),
        with_alpha(np.random.default_rng(0).integers(0, 256, INSIDE.shape)),
        with_alpha(np.full(INSIDE.shape, 255)).convert("LA"),
        Image.fromarray(INSIDE),
        with_palette(),
    ],
)
def test_a_mask_means_what_a_viewer_shows(tmp_path, image, suffix):
    image.save(path := tmp_path / f"mask.{suffix}")
    assert (read_mask(path, 20, 12) == INSIDE).all()


def test_a_tiff_whose_zero_is_white(tmp_path):
    tifffile.imwrite(path := tmp_path / "mask.tif", ~INSIDE, photometric="miniswhite")
    assert (read_mask(path, 20, 12) == INSIDE).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_drawn_on_a_turned_frame_is_turned_back(tmp_path, orientation):
    (exif := Image.Exif())[274] = orientation
    Image.fromarray(WHITE).save(tagged := tmp_path / "tagged.png", exif=exif)
    with Image.open(tagged) as image:
        ImageOps.exif_transpose(image).save(upright := tmp_path / "upright.png")
    for path in (tagged, upright):
        assert (read_mask(path, 20, 12, orientation) == INSIDE).all()
