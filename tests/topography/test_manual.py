import re
import shlex
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/topography.md"


def test_the_example_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                status, _, err = cli(*shlex.split(line)[1:])
                assert status == 0, err
    assert names["verdict"]["class"] == "honed"
    assert (tmp_path / "evaluation/accuracy-by-scale.png").exists()
