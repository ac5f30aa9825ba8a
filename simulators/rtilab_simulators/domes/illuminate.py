"""The Illuminate firmware for LED arrays."""

import re

from rtilab_simulators.domes.controller import Controller

END = "-==-\n"
# A camera's remote socket takes anything shorter for contact bounce.
SHORTEST_PULSE_US = 20_000


def _number(text: str) -> int:
    return int(found[0]) if (found := re.match("[0-9]+", text)) else 0


class IlluminateController(Controller):
    """A Teensy does not restart when its port opens, so it keeps what the last program left."""

    brightness = 10
    auto_clear = True
    pulse_us = 500

    def receive(self, data: bytes) -> bytes:
        # A command that has not ended is not kept.
        *lines, _ = data.decode("latin-1").split("\n")
        return "".join(self._obey(*line.split(".")) + END for line in lines).encode("latin-1")

    def _obey(self, name: str, *arguments: str) -> str:
        numbers = [_number(argument) for argument in arguments]
        match name, numbers:
            case "", _:
                pass
            case "ver", _:
                return "1.52\n"
            case "x", _:
                self.leds.show(set())
            case "l", _:
                if max(numbers, default=0) >= self.leds.count:
                    return "ERROR: LED number is out of range\n"
                self.leds.show(set(numbers or [0]) | (set() if self.auto_clear else self.leds.lit))
            case "ac", _:
                self.auto_clear = bool(numbers[0]) if numbers else not self.auto_clear
            case "sb", [value]:
                self.brightness = value % 256
                return f"Current brightness value is {self.brightness}.\n"
            case "troutputpulsewidth", [0, width]:
                self.pulse_us = width % 65536 or self.pulse_us
                return f"Current trigger output pulse width is {self.pulse_us} microseconds.\n"
            case "tr", [0]:
                if self.pulse_us >= SHORTEST_PULSE_US:
                    self.on_shutter()
            case "pvals", _:
                lit = self.leds.lit
                values = (",".join([str(self.brightness * (n in lit))] * 3) for n in range(self.leds.count))
                rows = ", \n".join(f'        "{n}" : [{value}]' for n, value in enumerate(values))
                return f'{{\n    "led_values" : {{\n{rows} \n    }}\n}}\n'
            case _:
                return f"Command [{name}] is not implemented yet."
        return ""
