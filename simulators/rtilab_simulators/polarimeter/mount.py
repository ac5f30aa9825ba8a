"""The real ELL14 driver, plugged into a simulated mount."""

import random
import re
import time

from pydantic import Field

from rtilab.acquire.bench import Bench
from rtilab.core.documents import Document, Number
from rtilab_drivers.ell14 import Ell14Mount, Ell14Settings
from rtilab_simulators.domes.controller import SerialDevice
from rtilab_simulators.port import LineFaults, SimulatedPort

PULSES_PER_TURN = 143360
_IDENTITY = "0E1140050920201501016800023000"
_DATA_LENGTHS = {"ma": 8, "mr": 8, "ho": 1}


class SimulatedMountSettings(Document):
    seed: int = Field(0, ge=0)
    miss: Number = Field(0.03, ge=0, le=180)
    """The most by which it stops off target, in degrees. It reports where it really is."""
    move_s: Number = Field(0, ge=0, le=60)
    jams: tuple[int, ...] = ()
    """The moves, counted from 1, that end in a mechanical time-out."""
    faults: LineFaults = LineFaults()


class Ell14Firmware(SerialDevice):
    def __init__(self, settings: SimulatedMountSettings, address: str = "0") -> None:
        self.settings, self.address = settings, address
        self.pulses = self.moves = self._status = 0
        self._random = random.Random(settings.seed)
        self._heard = ""
        self._arrival: tuple[float, int] | None = None

    @property
    def degrees(self) -> float:
        return 360 * self.pulses / PULSES_PER_TURN

    def receive(self, data: bytes) -> bytes:
        replies = b""
        for letter in data.decode("latin-1"):
            self._heard = "" if letter == "\r" else self._heard + letter
            if len(self._heard) == 3 + _DATA_LENGTHS.get(self._heard[1:3], 0):
                command, self._heard = self._heard, ""
                if command[0] == self.address:
                    replies += self._obey(command[1:3], command[3:])
        return replies + self.idle()

    def idle(self) -> bytes:
        if self._arrival is None or time.monotonic() < self._arrival[0]:
            return b""
        self.pulses, self._arrival = self._arrival[1], None
        return self._obey("gp", "")

    def _line(self, text: str) -> bytes:
        return f"{self.address}{text}\r\n".encode()

    def _obey(self, command: str, data: str) -> bytes:
        if self._arrival:
            return self._line("GS09")
        if command == "in":
            return self._line(f"IN{_IDENTITY}")
        if command == "gp":
            return self._line(f"PO{self.pulses % 2**32:08X}")
        if command == "gs":
            status, self._status = self._status, 0
            return self._line(f"GS{status:02X}")
        if command not in _DATA_LENGTHS or not re.fullmatch("[0-9A-F]+", data):
            return self._fail(0x03)
        self.moves += 1
        if self.moves in self.settings.jams:
            return self._fail(0x02)
        target = 0 if command == "ho" else int.from_bytes(bytes.fromhex(data), signed=True)
        target += round(self._random.uniform(-1, 1) * self.settings.miss / 360 * PULSES_PER_TURN)
        self._arrival = time.monotonic() + self.settings.move_s, target + (command == "mr") * self.pulses
        return b""

    def _fail(self, status: int) -> bytes:
        self._status = status
        return self._line(f"GS{status:02X}")


class SimulatedMount(Ell14Mount):
    Settings = SimulatedMountSettings

    def __init__(self, settings: SimulatedMountSettings, bench: Bench) -> None:
        super().__init__(Ell14Settings(port=f"simulated port {id(self)}"), bench)
        self.firmware = Ell14Firmware(settings)
        self.cable: SimulatedPort | None = None

    def describe(self) -> str:
        return "simulated ELL14"

    def open(self) -> None:
        self.cable = SimulatedPort(self.firmware, faults=self.firmware.settings.faults)
        self.port = self.cable.name
        super().open()

    def close(self) -> None:
        super().close()
        if self.cable:
            self.cable.close()
