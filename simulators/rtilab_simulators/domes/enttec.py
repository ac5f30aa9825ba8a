"""An Enttec DMX USB Pro with one dimmer on each channel.

It repeats the last frame until a request other than labels 3 and 6 stops the output. The dimmers then hold
what they last heard. A frame reaches them only once the box has nothing more to read.
"""

from rtilab_simulators.domes.controller import Controller

START, END = 0x7E, 0xE7
LONGEST_PAYLOAD = 600


class EnttecController(Controller):
    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._message = bytearray()
        self._unsent: set[int] | None = None

    def receive(self, data: bytes) -> bytes:
        answer, message = b"", self._message
        for byte in data:
            if message or byte == START:
                message.append(byte)
            if len(message) < 4:
                continue
            length = message[2] + 256 * message[3]
            if length > LONGEST_PAYLOAD or len(message) == length + 5:
                if byte == END:
                    answer += self._obey(message[1], bytes(message[4:-1]))
                message.clear()
        if self._unsent is not None:
            self.leds.show(self._unsent)
            self._unsent = None
        return answer

    def _obey(self, label: int, payload: bytes) -> bytes:
        if label == 3 and len(payload) == 2:
            # Firmware 1.44, the break and mark times, and 40 frames a second.
            return bytes([START, 3, 5, 0, 44, 1, 9, 1, 40, END])
        if label != 6:
            self._unsent = None
        if label == 10:
            return bytes([START, 10, 4, 0, 0x78, 0x56, 0x34, 0x12, END])
        if label == 6 and 25 <= len(payload) <= 513 and payload[0] == 0:
            self._unsent = {place for place, level in enumerate(payload[1:][: self.leds.count]) if level}
        return b""
