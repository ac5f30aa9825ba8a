"""A protocol's steps, made concrete for one rig's lights, and carried out over a link."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rtilab.acquire.devices import DeviceError
from rtilab.acquire.rig import Rig
from rtilab.core.errors import RtilabError
from rtilab_drivers.frames import ENCODERS
from rtilab_drivers.protocol import Protocol, Step, Values
from rtilab_drivers.serial_link import SerialLink

# With the start and stop bits.
BITS_PER_BYTE = 10


class Exchange(NamedTuple):
    command: bytes
    step: Step
    values: Values


class Dialogue:
    def __init__(
        self, protocol: Protocol, rig: Rig, *, count: int | None, level: int, shutter_pin: int | None
    ) -> None:
        """Refuses a rig that the protocol cannot drive."""
        self.protocol = protocol
        self._own_steps = {
            led.address: protocol.bands[led.band] for led in rig.leds if led.band in protocol.bands
        }
        self._addresses = [led.address or 0 for led in rig.leds if led.band not in protocol.bands]
        needed = 1 + max(self._addresses, default=0)
        self._count, self._level = count or needed, level
        self._values = {"count": self._count, "level": level, "shutter_pin": shutter_pin or 0}
        self.has_shutter = bool(protocol.shutter) and (
            shutter_pin is not None or not any("shutter_pin" in step.variables for step in protocol.shutter)
        )
        problem = ""
        if max(needed, self._count) > protocol.capacity:
            problem = f"drives {protocol.capacity} lights (addresses from 0), not {max(needed, self._count)}"
        elif needed > self._count:
            problem = f"has a count of {count}, but the lights need {needed}"
        elif shutter_pin is not None and shutter_pin - protocol.address_base in self._addresses:
            problem = f"has a light on its shutter_pin {shutter_pin}"
        for band, steps in protocol.bands.items():
            is_shared = not any("address" in step.variables for step in steps)
            if is_shared and sum(led.band == band for led in rig.leds) > 1:
                problem = f"has only one {band} light"
        if problem:
            raise RtilabError(f"{rig.origin}: the {protocol.name} controller {problem}")

    def light_on(self, address: int, limit_s: float) -> list[Exchange]:
        steps = self._own_steps.get(address, self.protocol.light_on)
        return self.exchanges(steps, address, limit_ms=max(1, round(1000 * limit_s)))

    def exchanges(self, steps: Sequence[Step], lit: int | None = None, **values: int) -> list[Exchange]:
        shared: dict[str, int | bytes] = {**self._values, **values}
        if self.protocol.frame:
            levels = bytes(self._level * (address == lit) for address in range(self._count))
            shared["frame"] = ENCODERS[self.protocol.frame](levels)
        return list(self._expand(steps, lit, shared))

    def _expand(self, steps: Sequence[Step], lit: int | None, shared: Values) -> Iterator[Exchange]:
        for step in steps:
            for address in self._addresses if step.each_light else [lit or 0]:
                values = {**shared, **self.protocol.light_values(address)}
                yield Exchange(self.protocol.framed(step.command(values)) * step.repeat, step, values)

    def perform(self, link: SerialLink, exchanges: Sequence[Exchange]) -> None:
        for command, step, values in exchanges:
            if command:
                link.send(command)
            if step.wanted(values):
                self._await(link, step, values)
            else:
                # A write returns once it is queued, and a long strip's frame takes longer than it settles.
                time.sleep(len(command) * BITS_PER_BYTE / self.protocol.baud)
            if step.wait_ms:
                time.sleep(step.wait_ms / 1000)

    def _await(self, link: SerialLink, step: Step, values: Values) -> None:
        wanted = re.compile(step.wanted(values))
        refusals = [re.escape(error.encode("latin-1")) + rb".*\n" for error in self.protocol.errors]
        refusal = re.compile(b"|".join(refusals) or rb"(?!)")
        reply = link.read_until(
            lambda reply: wanted.search(reply) or refusal.search(reply),
            step.timeout_s or self.protocol.timeout_s,
        )
        if refused := refusal.search(reply):
            raise DeviceError(f"the dome refused a command: {refused[0].decode('latin-1').strip()!r}")
        if not wanted.search(reply):
            expected = step.literal_reply(values) or wanted.pattern
            heard = f"{reply[-60:]!r}" if reply else "nothing"
            raise DeviceError(f"expected {expected!r} from {link.port} but heard {heard}")
        if (unwanted := step.unwanted(values)) and (found := re.search(unwanted, reply)):
            raise DeviceError(f"the dome did not obey: it reports {found[0][:60]!r}")
