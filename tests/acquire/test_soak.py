import pytest

from tests.acquire.soak import soak


@pytest.mark.parametrize("seed", range(12))
def test_a_capture_under_random_faults_keeps_its_promises(tmp_path, seed):
    assert soak(seed, tmp_path)["sittings"] >= 1
