import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError
from rtilab.learning import model_file
from rtilab.learning.model_file import read_model, write_model

ARRAYS = {
    "weights": np.arange(6.0).reshape(3, 2).T,
    "labels": np.array([0, 2]),
    "none": np.zeros((0, 4), "f2"),
}


class Header(Document):
    classes: list[str]


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    path = tmp_path_factory.mktemp("modèles à part") / "good.model"
    write_model(path, "toy", Header(classes=["é", "=1"]), ARRAYS)
    return path


def altered(good, **members):
    path = good.with_name("altered.model")
    with zipfile.ZipFile(good) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, members.get(name.split(".")[0], old.read(name)))
    return path


def test_round_trip_and_numpy_reads_it_too(good):
    file = read_model(good, "toy", Header)
    assert file.header.classes == ["é", "=1"]
    with np.load(good) as outside:
        for name, array in ARRAYS.items():
            np.testing.assert_array_equal(file.arrays[name], array, strict=True)
            np.testing.assert_array_equal(outside[name], array, strict=True)


def test_the_same_model_has_the_same_bytes(good, tmp_path):
    write_model(tmp_path / "again", "toy", Header(classes=["é", "=1"]), dict(reversed(ARRAYS.items())))
    assert (tmp_path / "again").read_bytes() == good.read_bytes()
    assert {member.date_time[0] for member in zipfile.ZipFile(good).infolist()} == {1980}


def test_each_format_is_read_with_its_own_header(good, tmp_path):
    class Later(Document):
        names: list[str]

    write_model(tmp_path / "later", "toy", Later(names=["a"]), {}, version=2)
    old, new = (read_model(path, "toy", Header, Later) for path in (good, tmp_path / "later"))
    assert (old.format, old.header.classes, new.format, new.header.names) == (1, ["é", "=1"], 2, ["a"])


def test_other_kinds_and_formats_are_named(good):
    with pytest.raises(RtilabError, match="is a toy model, not a texture model"):
        read_model(good, "texture", Header)
    with pytest.raises(RtilabError, match=r"format 7.*upgrade"):
        read_model(altered(good, model=json.dumps({"kind": "toy", "format": 7})), "toy", Header)


@given(st.data())
def test_damage_is_refused_or_harmless(good, data):
    content = bytearray(good.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    (path := good.with_name("bad.model")).write_bytes(
        content[:place] if data.draw(st.booleans()) else content
    )
    try:
        weights = read_model(path, "toy", Header).array("weights", (2, 3))
    except RtilabError as error:
        assert "bad.model" in str(error)
    else:
        np.testing.assert_array_equal(weights, ARRAYS["weights"])


def test_objects_false_shapes_and_deep_nesting_are_refused(good):
    objects, huge = io.BytesIO(), io.BytesIO()
    np.save(objects, np.array([{}]), allow_pickle=True)
    np.lib.format.write_array_header_1_0(huge, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
    cases = [{"weights": each.getvalue()} for each in (objects, huge)]
    cases += [{"weights": b"\x93NUMPY\x01\x00\x03\x00{(\n"}, {"model": "[" * 10**5}, {"model": "[]"}]
    for members in cases:
        with pytest.raises(RtilabError, match="damaged"):
            read_model(altered(good, **members), "toy", Header)


def test_oversized_models_are_neither_read_nor_written(good, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 1 << 20)
    before = good.read_bytes()
    with pytest.raises(RtilabError, match="too large"):
        read_model(altered(good, weights=bytes(2 << 20)), "toy", Header)
    with pytest.raises(RtilabError, match="too large"):
        write_model(good, "toy", Header(classes=[]), {"big": np.zeros(1 << 18)})
    assert good.read_bytes() == before


def test_arrays_are_checked(good):
    file = read_model(good, "toy", Header)
    file.arrays["holed"] = np.array([np.nan])
    assert file.indices("labels", (None,), 3).tolist() == [0, 2]
    for check, message in [
        (lambda: file.array("bias", (2,)), "missing"),
        (lambda: file.array("weights", (None, 2)), r"\(2, 3\), not \(any, 2\)"),
        (lambda: file.array("labels", (2,)), "real numbers"),
        (lambda: file.array("holed", (1,)), "real numbers"),
        (lambda: file.indices("labels", (2,), 2), "outside 0 to 1"),
    ]:
        with pytest.raises(RtilabError, match=message):
            check()


def test_no_heavy_library_is_loaded():
    code = (
        "import sys, rtilab.learning.model_file; print({'sklearn', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
