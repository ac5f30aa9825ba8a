import pytest

from tests.acquire.hang_up import WAYS, hang_up


@pytest.mark.parametrize(("command", "way"), [*(("console", way) for way in WAYS), ("capture", "close")])
def test_the_devices_stop_whatever_becomes_of_the_terminal(tmp_path, command, way):
    status, folder = hang_up(tmp_path, command, way)
    assert (status, folder.outcome) == (130, "aborted")
    assert folder.frames and folder.missing
