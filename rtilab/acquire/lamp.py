"""The only code that lights an LED. A timer darkens it at the limit, whatever else is stuck."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rtilab.acquire.devices import DeviceError, Dome
from rtilab.acquire.leds import Led
from rtilab.core.progress import announce

# The timer fires this much early, so that the command reaches the dome within the limit.
SWITCH_OFF_S = 0.05
OFF_ATTEMPTS = 3


class Lamp:
    def __init__(self, dome: Dome, max_on_s: float) -> None:
        self._dome, self._max_on_s = dome, max_on_s
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._deadline = 0.0
        self._has_warned = False

    @property
    def limit_s(self) -> float:
        """The rig's longest on-time or the device's own cut-off, whichever is shorter."""
        return min(self._max_on_s, self._dome.cutoff_s or self._max_on_s)

    @property
    def usable_s(self) -> float:
        """How much of the limit is steady light."""
        return self.limit_s - SWITCH_OFF_S - self._dome.settle_s

    @property
    def is_on(self) -> bool:
        return time.monotonic() < self._deadline

    def on(self, led: Led) -> None:
        """Light one LED until `off`, or until the limit."""
        assert led.address is not None
        with self._lock:
            if self._timer:
                self.off()
            seconds = max(self.limit_s - SWITCH_OFF_S, 0)
            self._deadline = time.monotonic() + seconds
            self._timer = threading.Timer(seconds, self._expire)
            try:
                self._timer.start()
                self._dome.light(led.address, self.limit_s)
            except BaseException:
                # The command may have arrived although its answer did not.
                with suppress(DeviceError):
                    self.off()
                raise
        time.sleep(self._dome.settle_s)

    def _expire(self) -> None:
        with self._lock, suppress(DeviceError):
            if self._timer is threading.current_thread():
                self.off()

    def off(self) -> None:
        with self._lock:
            self._deadline = 0
            if self._timer:
                self._timer.cancel()
            for attempts_left in reversed(range(OFF_ATTEMPTS)):
                try:
                    self._dome.all_off()
                except DeviceError as error:
                    if not attempts_left:
                        message = f"an LED may still be lit: check the dome now ({error})"
                        # The error may take long to surface: this thread can be the timer's, or be retrying.
                        if not self._has_warned:
                            announce(message)
                        self._has_warned = True
                        raise DeviceError(message) from None
                else:
                    self._timer, self._has_warned = None, False
                    return

    @contextmanager
    def lit(self, led: Led) -> Iterator[None]:
        """Light an LED for the block. Raises if it went dark before the block ended."""
        self.on(led)
        try:
            yield
            stayed_lit = self.is_on
            if stayed_lit:
                self._dome.confirm()
        finally:
            self.off()
        if not stayed_lit:
            raise DeviceError(
                f"the LED reached its limit of {self.limit_s:g} s before the camera had finished"
            )
