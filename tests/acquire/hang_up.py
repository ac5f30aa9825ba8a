"""End a capture that runs on a real pseudo-terminal, as a closed window or a shutdown would."""

import os
import select
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress

from rtilab.stack.capture_folder import CaptureFolder

RIG = """
dome: {driver: simulated}
camera: {driver: simulated, width: 120, height: 96, shot_s: 0.25}
lights: {rings: [{count: 240, elevation: 45}]}
"""
# The terminal must be the program's controlling one, or closing it sends no SIGHUP.
START = "import os; os.login_tty(0); from rtilab.cli import main; main()"
WAYS = ("close", "terminate", "stall")


def frames_in(home):
    return len(list(home.glob("out/**/frames/*.jpg")))


def hang_up(home, command, way, delay_s=0):
    """Returns the exit status and the capture. With `stall`, the terminal takes no more output first."""
    (home / "rig.yaml").write_text(RIG)
    (home / "plan.yaml").write_text("dome: true\nsegment: false")
    words = {"console": ["console", "--plan", "plan.yaml"], "capture": ["capture", "plan.yaml"]}[command]
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (40, 140))
    arguments = [sys.executable, "-c", START, *words, "--rig", "rig.yaml", "-o", "out"]
    environment = os.environ | {"TERM": "xterm-256color"}
    with subprocess.Popen(arguments, stdin=theirs, cwd=home, env=environment) as program:
        try:
            screen, deadline, is_told = b"", time.monotonic() + 200, command == "capture"
            while frames_in(home) < 2:
                assert time.monotonic() < deadline and program.poll() is None, screen[-2000:]
                screen += os.read(ours, 1 << 16) if select.select([ours], [], [], 0.05)[0] else b""
                if not is_told and b"Space shoots" in screen:
                    is_told = os.write(ours, b" ")
            time.sleep(delay_s)
            if way == "close":
                os.close(ours)
            else:
                if way == "stall":
                    termios.tcflow(theirs, termios.TCOOFF)
                    time.sleep(1)
                program.send_signal(signal.SIGTERM)
            while program.poll() is None:
                assert time.monotonic() < deadline, "the program hung"
                if way == "terminate" and select.select([ours], [], [], 0)[0]:
                    with suppress(OSError):
                        os.read(ours, 1 << 16)
                time.sleep(0.01)
        finally:
            program.kill()
            for descriptor in (theirs, ours)[: 1 + (way != "close")]:
                os.close(descriptor)
    return program.returncode, CaptureFolder(next(home.glob("out/**/capture.yaml")).parent)
