from rtilab.workbench.api import serving
from tests.builders import dome, rendered_stack
from tests.workbench.driving import ask, finished


def test_the_backdrop_can_be_counted(tmp_path):
    rendered_stack(stack := tmp_path / "coin", directions=dome(4), size=(192, 128))
    aside = []
    for keep in ((), "backdrop"):
        with serving(stack, tmp_path / f"out{len(aside)}", keep=keep) as workbench:
            finished(workbench.editor)
            aside.append(sum(row["aside"] for row in workbench.editor.result.class_rows()))
    assert aside == [1, 0]


def test_changes_are_shown_for_the_chosen_region_alone(data, tmp_path):
    visits = data / "visits/medal"
    with serving(visits / "before", tmp_path, compare=visits / "after") as workbench:
        finished(workbench.editor)
        workbench.editor.choose(roi=(0, 0, 384, 256))
        finished(workbench.editor)
        ask(f"{workbench.server.address}overlay?name=changes", {})
        [changes] = workbench.pages.overlays.values()
    assert (changes.labels[:256] > 1).any() and not changes.labels[256:].any()
