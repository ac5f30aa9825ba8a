"""Whole-process timings in floors. A floor is the time to decode the big stack in colour on all cores.

Benchmarks are run by hand on a quiet machine, as `python -m tests.benchmarks.NAME`. RTILAB_DATA names the
outside data; the tools beside it make the big stack and time the floor.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RTILAB = [sys.executable, "-m", "rtilab"]


def data():
    return Path(os.environ["RTILAB_DATA"]).resolve()


def tool(name):
    return [sys.executable, data().parent / "tools" / name]


def big_stack(scene="varnish", *options):
    """24 JPEG frames of 6000 × 4000, made once."""
    folder = Path(tempfile.gettempdir(), "-".join(["rtilab-big", scene, *options]))
    if not (folder / "truth/labels.png").exists():
        subprocess.run([*tool("big_stack.py"), data() / "scenes" / scene, folder, *options], check=True)
    return folder


def timed(command):
    """Seconds and peak GiB of one process."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 2**20


def floor():
    return timed([*tool("peers.py"), "decode", big_stack()])[0]


def report_floors(label, command, target=None, runs=3):
    """Print the median of paired runs, after one to compile."""
    timed(command)
    pairs = [(timed(command), floor()) for _ in range(runs)]
    floors = statistics.median(seconds / base for (seconds, _), base in pairs)
    memory = max(gib for (_, gib), _ in pairs)
    print(
        f"{label:40} {floors:5.2f} floors  {memory:4.2f} GiB" + (f"  (target {target})" if target else ""),
        flush=True,
    )
    return floors


def ten_times(folder):
    """The big stack's frames ten times over, each time turned by a few degrees."""
    folder.mkdir()
    rows = []
    for turn in range(10):
        for line in (big_stack() / "lights.lp").read_text().splitlines()[1:]:
            name, x, y, z = line.split()
            (folder / f"{turn}-{name}").symlink_to(big_stack() / name)
            place = complex(float(x), float(y)) * 1j ** (turn / 50)
            rows.append(f"{turn}-{name} {place.real:.6f} {place.imag:.6f} {z}")
    (folder / "lights.lp").write_text("\n".join([str(len(rows)), *rows, ""]))
    return folder
