"""`rtilab cracks`, `compare` and `archive` against the decoding floor, and their accuracy."""

import os
import shlex
import subprocess
import tempfile

from tests.benchmarks.measure import RTILAB, big_stack, data, report_floors, tool

HALVED = [
    *(f"stacks/realrti-item{number}" for number in (2, 5, 7, 9, 11, 12)),
    *("objects/realrti-item3", "objects/urchin", "objects/teapot"),
]


def score(job, stacks):
    subprocess.run(
        [*tool("score.py"), job, *stacks], check=True, env=os.environ | {"RTILAB": shlex.join(RTILAB)}
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        report_floors("big stack, cracks", [*RTILAB, "cracks", big_stack(), "-o", out], 5)
        report_floors("two big stacks, compare", [*RTILAB, "compare", big_stack(), big_stack(), "-o", out], 9)
        report_floors("big stack, archive", [*RTILAB, "archive", big_stack(), "-o", f"{out}/bag.zip"], runs=1)
        score("cracks", sorted(data().glob("cracks/*")))
        for job in ("compare", "kinds"):
            score(job, [data() / "visits" / name for name in ("panel", "medal", "tablet")])
        halves = [f"{out}/{name}" for name in HALVED]
        for name, folder in zip(HALVED, halves, strict=True):
            subprocess.run([*tool("disturb.py"), "halves", data() / name, folder], check=True)
        score("compare", [data() / "visits/unchanged", *halves])
