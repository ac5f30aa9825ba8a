"""A serial port whose every failure is a DeviceError and whose every wait is bounded."""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import serial

from rtilab.acquire.devices import TRACE, DeviceError

if sys.platform == "win32":
    _FAILURES: tuple[type[Exception], ...] = (OSError, ValueError)
else:
    import termios

    # pyserial lets termios.error through when a port vanishes, and that is not an OSError.
    _FAILURES = (OSError, ValueError, termios.error)

MAX_REPLY_BYTES = 1 << 17
# The guardian of a killed program holds the port for a moment.
BUSY_S = 1.5
_CAUSES: dict[int | None, str] = {
    errno.EBUSY: "another program is using this rig",
    errno.ENOENT: "it does not exist; check the cable and the name",
    errno.EACCES: "permission denied; on Linux, join the group 'dialout' and log in again",
}


class LinkLost(DeviceError):
    """The port itself failed, rather than the device behind it."""


class SerialLink:
    def __init__(self, port: str, baud: int) -> None:
        """`port` is a device name or a pyserial URL such as socket://localhost:7000."""
        self.port = port
        # A socket's `in_waiting` is at most 1, and reading byte by byte is too slow on a busy machine.
        self._least_read, wait_s = (4096, 0.005) if port.startswith("socket://") else (1, 0.02)
        deadline = time.monotonic() + BUSY_S
        while True:
            try:
                self._serial = serial.serial_for_url(
                    port, baud, timeout=wait_s, write_timeout=1, exclusive=True
                )
                return
            except _FAILURES as error:
                code = getattr(error, "errno", None)
                # pyserial reports a port in use on Windows only in its message.
                is_busy = code in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error)
                if not is_busy or time.monotonic() > deadline:
                    cause = _CAUSES.get(errno.EBUSY if is_busy else code, str(error))
                    raise LinkLost(f"the port {port} cannot be opened: {cause}") from None
            time.sleep(0.05)

    @property
    def descriptor(self) -> int | None:
        """For a child process to inherit; None on Windows and for URLs."""
        return getattr(self._serial, "fd", None)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise LinkLost(f"the port {self.port} was lost; check the cable ({error})") from None

    def unread(self) -> bytes:
        """What has arrived unasked."""
        data = b""
        with self._reporting():
            while len(data) < MAX_REPLY_BYTES and (waiting := self._serial.in_waiting):
                data += self._serial.read(max(waiting, self._least_read))
        return data

    def send(self, data: bytes) -> None:
        """One write. Unread input is dropped first, so that an old reply cannot pass for this one's."""
        TRACE.debug("serial sent %.200r", data)
        with self._reporting():
            self._serial.reset_input_buffer()
            self._serial.write(data)

    def read_until(self, is_whole: Callable[[bytes], object], timeout_s: float) -> bytes:
        """What arrives until `is_whole` accepts it or the time is up."""
        reply, deadline = b"", time.monotonic() + timeout_s
        with self._reporting():
            while not is_whole(reply):
                is_late = time.monotonic() > deadline
                # One more read after the deadline: this thread may have been the slow party.
                size = max(self._serial.in_waiting, self._least_read)
                reply = (reply + self._serial.read(size))[-MAX_REPLY_BYTES:]
                if is_late:
                    break
        TRACE.debug("serial heard %.200r", reply)
        return reply

    def close(self) -> None:
        with suppress(*_FAILURES):
            self._serial.close()


def usb_identity(port: str) -> tuple[int, int | None, str | None] | None:
    """Maker, product and serial number, from the system's own list: nothing is opened."""
    if "://" in port:
        return None
    from serial.tools import list_ports

    for found in list_ports.comports():
        if found.vid is not None and _device_name(found.device) == _device_name(port):
            return found.vid, found.pid, found.serial_number
    return None


def _device_name(port: str) -> str:
    # On Windows, resolving a path opens it, which resets whatever board is there.
    return port.upper().removeprefix("\\\\.\\") if sys.platform == "win32" else os.path.realpath(port)
