from rtilab.workbench.api import serving
from tests.builders import dome, rendered_stack
from tests.workbench.driving import finished


def test_the_backdrop_can_be_counted(tmp_path):
    rendered_stack(stack := tmp_path / "coin", directions=dome(4), size=(192, 128))
    aside = []
    for keep in ((), "backdrop"):
        with serving(stack, tmp_path / f"out{len(aside)}", keep=keep) as workbench:
            finished(workbench.editor)
            aside.append(sum(row["aside"] for row in workbench.editor.result.class_rows()))
    assert aside == [1, 0]
