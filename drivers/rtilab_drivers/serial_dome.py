"""Any dome whose controller a protocol profile describes."""

import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar

from pydantic import Field

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import DeviceError, Dome
from rtilab.core.documents import Document
from rtilab.core.errors import RtilabError
from rtilab_drivers.dialogue import Dialogue, Exchange
from rtilab_drivers.guardian import Guardian
from rtilab_drivers.protocol import load_protocol
from rtilab_drivers.serial_link import LinkLost, SerialLink, usb_identity

WATCH_S = 0.1
CLOSING_ATTEMPTS = 3


class ControllerSettings(Document):
    protocol: str = "rtilab"
    level: int = Field(255, ge=1, le=255)
    """Brightness, where the protocol has one. Less than full may band under an electronic shutter."""
    count: int | None = Field(None, ge=1)
    """The length of a strip that goes on past the rig's last address."""
    shutter_pin: int | None = Field(None, ge=0, le=127)


class SerialDomeSettings(ControllerSettings):
    port: str = Field(min_length=1)


class SerialDome(Dome):
    Settings: ClassVar[type[Document]] = SerialDomeSettings

    def __init__(self, settings: SerialDomeSettings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self.port, self.protocol = settings.port, load_protocol(settings.protocol, bench.rig.folder)
        self.cutoff_s, self.settle_s = self.protocol.device_cutoff_s, self.protocol.settle_ms / 1000
        self.needs_guardian = not self.protocol.keeps_limit
        self._dialogue = Dialogue(
            self.protocol,
            bench.rig,
            count=settings.count,
            level=settings.level,
            shutter_pin=settings.shutter_pin,
        )
        self._off = self._dialogue.exchanges(self.protocol.all_off)
        self._resync = self._dialogue.exchanges(self.protocol.resync)
        self._lock = threading.RLock()
        self._link: SerialLink | None = None
        self._guardian: Guardian | None = None
        self._closed = threading.Event()
        self._closed.set()
        self._showing: list[Exchange] | None = None
        """The commands behind what the dome shows now; None if that is not known."""
        self._shown_at, self._unasked = 0.0, b""
        self._is_in_step = self._is_set_up = False
        self._disturbance = ""
        """Why the LED of the last `light` may not have stayed lit."""

    @property
    def has_shutter(self) -> bool:
        return self._dialogue.has_shutter

    def describe(self) -> str:
        return f"{self.protocol.name} on {self.port}"

    def open(self) -> None:
        with self._lock:
            self._identity = usb_identity(self.port)
            self._connect()
            self._closed = threading.Event()
        threading.Thread(target=self._supervise, args=[self._closed], name="dome keeper", daemon=True).start()

    def light(self, address: int, limit_s: float) -> None:
        with self._connected():
            if not self.protocol.light_on_clears and self._showing is not self._off:
                self._show(self._off)
            self._watch(limit_s)
            self._show(self._dialogue.light_on(address, limit_s))
            self._disturbance = ""

    def all_off(self) -> None:
        with self._connected():
            self._show(self._off)
            self._watch()

    def _watch(self, limit_s: float = math.inf) -> None:
        """With the dome dark. A guardian's bytes go unchecked, and a spoiled one can light an LED."""
        if self._guardian and self._guardian.watch(limit_s):
            self._is_in_step = False
            self._show(self._off)

    def fire_shutter(self) -> None:
        if not self.has_shutter:
            hint = ": give its shutter_pin" if self.protocol.shutter else ""
            raise RtilabError(f"{self.describe()} has no shutter line{hint}")
        with self._connected():
            self._perform(self._dialogue.exchanges(self.protocol.shutter))

    def confirm(self) -> None:
        """Raise if the LED of the last `light` may not have stayed lit, or not alone."""
        with self._connected():
            if self._disturbance or self._showing is None:
                raise DeviceError(f"the light was not steady: {self._disturbance or 'a command failed'}")

    def close(self) -> None:
        with self._lock:
            for _ in range(CLOSING_ATTEMPTS):
                with suppress(DeviceError):
                    self.all_off()
                    break
            self._closed.set()
            self._disconnect()

    def _connect(self) -> None:
        self._link = link = SerialLink(self.port, self.protocol.baud)
        deadline = time.monotonic() + self.protocol.boot_s
        self._is_in_step = True
        try:
            if self.needs_guardian:
                writes = [exchange.command for exchange in self._resync + self._off if exchange.command]
                boot_s = self.protocol.boot_s
                self._guardian = Guardian(self.port, self.protocol.baud, link.descriptor, writes, boot_s)
            while True:
                try:
                    self._perform(self._dialogue.exchanges(self.protocol.identify))
                    self._set_up()
                    return
                except DeviceError as error:
                    if isinstance(error, LinkLost) or time.monotonic() > deadline:
                        raise DeviceError(f"no {self.protocol.name} controller answers: {error}") from None
                    time.sleep(0.02)
        except KeyboardInterrupt:
            # Opening the port may have switched every LED on.
            if self._guardian and link.descriptor is not None:
                self._guardian.release()
            self._disconnect()
            raise
        except BaseException:
            self._disconnect()
            raise

    def _set_up(self) -> None:
        self._perform(self._dialogue.exchanges(self.protocol.init))
        self._show(self._off)
        self._is_set_up, self._unasked = True, b""
        self._watch()

    def _disconnect(self) -> None:
        # Forgotten first, so that an interrupt cannot leave a half-closed link in use.
        link, guardian = self._link, self._guardian
        self._link = self._guardian = self._showing = None
        try:
            if guardian:
                guardian.dismiss()
        finally:
            if link:
                link.close()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Hold the port. One that was lost is opened again, if the same device is behind it."""
        with self._lock:
            if self._closed.is_set():
                raise DeviceError(f"the port {self.port} is not open")
            try:
                if self._link is None:
                    if self._identity not in (None, usb_identity(self.port)):
                        raise DeviceError(f"the dome is no longer on {self.port}; check the cable")
                    self._connect()
                self._notice_changes()
                yield
            except LinkLost:
                self._disturbance = "the link was lost"
                self._disconnect()
                raise

    def _notice_changes(self) -> None:
        assert self._link
        self._unasked = self._unasked[-200:] + self._link.unread()
        if self.protocol.banner and re.search(self.protocol.banner.encode("latin-1"), self._unasked):
            self._disturbance, self._is_set_up = "the controller restarted, or was started by hand", False
        refresh_ms = self.protocol.refresh_ms
        if refresh_ms and time.monotonic() - self._shown_at > 2 * refresh_ms / 1000:
            self._disturbance = "its frame was not repeated in time"
        if self._guardian and self._guardian.is_overdue:
            self._disturbance, self._is_set_up, self._is_in_step = "it passed its limit", False, False
            self._guardian.watch(self.protocol.timeout_s)
        if not self._is_set_up:
            self._set_up()

    def _perform(self, exchanges: list[Exchange]) -> None:
        assert self._link
        # Set first, so that an interrupt leaves it false too.
        was_in_step, self._is_in_step = self._is_in_step, False
        self._dialogue.perform(self._link, exchanges if was_in_step else self._resync + exchanges)
        self._is_in_step = True

    def _show(self, exchanges: list[Exchange]) -> None:
        self._showing = None
        self._perform(exchanges)
        self._showing, self._shown_at = exchanges, time.monotonic()

    def _supervise(self, closed: threading.Event) -> None:
        """Repeat frames that expire, and darken a dome that restarted, came back or failed a command."""
        refresh_s = (self.protocol.refresh_ms or float("inf")) / 1000
        while not closed.wait(WATCH_S):
            with suppress(DeviceError), self._connected():
                if self._showing is None:
                    self._disturbance = self._disturbance or "a command failed"
                    self.all_off()
                elif time.monotonic() - self._shown_at > refresh_s:
                    self._show(self._showing)
