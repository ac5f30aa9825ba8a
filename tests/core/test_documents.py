import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtilab import RtilabError, load_plan
from rtilab.core.documents import read_yaml, write_document
from rtilab.core.files import write_csv
from rtilab.core.text import as_file_name, printable


def plan_from(tmp_path, text, encoding="utf-8"):
    (tmp_path / "p.yaml").write_text(text, encoding)
    return load_plan(tmp_path / "p.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_typed_forms_equal_the_clean_one(tmp_path, encoding):
    clean = plan_from(tmp_path, "ring: {count: 24, elevation: 42.5}\nband: uv")
    assert (
        plan_from(tmp_path, "\r\nRing:\r\n  Count: 024\r\n  elevation: 42,5\r\n\r\nBAND: UV", encoding)
        == clean
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ring: {cuont: 24, elevation: 45}", "p.yaml: ring: unknown key 'cuont': did you mean 'count'"),
        ("dome: true\nanalysis: {method: kmeans}", "analysis.method: .* did you mean 'kmeans-std'"),
        ("dome: true\ndome: false", "line 2: 'dome' is given twice"),
        ("ring:\n\tcount: 3", "line 2: .*not tabs"),
        ("format: 2\ndome: true", "upgrade rtilab"),
        ("a: " + "[" * 100_000, "line 1: .*nest"),
        ("a: &x [1]\nb: *x", "aliases"),
        ("a: !!python/object/apply:os.getcwd []", "line 1"),
        ("", "key: value"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(RtilabError, match=message):
        plan_from(tmp_path, text)


@given(st.text("ab: -[]{}\n\t&*!,#01'\"\0?", max_size=30))
def test_any_text_is_read_or_refused_plainly(tmp_path, text):
    (tmp_path / "any.yaml").write_text(text)
    try:
        assert isinstance(read_yaml(tmp_path / "any.yaml"), dict)
    except RtilabError as error:
        assert "any.yaml" in str(error)


def test_users_text_stays_text(tmp_path):
    write_csv(tmp_path / "t.csv", [{"name": "=1+1", "value": -1.5}])
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))[1] == ["'=1+1", "-1.5"]
    assert printable("a\x1b[2J\nb") == "a?[2J b"
    assert as_file_name("../Pièce 7/x") == "Pièce-7-x"


@pytest.mark.parametrize(
    "text",
    ["1923.10", "1923.100", "1923.1", "no", "On", "true", "2024-01-05", "007", "1e3", "1_000", "+5", "NULL"],
)
def test_text_stays_as_typed(tmp_path, text):
    lines = f"object: {{name: {text}, notes: {text}}}", f"objects: [{text}]", f"analysis: {{names: [{text}]}}"
    plan = plan_from(tmp_path, "\n".join(["dome: yes", *lines]))
    assert {plan.object.name, plan.object.notes, plan.objects[0].name, *plan.analysis.names} == {text}
    write_document(tmp_path / "saved.yaml", plan)
    assert plan.dome and load_plan(tmp_path / "saved.yaml") == plan
