"""The Southampton dome's Arduino firmware, which imitates a USB I/O 24 module."""

import time

from rtilab_simulators.domes.controller import Controller

CUTOFF_S = 2
READ_TIMEOUT_S = 0.1
# Each quarter of the dome has four supply lines. Its 19 LEDs in capture order, as supply and return line:
QUARTER = [
    (0, 3), (0, 7), (1, 7), (2, 7), (3, 7), (0, 4), (0, 6), (1, 6), (2, 6), (3, 6),
    (0, 5), (1, 5), (2, 5), (3, 5), (1, 4), (2, 4), (3, 4), (2, 3), (3, 3),
]  # fmt: skip


class SouthamptonController(Controller):
    def __init__(self, count: int, *, version: str = "0.2") -> None:
        """Version 0.1 has no cut-off, and echoes frames."""
        super().__init__(count)
        self.version = version
        self.wiring = [(4 * quarter + supply, back) for quarter in range(4) for supply, back in QUARTER]
        self._waiting, self._heard_at = b"", 0.0

    def boot(self) -> bytes:
        self._waiting = b""
        self.leds.show(set())
        return f"RTI DOME Controller v{self.version}\r\nInit Complete\r\n".encode()

    def receive(self, data: bytes) -> bytes:
        if self._waiting.startswith(b"!") and time.monotonic() - self._heard_at > READ_TIMEOUT_S:
            self._waiting = b""
        self._waiting, self._heard_at, answer = self._waiting + data, time.monotonic(), b""
        while len(self._waiting) >= (size := {b"?": 1, b"!": 9}.get(self._waiting[:1], 6)):
            taken, self._waiting = self._waiting[:size], self._waiting[size:]
            if size == 1:
                answer += b"USB I/O 24R1\r\n"
            elif size == 6:
                # The letters between the values are not looked at.
                self._drive(taken[1] | taken[5] << 8, taken[3])
                answer += taken if self.version == "0.1" else b""
        return answer

    def _drive(self, supplies: int, returns: int) -> None:
        wiring = enumerate(self.wiring[: self.leds.count])
        lit = {address for address, (supply, back) in wiring if supplies >> supply & returns >> back & 1}
        is_timed = self.version != "0.1" and supplies.bit_count() == returns.bit_count() == 1
        self.leds.show(lit, CUTOFF_S if is_timed else float("inf"))


class OxfordController(SouthamptonController):
    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.wiring = [(supply, 7 - back) for supply, back in self.wiring]
