"""The command line: arguments in, one call to the library, plain text out."""

import gc
import os
import sys


def main() -> None:
    # The work is already spread over the cores in tiles; BLAS threads under ours would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes many objects and no garbage, so looking for it often costs a tenth of a short run.
    gc.set_threshold(200_000)
    # While one thread imports, each call that the others make into C would wait 5 ms to come back.
    sys.setswitchinterval(0.0003)
    from rtilab.cli.app import run

    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
