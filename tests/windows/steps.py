"""What run.sh tries on Windows Python. This side runs on Linux, and needs only the standard library."""

import json
import os
import select
import subprocess
import sys
import termios
import time
from pathlib import Path

PYTHON = ["wine", sys.argv[1]]
RTILAB = [*PYTHON, "-m", "rtilab"]
TETHER = Path(__file__).with_name("tether.py")
PLAN = "ring: {count: 8, elevation: 45}\nobject: Pièce 1923.10\n"


def run(*words, status=0):
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    assert done.returncode == status and "Traceback" not in done.stderr, (words, done.stderr[-3000:])
    return done.stdout


def hot_folder():
    """A capture whose tethering program stops after five shots, and its resumption."""
    Path("plan.yaml").write_text(PLAN, "utf-8")
    capture = "capture", "plan.yaml", "--rig", "rig.yaml", "-o", "shot", "--json"
    assert json.loads(run(*PYTHON, TETHER, "5", *capture, status=1))["frames"] == 5
    assert json.loads(run(*PYTHON, TETHER, "99", *capture, "--resume"))["outcome"] == "complete"
    run(*RTILAB, "verify", "shot")


def segment():
    run(*RTILAB, "segment", "shot", "-o", "classes")
    assert Path("classes/labels.tif").read_bytes() == Path("shot/results/labels.tif").read_bytes()


def batch():
    run(*RTILAB, "batch", "segment", "shot", "-o", "batch")
    assert list(Path("batch").glob("**/labels.tif"))


def guardian():
    run(*PYTHON, TETHER.with_name("killed.py"))


def demo():
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (40, 140))
    screen, deadline = b"", time.monotonic() + 900
    # Python finds Wine's console only if cmd starts it.
    command = ["wine", "cmd", "/c", sys.argv[1].replace("/", "\\"), "-m", "rtilab", "demo"]
    with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(theirs)) as program:
        try:
            while program.poll() is None:
                assert time.monotonic() < deadline, screen[-3000:]
                screen += os.read(ours, 1 << 16) if select.select([ours], [], [], 0.5)[0] else b""
                if list(Path("captures").glob("*/results/labels.tif")):
                    os.write(ours, b"q")
        finally:
            program.kill()
    assert program.returncode == 0, screen[-3000:]
    run(*RTILAB, "verify", *Path("captures").iterdir())


if __name__ == "__main__":
    for name in sys.argv[2:] or ("hot_folder", "segment", "batch", "guardian", "demo"):
        globals()[name]()
        print(f"{name}: passed", flush=True)
