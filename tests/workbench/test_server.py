import json
import subprocess
import sys
from urllib.error import HTTPError
from urllib.parse import urlsplit

import pytest

from rtilab import segment_stack
from rtilab.segment.options import stored_options
from rtilab.workbench.api import serving
from tests.workbench.driving import ACROSS_PATCH, BLUE, PATCH, ask, finished, panel, state_when


@pytest.fixture(scope="module")
def workbench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with serving(panel(folder / "panel"), folder / "out") as workbench:
        finished(workbench.editor)
        yield workbench


def refusal(*arguments, **headers):
    with pytest.raises(HTTPError) as caught:
        ask(*arguments, **headers)
    return caught.value.code, caught.value.read().decode()


def test_only_its_own_page_is_answered(workbench):
    address = workbench.server.address
    origin = f"http://{urlsplit(address).netloc}"
    assert urlsplit(address).hostname == "127.0.0.1" and b"<canvas" in ask(address, Origin=origin)
    assert refusal(f"{origin}/")[0] == refusal(f"{origin}/{'x' * 32}/state")[0] == 403
    assert refusal(address, Host="elsewhere.example")[0] == 400
    assert refusal(f"{address}save/results", {}, Origin="http://elsewhere.example")[0] == 403
    assert refusal(f"{address}../000.tif")[0] == refusal(f"{address}save/results")[0] == 404


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("photo?box=0,0,999,9&width=9&height=9", None, "leaves"),
        ("photo?box=0,0,9,9&width=99999&height=9", None, "4096"),
        ("photo?box=0,0,9,9&width=9&height=9&frame=12", None, "no such frame"),
        ("edit", b"[" * 100_000, "not JSON"),
        ("edit", {"action": "paint", "label": 1}, "needs a point"),
        ("edit", {"action": "paint", "label": 1, "points": [[1e300, 0]]}, "points"),
        ("edit", {"action": "paint", "label": 0, "points": [[5, 5]]}, "no paint"),
        ("edit", {"action": "split", "label": 30}, "no class 30"),
        ("edit", {"action": "leave out", "points": [[-999, -9], [999, -9], [0, 999]]}, "nothing"),
        ("edit", {"action": "undo"}, "nothing to undo"),
        ("edit", {"action": "undo", "object_number": 77}, "next object"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_request_is_explained_and_changes_nothing(workbench, name, body, words):
    if isinstance(body, dict):
        body = {"object_number": workbench.editor.object_number} | body
    status, message = refusal(workbench.server.address + name, body)
    assert status == 400 and words in message and not workbench.editor.can_undo


def test_a_taken_port_is_named(workbench, cli, tmp_path):
    port = urlsplit(workbench.server.address).port
    status, _, message = cli("view", workbench.editor.frames.first.path, "-o", tmp_path, "--port", port)
    assert status == 1 and f"port {port}" in message


def test_a_saved_stroke_outlives_a_kill(tmp_path):
    stack = panel(tmp_path / "panel")
    command = [sys.executable, "-m", "rtilab", "view", stack, "-o", tmp_path / "out", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            number = state_when(address, lambda state: state["classes"])["objectNumber"]
            stroke = {"action": "paint", "label": 30, "name": "teal", "points": ACROSS_PATCH, "width": 5}
            assert json.loads(ask(f"{address}edit", stroke | {"object_number": number}))["state"]["isStored"]
        finally:
            process.kill()
    result = segment_stack(stack, **dict(stored_options(tmp_path / "out")))
    assert result.classes[result.labels[PATCH] - 1].name == "teal"
    assert result.labels[BLUE] != result.labels[PATCH]
