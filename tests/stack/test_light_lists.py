import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtilab import RtilabError, open_stack
from rtilab.stack.light_list import read_light_list
from rtilab.stack.lights import angles, direction, spread_order
from tests.builders import ring, write_stack


def parse(tmp_path, text, encoding="utf-8"):
    (tmp_path / "l.lp").write_bytes(text.encode(encoding))
    return read_light_list(tmp_path / "l.lp")


@given(
    lights=st.lists(st.tuples(st.floats(0, 360), st.floats(0, 90)), min_size=1, max_size=6),
    form=st.sampled_from([(" ", "."), ("\t", ","), ("  ", ","), (";", ","), (",", "."), (", ", ".")]),
    newline=st.sampled_from(["\n", "\r\n", " \n\n", "\r"]),
    head=st.sampled_from(["{}", "{} 0 ", "Dome 2\n{}", "name x y z"]),
    name=st.sampled_from(["a{}.jpg", "my coin {}.JPG", "C:\\Users\\é\\{}.jpg", "{}"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_saved_form_gives_the_same_lights(tmp_path, lights, form, newline, head, name, encoding):
    vectors, (separator, point) = direction(*np.transpose(lights)), form
    names = tuple(name.format(i) for i in range(len(vectors)))
    rows = [
        separator.join([n, *(f"{v:.7f}".replace(".", point) for v in row)])
        for n, row in zip(names, vectors, strict=True)
    ]
    listed = parse(tmp_path, newline.join([head.format(len(rows)), *rows]), encoding)
    assert listed.names == names
    np.testing.assert_allclose(listed.lights.directions, vectors, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3\na 0 0 1\nb 0 0 1\n", "line 1: declares 3 .* after 2"),
        ("2\na 0 0 1\nb 0 1\n", "line 3"),
        ("2\na 0.5 0.5\nb 0 0 1\n", "line 2"),
        ("1\na 0 0 0\n", "line 2: .*length"),
        ("1\na 0 0 -1\n", "under the table"),
        ("2\na 0 0 1\n0 0 1\n", "line 3: a file name or a number is missing"),
        ("1\na.jpg,0,5,0,5,0,7\n", "line 2"),
        ("name,y,x,z\na,0.6,0.0,0.8\n", "line 1: the columns must be in the order"),
        ("", "no rows"),
    ],
)
def test_ambiguous_lists_are_refused_with_the_line(tmp_path, text, message):
    with pytest.raises(RtilabError, match=message):
        parse(tmp_path, text)


def test_real_lists_and_stacks_open(data):
    for path in [*(data / "lp-wild").glob("*.lp"), *(data / "lp-wild").glob("*.relight")]:
        np.testing.assert_allclose(np.linalg.norm(read_light_list(path).lights.directions, axis=1), 1)
    stacks = {path.name: open_stack(path) for path in (data / "stacks").iterdir()}
    assert (len(stacks["coin-ring27"]), len(stacks["realrti-item12"])) == (27, 47)
    assert "repeated" in stacks["coin-ring27"].notes[0]
    assert "image47.jpg" in stacks["realrti-item12"].notes[-1]


@pytest.fixture
def folder(tmp_path):
    return write_stack(tmp_path, [np.zeros((4, 6), "u1")] * 4, ring(4))


@pytest.mark.parametrize("name", ["{:03d}.tif", "D:\\x\\{:03d}.TIF", "../gone/{:03d}.jpg", "{}"])
def test_rows_match_by_name_in_any_order(folder, name):
    rows = [f"{name.format(i)} {x} {y} {z}" for i, (x, y, z) in enumerate(ring(4))]
    (folder / "lights.lp").write_text("\n".join(["4", *reversed(rows)]))
    np.testing.assert_allclose(open_stack(folder).lights.directions, ring(4), atol=1e-9)


def test_a_dome_file_pairs_in_natural_order_and_gives_sizes(folder):
    (folder / "lights.lp").unlink()
    points = [dict(zip("xyz", row, strict=True)) for row in ring(4).tolist()]
    dome = {"lightConfiguration": "spherical", "directions": points, "domeDiameter": 500, "imageWidth": 60}
    (folder / "a.dome").write_text(json.dumps(dome))
    stack = open_stack(folder)
    assert stack.scale_mm == 10
    assert "natural order" in stack.notes[0]
    np.testing.assert_allclose(stack.lights.distances_mm, 250)


@pytest.mark.parametrize("key", [{"lightConfiguration": "sphere"}, {"domeDiameter": float("nan")}])
def test_a_dome_size_is_never_dropped_silently(tmp_path, key):
    (tmp_path / "a.dome").write_text(json.dumps({"directions": [{"x": 0, "y": 0, "z": 1}], **key}))
    with pytest.raises(RtilabError, match=next(iter(key))):
        read_light_list(tmp_path / "a.dome")


def test_a_missing_image_is_never_papered_over_by_order(folder):
    (folder / "002.tif").rename(folder / "other.tif")
    with pytest.raises(RtilabError, match=r"missing images: 002.tif \(line 4\)"):
        open_stack(folder)


def test_half_of_a_spread_order_covers_the_ring():
    order = spread_order(ring(24))
    assert sorted(order) == list(range(24))
    azimuths = np.sort(angles(ring(24)[order[:12]])[0])
    assert np.diff([*azimuths, azimuths[0] + 360]).max() < 46
