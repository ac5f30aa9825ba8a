"""Calls into the camera's process. Each ends within its time, if need be by killing the process."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from rtilab.acquire.devices import TRACE, DeviceError

NOT_SUPPORTED, CLAIMED, NOT_FOUND, BUSY = -6, -53, -105, -110
PRIVATE = re.compile("serial|owner|artist|copyright|comment|nickname|author|devicename|guid|wifi")
"""In the names of settings that stay out of a bug report."""
_RELEASE = (
    "macOS takes every camera with its ptpcamerad, which restarts when ended. Quit Photos and Image Capture, "
    "and keep 'while :; do killall -9 ptpcamerad; sleep 0.1; done' running until rtilab has connected"
    if sys.platform == "darwin"
    else "run 'gio mount -s gphoto2'"
)
_GONE = "the camera stopped answering: check the cable, and switch off its automatic power-off"
REMEDIES = {
    -1: "the camera failed: set it to manual focus, and check its battery, card and cable",
    NOT_SUPPORTED: "the camera cannot do this over USB: set its USB mode to PTP or PC Remote",
    -7: _GONE,
    -10: _GONE,
    -52: _GONE,
    CLAIMED: f"another program holds the camera: end any other rtilab; {_RELEASE}",
    NOT_FOUND: "no camera was found: check the cable, and that it is on and not asleep",
    BUSY: "the camera is busy: set it to manual focus, and check that its card has room",
    -115: "the camera has no room: empty its card",
}
LEAVING_S = 2
# The library is slow to load from a cold disk, whatever the camera's own timeout.
STARTING_S = 30


class CameraFault(DeviceError):
    def __init__(self, code: int, detail: str = "") -> None:
        super().__init__(REMEDIES.get(code, f"the camera failed: {detail}"))
        self.code = code


class CameraCrashed(DeviceError):
    pass


class CameraLink:
    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._line, theirs = socket.socketpair()
        script = Path(__file__).with_name("gphoto2_process.py")
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", script, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # libgphoto2 translates the names of choices.
                env=os.environ | {"LANGUAGE": "C", "LC_ALL": "C"},
                start_new_session=True,
            )
        self._answers = self._line.makefile("rb")

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def call(self, *request: object, extra_s: float = 0) -> Any:
        try:
            result = self._exchange(request, self._timeout_s + extra_s)
        except DeviceError as error:
            TRACE.debug("camera %s failed with %s: %s", request, getattr(error, "code", "no answer"), error)
            raise
        shown = f"{len(result)} bytes" if isinstance(result, bytes) else result
        TRACE.debug("camera %s gave %.300s", request, "(private)" if PRIVATE.search(str(request)) else shown)
        return result

    def _exchange(self, request: tuple[object, ...], timeout_s: float) -> Any:
        try:
            self._line.settimeout(timeout_s)
            self._line.sendall(json.dumps(request).encode() + b"\n")
            answer = json.loads(self._answers.readline())
            if "size" in answer:
                answer["result"] = self._answers.read(answer["size"])
                if len(answer["result"]) < answer["size"]:
                    raise ConnectionError
        except BaseException as error:
            # After an interrupt too: the answer to this call must not be taken for the next one's.
            self.process.kill()
            self.close()
            if isinstance(error, TimeoutError):
                raise DeviceError(
                    f"the camera did not answer in {timeout_s:g} s: if this recurs, switch it off and on"
                ) from None
            if isinstance(error, OSError | ValueError):
                raise CameraCrashed("the camera library crashed; it starts afresh for the next try") from None
            raise
        if "error" in answer:
            raise CameraFault(answer["code"], answer["error"])
        return answer["result"]

    def close(self) -> None:
        """The end of its input tells the process to let go of the camera."""
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)
        try:
            self.process.wait(LEAVING_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(LEAVING_S)
        self._answers.close()
        self._line.close()
