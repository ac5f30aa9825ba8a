"""StandardFirmata 2.5, with LED 0 on pin 2, LED 1 on pin 3 and so on, and a shutter on the next pin."""

from rtilab_simulators.domes.controller import Controller

FIRST_PIN, BLINKING_PIN = 2, 13
ANALOG_PINS = range(14, 20)
OUTPUT, ANALOG = 1, 2
VERSION = b"\xf9\x02\x05"


class FirmataController(Controller):
    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.shutter_pin = FIRST_PIN + count
        self._reset()

    def _reset(self) -> None:
        self._modes = {pin: ANALOG if pin in ANALOG_PINS else OUTPUT for pin in range(FIRST_PIN, 128)}
        self._high: set[int] = set()
        self._message = bytearray()

    def boot(self) -> bytes:
        self._reset()
        self.leds.show({BLINKING_PIN - FIRST_PIN} & set(range(self.leds.count)), 0.04)
        name = b"".join(bytes([letter, 0]) for letter in b"StandardFirmata.ino")
        return VERSION + b"\xf0\x79\x02\x05" + name + b"\xf7"

    def receive(self, data: bytes) -> bytes:
        answer = b""
        for byte in data:
            # Inside a sysex message everything is data until its end.
            if byte >= 0x80 and not self._message.startswith(b"\xf0"):
                self._message.clear()
            self._message.append(byte)
            if (reply := self._obey(list(self._message))) is not None:
                self._message.clear()
                answer += reply
        return answer

    def _obey(self, message: list[int]) -> bytes | None:
        """None until the message is whole."""
        match message:
            case [0xF9]:
                return VERSION
            case [0xF0, 0x6D, pin, *_, 0xF7] if pin in self._modes:
                return bytes([0xF0, 0x6E, pin, self._modes[pin], pin in self._high, 0xF7])
            case [0xF0, *_, 0xF7]:
                return b""
            case [0xF4, pin, mode] if pin in self._modes:
                self._modes[pin] = mode
                self._set(pin, False)
            case [0xF5, pin, level] if self._modes.get(pin) == OUTPUT:
                self._set(pin, bool(level))
            case _:
                return None
        return b""

    def _set(self, pin: int, is_high: bool) -> None:
        if is_high and pin == self.shutter_pin:
            self.on_shutter()
        self._high = self._high | {pin} if is_high else self._high - {pin}
        self.leds.show({pin - FIRST_PIN for pin in self._high} & set(range(self.leds.count)))
