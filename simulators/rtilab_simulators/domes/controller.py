"""What all simulated controllers share: LEDs whose history can be asked about."""

import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Burn:
    """One LED's spell of light, in `time.monotonic` seconds. `end` may lie ahead, at a cut-off."""

    address: int
    start: float
    end: float


class Leds:
    def __init__(self, count: int) -> None:
        self.count = count
        self.burns: list[Burn] = []
        self.dead: set[int] = set()
        """These are driven like the others, but give no light."""
        self._lock = threading.Lock()

    def show(self, addresses: set[int], for_s: float = float("inf")) -> None:
        """Light exactly these. One that is already lit burns on without a break."""
        with self._lock:
            now, dark = time.monotonic(), set(addresses)
            for burn in self.burns:
                if burn.end > now:
                    burn.end = now + for_s if burn.address in addresses else now
                    dark.discard(burn.address)
            self.burns += [Burn(address, now, now + for_s) for address in sorted(dark)]

    @property
    def lit(self) -> set[int]:
        with self._lock:
            now = time.monotonic()
            return {burn.address for burn in self.burns if burn.end > now}

    def shares(self, start: float, end: float) -> dict[int, float]:
        """For what part of an exposure each LED was lit."""
        shares: dict[int, float] = defaultdict(float)
        with self._lock:
            for burn in self.burns:
                overlap = min(burn.end, end) - max(burn.start, start)
                if overlap > 0 and burn.address not in self.dead:
                    shares[burn.address] += overlap / (end - start)
        return dict(shares)


class SerialDevice(ABC):
    """The firmware's side of a serial line."""

    boot_s = 0.0
    """How long after the port opens it boots."""

    def boot(self) -> bytes:
        """Power on; returns any banner."""
        return b""

    def idle(self) -> bytes:
        """Called often while nothing arrives; returns anything said unasked."""
        return b""

    @abstractmethod
    def receive(self, data: bytes) -> bytes:
        """Take bytes from the host; returns the answer."""


class Controller(SerialDevice):
    def __init__(self, count: int) -> None:
        self.leds = Leds(count)
        self.on_shutter: Callable[[], object] = lambda: None
        """Called for each pulse of the shutter line."""
