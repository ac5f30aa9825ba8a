"""Small collections, and a way to make their items misbehave."""

import csv

import numpy as np

from tests.builders import ring, write_stack

# Runs at the start of every worker process. Reading a map whose name says so crashes or hangs it.
_FAULTS = """
import os, resource, sys, time
from pathlib import Path

def on_open(event, arguments):
    name = Path(str(arguments[0])).name if event == "open" else ""
    if name.endswith(".npy"):
        with open(Path(__file__).with_name("readers"), "a") as log:
            print(os.getpid(), os.getppid(), name, file=log)
    if name == "crash.npy":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()
    if name == "hang.npy" and not (flag := Path(__file__).with_name("hung")).exists():
        flag.touch()
        time.sleep(600)

if "rtilab.batch.worker" in sys.orig_argv:
    sys.addaudithook(on_open)
"""


class Faults:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_FAULTS)
        (folder / "readers").touch()

    def readers(self, name=None):
        """(process, its parent) for each that has opened a map."""
        lines = [line.split(maxsplit=2) for line in (self.folder / "readers").read_text().splitlines()]
        return {(int(pid), int(parent)) for pid, parent, read in lines if name in (None, read)}

    @property
    def has_hung(self):
        return (self.folder / "hung").exists()


def write_maps(tree, *names):
    """Each is a wave whose amplitude is its place in `names`, from 1."""
    for amplitude, name in enumerate(names, 1):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tree / name, amplitude * np.tile([1.0, -1, -1, 1], (16, 4)))
    return tree


def tiny_stack(folder, seed=0):
    frames = np.random.default_rng(seed).integers(9000, 50000, (6, 24, 32), "u2")
    return write_stack(folder, frames, ring(6))


def rows_of(out):
    with (out / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def table(out):
    return {row["item"]: row for row in rows_of(out)}


def statuses(batch):
    return {item.name: item.status for item in batch.items}


def contents(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("[!.]*") if path.is_file()}
