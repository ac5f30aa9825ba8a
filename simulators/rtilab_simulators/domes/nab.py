"""Sjors H. Nab's "RTI v1.0" sketch."""

import re
import time

from rtilab_simulators.domes.controller import Controller

RULE = "=" * 19
BANNER = [
    RULE, "RTI-Dome intialized", "Software Version: 1.0", RULE, "Commands:",
    "<0> All lights off", "<1> White LEDs on", "<2> UV LEDs on", "<6> Single photo", RULE,
]  # fmt: skip
LONGEST_COMMAND = 31
SHUTTER_S = 0.55


def _atoi(text: bytes) -> int:
    found = re.match(rb"\s*[-+]?\d+", text)
    return int(found[0]) if found else 0


class NabController(Controller):
    uv_address = 64
    """Where the UV light appears among `leds`."""
    _command: bytes | None = None

    def boot(self) -> bytes:
        self._command = None
        return self._lines(self._white() + BANNER)

    def receive(self, data: bytes) -> bytes:
        said = []
        for byte in data:
            if self._command is None:
                self._command = b"" if byte == ord("<") else None
            elif byte == ord(">"):
                function, argument, *_ = map(_atoi, [*self._command.split(b","), b""])
                self._command = None
                said += self._obey(function, argument)
            else:
                self._command = (self._command + bytes([byte]))[:LONGEST_COMMAND]
        return self._lines(said)

    @staticmethod
    def _lines(said: list[str]) -> bytes:
        return "".join(f"{line}\r\n" for line in said).encode()

    def _obey(self, function: int, argument: int) -> list[str]:
        match function:
            case 0:
                return self._only(set())
            case 1:
                return self._white()
            case 2:
                return [*self._only({self.uv_address}), "<UV Turned on.>"]
            case 3:
                row, column = divmod(argument, 8)
                said = f"<Single LED turned on, number: {argument}, row: {row}, column: {column}>"
                return [*self._only({argument} & self._matrix), said]
            case 4:
                said_first = [RULE, *self._obey(2, 0), *self._shutter()]
                return [*said_first, *self._white(), "<UVF Photograph taken>", RULE]
            case 5:
                # The sketch's own run takes minutes; only where it ends is modelled.
                return [*self._only(set()), RULE, *self._white(), "<RTI Capture Completed>", RULE]
            case 6:
                return self._shutter()
        return [f"<INCORRECT FUNCTION CALL: {function}>"]

    @property
    def _matrix(self) -> set[int]:
        return set(range(min(self.leds.count, 64))) - {self.uv_address}

    def _only(self, addresses: set[int]) -> list[str]:
        self.leds.show(addresses)
        return ["<UV Turned off.>", "<All lights turned off.>"]

    def _white(self) -> list[str]:
        self.leds.show(self._matrix)
        return ["<UV Turned off.>", "<All lights turned on.>"]

    def _shutter(self) -> list[str]:
        self.on_shutter()
        time.sleep(SHUTTER_S)
        return ["<Shutter triggered.>"]
