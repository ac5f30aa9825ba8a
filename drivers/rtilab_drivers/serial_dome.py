"""Any dome whose controller a protocol profile describes."""

import re
import threading
import time
from contextlib import suppress
from typing import ClassVar

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import DeviceError, Dome
from rtilab.core.documents import Document
from rtilab_drivers.protocol import Step, fill, load_protocol
from rtilab_drivers.serial_link import SerialLink


class SerialDomeSettings(Document):
    port: str
    protocol: str = "rtilab"


class SerialDome(Dome):
    Settings: ClassVar[type[Document]] = SerialDomeSettings

    def __init__(self, settings: SerialDomeSettings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self.port, self.protocol = settings.port, load_protocol(settings.protocol, bench.rig.folder)
        self.cutoff_s, self.settle_s = self.protocol.device_cutoff_s, self.protocol.settle_ms / 1000
        self._link: SerialLink | None = None
        self._lock = threading.Lock()

    def describe(self) -> str:
        return f"{self.protocol.name} on {self.port}"

    def open(self) -> None:
        self._link = SerialLink(self.port, self.protocol.baud)
        deadline = time.monotonic() + self.protocol.boot_s
        while True:
            try:
                self._perform(self.protocol.identify)
                break
            except DeviceError as error:
                if time.monotonic() > deadline:
                    self._disconnect()
                    raise DeviceError(f"no {self.protocol.name} controller answers: {error}") from None
                time.sleep(0.05)
        self.all_off()

    def light(self, address: int, limit_s: float) -> None:
        self._perform(self.protocol.light_on, address=address, limit_ms=round(1000 * limit_s))

    def all_off(self) -> None:
        self._perform(self.protocol.all_off)

    def close(self) -> None:
        with suppress(DeviceError):
            self.all_off()
        self._disconnect()

    def _disconnect(self) -> None:
        with self._lock:
            if self._link:
                self._link.close()
            self._link = None

    def _perform(self, steps: tuple[Step, ...], **values: int) -> None:
        with self._lock:
            if self._link is None:
                raise DeviceError(f"the port {self.port} is not open")
            for step in steps:
                if step.send:
                    self._link.send(self.protocol.framed(fill(step.send, values)))
                if step.expect:
                    self._await(self._link, fill(step.expect, values))

    def _await(self, link: SerialLink, expected: bytes) -> None:
        def refusal(reply: bytes) -> re.Match[bytes] | None:
            found = (re.search(re.escape(error.encode()) + rb".*\n", reply) for error in self.protocol.errors)
            return next(filter(None, found), None)

        reply = link.read_until(lambda reply: expected in reply or refusal(reply), self.protocol.timeout_s)
        if refused := refusal(reply):
            raise DeviceError(f"the dome refused a command: {refused[0].decode('latin-1').strip()!r}")
        if expected not in reply:
            heard = f"{reply[-60:]!r}" if reply else "nothing"
            raise DeviceError(f"expected {expected!r} from {self.port} but heard {heard}")
