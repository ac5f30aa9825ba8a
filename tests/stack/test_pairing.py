"""Rows paired with frames by order, and files as other programs save them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from rtilab import open_stack
from rtilab.batch.finding import stacks, walk
from rtilab.core.errors import RtilabError
from rtilab.core.files import read_text
from rtilab.stack.images import inspect_image, read_image, write_png
from tests.builders import ring

LIGHTS = ring(12)


def shoot(folder, names, rows, encoding="utf-8"):
    folder.mkdir(exist_ok=True)
    for name in names:
        Image.new("L", (16, 12)).save(folder / name)
    lines = [row.format(" ".join(f"{part:.5f}" for part in LIGHTS[index])) for index, row in rows]
    (folder / "lights.lp").write_text("\n".join(lines), encoding)


def assert_paired(folder, names):
    stack = open_stack(folder)
    assert [frame.name for frame in stack.frames] == names
    assert np.allclose(stack.lights.directions, LIGHTS, atol=1e-4)


UNPADDED = [f"coin{number}.jpg" for number in range(1, 13)]
WRAPPED = [f"IMG_{number:04d}.jpg" for number in (*range(9995, 10000), *range(1, 8))]


@pytest.mark.parametrize("names", [UNPADDED, WRAPPED])
@pytest.mark.parametrize(
    "row", ["{{}}", "ball{}.jpg {{}}", "ball{}.jpg {{}} 1.0", "{} {{}} 0.93", "{{}} 1.5"]
)
def test_rows_follow_the_order_of_shooting(tmp_path, names, row):
    rows = [(index, row.format(index + 1)) for index in range(12)]
    shoot(tmp_path, names, sorted(rows, key=lambda each: each[1]) if "ball" in row else rows)
    assert_paired(tmp_path, names)


def test_a_further_column_that_could_be_an_axis_is_refused(tmp_path):
    (tmp_path / "lights.lp").write_text("a.jpg 3 1 2 1\nb.jpg 1 3 2 1\n")
    with pytest.raises(RtilabError, match="which are x, y and z"):
        open_stack(tmp_path)


@pytest.mark.parametrize(("stem", "encoding"), [("pièce", "cp1252"), ("łódź", "cp1250"), ("z°c", "utf-8")])
def test_accented_names_match_in_any_row_order(tmp_path, stem, encoding):
    names = [f"{stem}_{letter}.jpg" for letter in "abcdefghijkl"]
    shoot(tmp_path, names, [(index, f"{names[index]} {{}}") for index in reversed(range(12))], encoding)
    assert_paired(tmp_path, names)


def test_no_byte_is_replaced(tmp_path):
    (path := tmp_path / "text").write_bytes(b"caf\x81\xe9 1")
    with pytest.raises(RtilabError, match="save it as UTF-8"):
        read_text(path)
    path.write_bytes(b"")
    assert read_text(path) == ""


def test_thumbnails_masks_and_our_own_pictures_are_not_frames(tmp_path):
    shoot(folder := tmp_path / "coin", UNPADDED, [(index, "{}") for index in range(12)])
    (folder / "thumbs").mkdir()
    for name in ("coin1_small.jpg", *(f"thumbs/{name}" for name in UNPADDED)):
        Image.new("L", (4, 3)).save(folder / name)
    Image.new("L", (16, 12)).save(folder / "mask.jpg")
    write_png(folder / "relit.png", np.zeros((12, 16), "u1"))
    assert_paired(folder, UNPADDED)
    assert walk(tmp_path, stacks, tmp_path / "out").items == [folder]


@pytest.mark.parametrize("as_sub_image", [False, True])
def test_a_tiff_with_its_thumbnail_first(tmp_path, as_sub_image):
    picture = np.arange(48 * 64, dtype="u2").reshape(48, 64)
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(np.zeros((6, 8, 3), "u1"), subfiletype=1, subifds=int(as_sub_image))
        file.write(picture)
    assert inspect_image(path).width == 64 and (read_image(path) == picture).all()


def test_adobe_rgb_that_only_the_exif_declares(data):
    encoding = inspect_image(data / "stacks/marble/006_00_capt0000.jpg").encoding
    # Adobe RGB (1998) gives sRGB's red as 219, 0, 0.
    assert encoding.to_linear(np.uint8([219, 0, 0])) @ encoding.primaries == pytest.approx(
        [1, 0, 0], abs=0.005
    )
