"""A controller's serial protocol, as a YAML profile."""

import re
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from rtilab.acquire.profiles import find_profile
from rtilab.core.documents import Document, FormatOne, Number, read_yaml, validated
from rtilab.core.errors import unknown

VARIABLES = ("address", "limit_ms")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def _known_variables(template: str) -> str:
    for name in _PLACEHOLDER.findall(template):
        if name not in VARIABLES:
            raise ValueError(unknown("variable", name, VARIABLES))
    return template


Template = Annotated[str, AfterValidator(_known_variables)]


def fill(template: str, values: dict[str, int]) -> bytes:
    return _PLACEHOLDER.sub(lambda found: str(values.get(found[1], 0)), template).encode("latin-1")


class Step(Document):
    send: Template = ""
    expect: Template = ""
    """Read until this text has arrived; anything before it is skipped."""


class Protocol(Document):
    format: FormatOne = 1
    name: str
    baud: int = Field(gt=0)
    boot_s: Number = Field(3, ge=0, le=30)
    """How long `identify` is repeated after opening, which resets many boards."""
    timeout_s: Number = Field(0.5, gt=0, le=30)
    settle_ms: Number = Field(0, ge=0, le=5000)
    device_cutoff_s: Number | None = Field(None, gt=0)
    checksum: Literal["nmea"] | None = None
    """`nmea` sends each command as `$command*XX` and a line feed, XX being the XOR of its bytes."""
    errors: tuple[str, ...] = ()
    """Text that begins a line in which the controller refuses a command."""
    identify: tuple[Step, ...] = ()
    light_on: tuple[Step, ...] = Field(min_length=1)
    all_off: tuple[Step, ...] = Field(min_length=1)

    def framed(self, command: bytes) -> bytes:
        return b"$%s*%02X\n" % (command, reduce(xor, command, 0)) if self.checksum else command


def load_protocol(name: str, beside: Path = Path()) -> Protocol:
    path = find_profile("protocol", name, beside)
    return validated(Protocol, {"name": path.stem} | read_yaml(path), path)
