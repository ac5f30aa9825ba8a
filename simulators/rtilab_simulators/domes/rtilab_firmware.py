"""A controller that speaks rtilab's own protocol, as docs/protocol.md defines it."""

from rtilab_simulators.domes.controller import Controller

LONGEST_MS = 30_000
LONGEST_LINE = 32


class RtilabController(Controller):
    _line: bytearray | None = None

    def boot(self) -> bytes:
        self.leds.show(set())
        return b"READY\n"

    def receive(self, data: bytes) -> bytes:
        answer = b""
        for byte in data:
            if byte == ord("$"):
                self._line = bytearray()
            elif self._line is None or byte == ord("\r"):
                continue
            elif byte == ord("\n") or len(self._line) == LONGEST_LINE:
                answer += self._obey(bytes(self._line)) + b"\n"
                self._line = None
            else:
                self._line.append(byte)
        return answer

    def _obey(self, line: bytes) -> bytes:
        command, _, checksum = line.rpartition(b"*")
        expected = 0
        for byte in command:
            expected ^= byte
        if checksum != b"%02X" % expected:
            return self._refuse(b"checksum")
        match command.split(b" "):
            case [b"ID"]:
                return b"OK ID rtilab 1 %d" % self.leds.count
            case [b"OFF"]:
                self.leds.show(set())
                return b"OK OFF"
            case [b"ON", address, limit] if address.isdigit() and limit.isdigit():
                if int(address) >= self.leds.count or not 0 < int(limit) <= LONGEST_MS:
                    return self._refuse(b"range")
                self.leds.show({int(address)}, int(limit) / 1000)
                return b"OK ON %d" % int(address)
            case [b"SHUTTER", length] if length.isdigit():
                if not 0 < int(length) <= LONGEST_MS:
                    return self._refuse(b"range")
                self.on_shutter()
                return b"OK SHUTTER"
        return self._refuse(b"command")

    def _refuse(self, reason: bytes) -> bytes:
        # The command that was not understood may have been OFF.
        self.leds.show(set())
        return b"ERR " + reason
