"""A second process that darkens the dome when the program is killed, or frozen with an LED on.

It hears one line of JSON for each change. The end of its input means that the program has died. It imports
only what it needs, so that it is ready within milliseconds.
"""

import json
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# The program switches off just before the limit; this leaves it time to do so.
GRACE_S = 0.25
# Nobody checks the answers, so the commands are sent several times.
ROUNDS = 3
PAUSE_S = 0.1
if sys.platform == "win32":
    # A hidden console of its own. With none at all, a virtual environment's launcher would open a window.
    _DETACHED = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _DETACHED = 0


class Guardian:
    def __init__(self, port: str, baud: int, descriptor: int | None, writes: list[bytes], boot_s: float):
        """It shares the port by its `descriptor`. Without, it opens the port after the program's death."""
        self._descriptor = descriptor
        self._state: dict[str, Any] = {
            "port": port,
            "baud": baud,
            "descriptor": descriptor,
            "writes": [data.hex() for data in writes],
            "boot_s": boot_s,
            "parent": os.getpid(),
            "booted": time.monotonic() + boot_s,
            "deadline": math.inf,
        }
        self._start()

    def _start(self) -> None:
        # Its own session keeps it clear of signals to the program's process group, and of a closing window.
        process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            pass_fds=() if self._descriptor is None else (self._descriptor,),
            start_new_session=True,
            creationflags=_DETACHED,
        )
        # Kept only once it knows the port, for Ctrl-C may come between any two lines.
        _tell(process, self._state)
        self.process = process

    @property
    def is_overdue(self) -> bool:
        """It may have written to the port."""
        return bool(time.monotonic() > self._state["deadline"])

    def watch(self, limit_s: float = math.inf) -> bool:
        """Darken the dome after this long, unless told otherwise first. True if it may have just written."""
        changes = {"deadline": time.monotonic() + limit_s + GRACE_S, "booted": 0}
        _tell(self.process, changes)
        # One that has begun to darken must not go on into the next shot.
        assert self.process.stdin
        is_spent = self.is_overdue or self.process.stdin.closed or self.process.poll() is not None
        self._state |= changes
        if is_spent:
            self.dismiss()
            self._start()
        return is_spent

    def dismiss(self) -> None:
        self.process.kill()
        self.release()

    def release(self) -> None:
        """Let it darken the dome and end, as if the program had died."""
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()


def _tell(process: subprocess.Popen[bytes], changes: dict[str, Any]) -> None:
    """One that has died, or whose dismissal was interrupted, hears nothing; `watch` replaces it."""
    if process.stdin and not process.stdin.closed:
        with suppress(OSError):
            process.stdin.write(json.dumps(changes).encode() + b"\n")


def _darken(write: Callable[[bytes], object], state: dict[str, Any]) -> None:
    rounds = 0
    while rounds < ROUNDS or time.monotonic() < state["booted"]:
        for data in state["writes"]:
            write(bytes.fromhex(data))
            time.sleep(PAUSE_S / len(state["writes"]))
        rounds += 1


def _write_shared(descriptor: int, data: bytes) -> None:
    # A device whose answers go unread may stall.
    with suppress(BlockingIOError):
        os.read(descriptor, 1 << 16)
    while data and select.select([], [descriptor], [], 1)[1]:
        data = data[os.write(descriptor, data) :]


def _guard_shared_port(state: dict[str, Any], pending: bytes) -> None:
    def darken() -> None:
        _darken(lambda data: _write_shared(state["descriptor"], data), state)

    # A forked child of the program may keep the pipe open, so the parent is watched too.
    while os.getppid() == state["parent"]:
        *lines, pending = pending.split(b"\n")
        for line in lines:
            state |= json.loads(line)
        now = time.monotonic()
        if select.select([0], [], [], PAUSE_S / 2)[0]:
            if not (data := os.read(0, 1 << 16)):
                break
            pending += data
        elif now > state["deadline"]:
            state["deadline"] = math.inf
            darken()
    darken()


def _guard_by_reopening(state: dict[str, Any]) -> None:
    import serial

    while os.read(0, 1 << 16):
        pass
    for _ in range(20):
        with suppress(OSError), serial.serial_for_url(state["port"], state["baud"], write_timeout=1) as port:
            # Opening may have reset the board.
            _darken(port.write, state | {"booted": time.monotonic() + state["boot_s"]})
            return
        time.sleep(PAUSE_S)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    heard = b""
    while b"\n" not in heard:
        if not (data := os.read(0, 1 << 16)):
            return
        heard += data
    first, _, pending = heard.partition(b"\n")
    state = json.loads(first)
    if state["descriptor"] is None:
        _guard_by_reopening(state)
    else:
        _guard_shared_port(state, pending)


if __name__ == "__main__":
    main()
