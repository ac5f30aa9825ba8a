"""Thorlabs' ELL14 rotation mount. Several may share a port, each with its own address."""

import re
from typing import Annotated, ClassVar

from rtilab.acquire.bench import Bench
from rtilab.acquire.devices import DeviceError, Mount
from rtilab.core.documents import Document, one_of
from rtilab.core.errors import RtilabError
from rtilab_drivers.serial_link import LinkLost, SerialLink

BAUD = 9600
MODEL = 14
# The piezo motors stop a few hundredths of a degree off. Much more means that they stuck.
TOLERANCE = 0.5
ATTEMPTS = 3
_OK, _BUSY = 0x00, 0x09
_FAULTS = {
    0x01: "communication timed out",
    0x02: "mechanical time-out; is something in its way?",
    0x03: "command not understood",
    0x04: "value out of range",
    0x05: "module isolated",
    0x06: "module out of isolation",
    0x07: "start-up error",
    0x08: "too hot; let it cool",
    0x0A: "sensor error",
    0x0B: "motor error",
    0x0C: "position out of range",
    0x0D: "too much current",
}


class Ell14Settings(Document):
    port: str
    address: Annotated[str, one_of(*"0123456789abcdef")] = "0"
    reversed: bool = False
    """The mount faces the other way, so its angles run clockwise as seen looking into the beam."""


class Ell14Mount(Mount):
    Settings: ClassVar[type[Document]] = Ell14Settings
    answer_s = 1.0
    move_s = 6.0

    def __init__(self, settings: Ell14Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self.port, self.address = settings.port, settings.address.upper()
        self._sign = -1 if settings.reversed else 1
        self._link: SerialLink | None = None
        self._pulses_per_turn = 0
        self._serial_number = ""

    def describe(self) -> str:
        return f"ELL14 {self._serial_number or 'mount'} at address {self.address} on {self.port}"

    def _bus(self) -> list["Ell14Mount"]:
        """The other mounts on this port."""
        others = (mount for mount in self.bench.mounts.values() if mount is not self)
        return [mount for mount in others if isinstance(mount, Ell14Mount) and mount.port == self.port]

    def open(self) -> None:
        if any(mount.address == self.address for mount in self._bus()):
            raise RtilabError(f"two mounts on {self.port} have the address {self.address}; give each its own")
        shared = next((mount._link for mount in self._bus() if mount._link), None)
        self._link = shared or SerialLink(self.port, BAUD)
        try:
            self._identify()
            # Reading the status clears an error left from before.
            self._ask("gs", r"GS[0-9A-F]{2}", self.answer_s)
            self._move("ho0")
        except DeviceError:
            self.close()
            raise

    def close(self) -> None:
        link, self._link = self._link, None
        if link and not any(mount._link is link for mount in self._bus()):
            link.close()

    def _identify(self) -> None:
        reply = self._ask("in", r"IN[0-9A-F]{2}.{20}[0-9A-F]{8}", self.answer_s)
        model, self._serial_number, self._pulses_per_turn = (
            int(reply[2:4], 16),
            reply[4:12],
            int(reply[-8:], 16),
        )
        if model != MODEL or not self._pulses_per_turn:
            raise DeviceError(
                f"address {self.address} on {self.port} is an ELL{model}, not an ELL14 rotation mount"
            )

    def turn_to(self, degrees: float) -> float:
        try:
            if self._link is None:
                self.open()
            wanted = round(self._sign * degrees / 360 * self._pulses_per_turn) % self._pulses_per_turn
            for _ in range(ATTEMPTS):
                reached = self._sign * 360 * self._move(f"ma{wanted:08X}") / self._pulses_per_turn
                if abs(miss := (reached - degrees + 180) % 360 - 180) <= TOLERANCE:
                    return round(degrees + miss, 4)
        except LinkLost:
            # The next turn connects again and homes: the mounts may have lost power too.
            for mount in (self, *self._bus()):
                mount.close()
            raise
        raise DeviceError(f"{self.describe()} stops at {reached % 360:.2f}°, not {degrees % 360:.2f}°")

    def _move(self, command: str) -> int:
        """The position in pulses once the move is over. A busy mount reports it later, unasked."""
        reply = self._ask(command, rf"PO[0-9A-F]{{8}}|GS(?!{_BUSY:02X})[0-9A-F]{{2}}", self.move_s)
        if reply.startswith("GS"):
            if (status := int(reply[2:], 16)) != _OK:
                raise DeviceError(f"{self.describe()}: {_FAULTS.get(status, f'status {status:02X}')}")
            reply = self._ask("gp", r"PO[0-9A-F]{8}", self.answer_s)
        return int.from_bytes(bytes.fromhex(reply[2:]), signed=True)

    def _ask(self, command: str, expected: str, timeout_s: float) -> str:
        assert self._link is not None
        pattern = re.compile(f"{self.address}({expected})\r\n".encode())
        # Commands have no terminator; a carriage return first discards any half-received one.
        self._link.send(f"\r{self.address}{command}".encode())
        reply = self._link.read_until(pattern.search, timeout_s)
        if not (found := pattern.search(reply)):
            heard = repr(reply[-40:]) if reply else "nothing"
            raise DeviceError(
                f"{self.describe()} did not answer '{command[:2]}' in {timeout_s:g} s: heard {heard}"
            )
        return found[1].decode("latin-1")
