import os
import subprocess
import sys

SCRIPT = """
import hashlib
import numpy as np
from rtilab.core.progress import announcing
from rtilab.shape.integrate import integrate

with announcing(print):
    print(hashlib.sha256(integrate(np.random.default_rng(0).random((40, 50, 3)))).hexdigest())
"""


def test_the_first_run_says_that_it_compiles_and_later_ones_give_the_same_bits(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True).splitlines()
        for _ in range(2)
    )
    assert "Compiling" in first[0] and first[1:] == second
