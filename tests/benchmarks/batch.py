"""`rtilab batch` against a shell loop over the single command."""

import tempfile
from pathlib import Path

from tests.benchmarks.measure import RTILAB, big_stack, data, timed

COUNT = 200


def collection(tree, stacks, count):
    """Each copy is a folder of links, since a batch enters a linked folder only once."""
    for number in range(count):
        (folder := tree / str(number)).mkdir(parents=True)
        for file in filter(Path.is_file, stacks[number % len(stacks)].iterdir()):
            (folder / file.name).symlink_to(file)
    return tree


def compare(label, analysis, stacks, count):
    with tempfile.TemporaryDirectory() as scratch:
        tree, out = collection(Path(scratch, "tree"), stacks, count), Path(scratch, "out")
        alone = [[*RTILAB, analysis, stack, "-o", Path(scratch, "alone")] for stack in stacks]
        timed(alone[0])
        singles = [timed(command) for command in alone]
        loop = count * sum(seconds for seconds, _ in singles) / len(singles)
        (first, gib), (again, _) = (timed([*RTILAB, "batch", analysis, tree, "-o", out]) for _ in range(2))
    print(
        f"{label:30} {first:5.1f} s, {loop / first:4.1f} times a loop's speed; rerun {again:4.2f} s; "
        f"largest process {gib:4.2f} GiB (alone {max(gib for _, gib in singles):4.2f})",
        flush=True,
    )


if __name__ == "__main__":
    scenes = [data() / "scenes" / name for name in ("coin", "painting", "rust", "varnish")]
    compare(f"normals, {COUNT} small stacks", "normals", scenes, COUNT)
    compare(f"segment, {COUNT} small stacks", "segment", scenes, COUNT)
    compare("segment, 2 big stacks", "segment", [big_stack()], 2)
