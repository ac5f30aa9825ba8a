"""Adafruit's LEDstream sketch, and the frame parser that WLED shares with it."""

import time

from rtilab_simulators.domes.controller import Controller


class AdalightFrames:
    def __init__(self) -> None:
        self._taken = bytearray()

    @property
    def is_between_frames(self) -> bool:
        return not self._taken

    def take(self, byte: int) -> set[int] | None:
        """The lit pixels, when this byte ends a frame."""
        taken = self._taken
        taken.append(byte)
        if not b"Ada".startswith(taken[:3]) or (len(taken) == 6 and taken[3] ^ taken[4] ^ 0x55 != byte):
            taken.clear()
        elif len(taken) > 6 and len(taken) == 6 + 3 * (256 * taken[3] + taken[4] + 1):
            self._taken = bytearray()
            return {place // 3 for place, value in enumerate(taken[6:]) if value}
        return None


class AdalightController(Controller):
    boot_s = 0.05
    expiry_s = 15.0

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._frames, self._quiet_since = AdalightFrames(), time.monotonic()

    def boot(self) -> bytes:
        self._frames = AdalightFrames()
        # The test pattern: red, green, blue, off.
        self.leds.show(set(range(self.leds.count)), 0.03)
        return b"Ada\n"

    def idle(self) -> bytes:
        if time.monotonic() - self._quiet_since < 1:
            return b""
        self._quiet_since = time.monotonic()
        return b"Ada\n"

    def receive(self, data: bytes) -> bytes:
        self._quiet_since = time.monotonic()
        for byte in data:
            if (lit := self._frames.take(byte)) is not None:
                self.leds.show(lit & set(range(self.leds.count)), self.expiry_s)
        return b""
