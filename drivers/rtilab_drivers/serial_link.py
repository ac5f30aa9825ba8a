"""A serial port whose every failure is a DeviceError and whose every wait is bounded."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import serial

from rtilab.acquire.devices import DeviceError

if sys.platform == "win32":
    _FAILURES: tuple[type[Exception], ...] = (OSError, ValueError)
else:
    import termios

    # pyserial lets termios.error through when a port vanishes, and that is not an OSError.
    _FAILURES = (OSError, ValueError, termios.error)

MAX_REPLY_BYTES = 1 << 16


class SerialLink:
    def __init__(self, port: str, baud: int) -> None:
        """`port` is a device name or a pyserial URL such as socket://localhost:7000."""
        self.port = port
        with self._reporting("cannot be opened"):
            self._serial = serial.serial_for_url(port, baud, timeout=0.02, write_timeout=1, exclusive=True)

    @contextmanager
    def _reporting(self, what: str = "was lost; check the cable") -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise DeviceError(f"the port {self.port} {what} ({error})") from None

    def send(self, data: bytes) -> None:
        """One write. Unread input is dropped first, so that an old reply cannot pass for this one's."""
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
                reply = (reply + self._serial.read(self._serial.in_waiting or 1))[-MAX_REPLY_BYTES:]
                if is_late:
                    break
        return reply

    def close(self) -> None:
        with suppress(*_FAILURES):
            self._serial.close()
