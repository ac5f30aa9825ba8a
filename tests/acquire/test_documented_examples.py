import re
from pathlib import Path

import yaml

from rtilab import Plan, load_rig, verify
from rtilab.acquire.bench import Bench
from tests.builders import small_rig

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_scripts_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("scripting.md", "python")), {})
    assert [verify(name) for name in ("coin", "tray/0002-nail", "detail")] == [10, 3, 3]
    assert "10/10: light" in capsys.readouterr().out


def test_the_profiles_load():
    *plans, rig = map(yaml.safe_load, blocks("capturing.md", "yaml"))
    assert [len(Plan(**plan).shots(load_rig("simulated"))) for plan in plans] == [24, 26, 85]
    assert Bench(small_rig(rig["camera"])).camera.settings.faults.stale
