import pytest

from rtilab import Bench
from rtilab.acquire.events import Finished
from rtilab.acquire.session import Connected, JobFailed, ObjectBegun, Session
from tests.builders import RING8, small_rig


def outcomes(home, plan, react):
    heard = []
    session = Session(Bench(small_rig({"shot_s": 0.2})), home, lambda e: (heard.append(e), react(session, e)))
    try:
        session.begin(plan)
        for _ in range(2):
            session.submit(lambda: None).result()
    finally:
        session.close()
    return [getattr(each, "outcome", "refused") for each in heard if isinstance(each, Finished | JobFailed)]


@pytest.mark.parametrize("moment", [Connected, ObjectBegun])
def test_an_abort_holds_while_starting_and_after_a_retake(tmp_path, moment):
    def react(session, event):
        if isinstance(event, moment):
            session.retake(0)
            session.abort()

    assert outcomes(tmp_path, RING8.model_copy(update={"segment": False}), react) == ["aborted"]


def test_a_refused_capture_leaves_no_folder(tmp_path):
    plan = RING8.model_copy(update={"analysis": RING8.analysis.changed(roi="0,0,999,9")})
    assert outcomes(tmp_path, plan, lambda *_: None) == ["refused"]
    assert not any(tmp_path.iterdir())
