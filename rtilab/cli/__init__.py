"""The command line: arguments in, one call to the library, plain text out."""

import sys


def main() -> None:
    from rtilab.cli.app import run

    sys.exit(run(sys.argv[1:]))
