"""WLED's serial port: single-letter commands, JSON, and Adalight frames."""

import json
import time
from contextlib import suppress
from typing import Any

from rtilab_simulators.domes.adalight import AdalightFrames
from rtilab_simulators.domes.controller import Controller

BOOT_COLOUR = 0xFFA000


class WledController(Controller):
    expiry_s = 2.5
    """After this long an Adalight frame gives way to what was shown before."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._reset()

    def _reset(self) -> None:
        self.is_on, self.brightness = True, 128
        self._pixels, self._is_frozen = [BOOT_COLOUR] * self.leds.count, False
        self._frames = AdalightFrames()
        self._live_until: float | None = None

    def boot(self) -> bytes:
        self._reset()
        self._draw()
        return b"Ada\r\n"

    def idle(self) -> bytes:
        if self._live_until and time.monotonic() > self._live_until:
            self._live_until = None
            self._draw()
        return b""

    def _draw(self) -> None:
        if self._live_until is None:
            is_shining = self.is_on and self.brightness
            self.leds.show({place for place, colour in enumerate(self._pixels) if colour and is_shining})

    def receive(self, data: bytes) -> bytes:
        text, place, answer = data.decode("latin-1"), 0, ""
        while place < len(text):
            letter, place = text[place], place + 1
            if letter == "A" or not self._frames.is_between_frames:
                if (lit := self._frames.take(ord(letter))) is not None:
                    self._live_until = time.monotonic() + self.expiry_s
                    self.leds.show(lit & set(range(self.leds.count)))
            elif letter == "v":
                answer += "WLED 2405180\r\n"
            elif letter == "l":
                answer += f"[{','.join(map(str, self._pixels))}]\r\n"
            elif letter == "{":
                try:
                    state, place = json.JSONDecoder().raw_decode(text, place - 1)
                except json.JSONDecodeError as error:
                    # No answer, and the rest of the text is taken as single letters.
                    place = max(place, error.pos)
                else:
                    answer += self._apply(state)
        return answer.encode()

    def _apply(self, state: dict[str, Any]) -> str:
        self.is_on, self.brightness = state.get("on", self.is_on), state.get("bri", self.brightness)
        segment = state.get("seg", {})
        if segment.get("id", 0) == 0 and "i" in segment:
            self._paint(segment["i"])
        self._draw()
        report = {
            "state": {"on": self.is_on, "bri": self.brightness, "transition": 7},
            "info": {"ver": "0.15"},
        }
        return json.dumps(report, separators=(",", ":")) + "\r\n" if state.get("v") else ""

    def _paint(self, items: list[Any]) -> None:
        if not self._is_frozen:
            self._pixels, self._is_frozen = [0] * self.leds.count, True
        bounds: list[int] = []
        for item in items:
            if not isinstance(item, str):
                bounds.append(abs(int(item)))
                continue
            start = bounds[0] if bounds else 0
            for place in range(start, min(max([start + 1, *bounds[1:]]), self.leds.count)):
                with suppress(ValueError):
                    self._pixels[place] = int(item, 16)
            bounds = []
