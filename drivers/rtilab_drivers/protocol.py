"""A controller's serial protocol, as a YAML profile. docs/controllers.md describes the format."""

import re
from collections.abc import Mapping
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from rtilab.acquire.leds import Band
from rtilab.acquire.profiles import bundled, find_profile
from rtilab.core.documents import Document, FormatOne, Number, one_of, read_yaml, validated
from rtilab.core.errors import RtilabError, unknown
from rtilab_drivers.frames import ENCODERS

TABLE_VARIABLES = ("a", "b", "c", "d")
VARIABLES = ("address", "count", "level", "limit_ms", "shutter_pin", "frame", *TABLE_VARIABLES)
MAX_ADDRESSES = 4096
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]+)(?::(0\d))?\}")

Values = Mapping[str, int | bytes]


def _fill_text(template: str, values: Values) -> bytes:
    def written(found: re.Match[str]) -> str:
        value = values.get(found[1], 0)
        return value.decode("latin-1") if isinstance(value, bytes) else format(value, found[2] or "")

    return _PLACEHOLDER.sub(written, template).encode("latin-1")


def _fill_hex(template: str, values: Values) -> bytes:
    def written(found: re.Match[str]) -> str:
        value = values.get(found[1], 0)
        if isinstance(value, int) and value > 255:
            raise RtilabError(f"{found[1]} is {value}, but the protocol sends it as one byte")
        return value.hex() if isinstance(value, bytes) else f"{value:02x}"

    return bytes.fromhex(_PLACEHOLDER.sub(written, template))


def _text(template: str) -> str:
    for name, _ in _PLACEHOLDER.findall(template):
        if name not in VARIABLES:
            raise ValueError(unknown("variable", name, VARIABLES))
    if max(template, default="") > "\xff":
        raise ValueError(f"'{max(template)}' is not one byte")
    return template


def _hex(template: str) -> str:
    try:
        _fill_hex(template, {})
    except ValueError:
        raise ValueError("should be pairs of hex digits, such as 'F5 {address} 01'") from None
    return template


def _pattern(template: str) -> str:
    try:
        re.compile(_fill_text(template, {}))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return template


Text = Annotated[str, Field(max_length=4096), AfterValidator(_text)]
Hex = Annotated[Text, AfterValidator(_hex)]
Pattern = Annotated[Text, AfterValidator(_pattern)]


class Step(Document):
    send: Text = ""
    send_hex: Hex = ""
    repeat: int = Field(1, ge=1, le=1000)
    """The write holds this many copies."""
    expect: Text = ""
    """Read until this has arrived; anything before it is skipped."""
    expect_hex: Hex = ""
    match: Pattern = ""
    reject: Pattern = ""
    """The step fails if the reply holds this."""
    timeout_s: Number | None = Field(None, gt=0, le=30)
    wait_ms: Number = Field(0, ge=0, le=5000)
    each_light: bool = False

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if self.send and self.send_hex:
            raise ValueError("give send or send_hex, not both")
        if sum(map(bool, (self.expect, self.expect_hex, self.match))) > 1:
            raise ValueError("give only one of expect, expect_hex and match")
        return self

    @property
    def variables(self) -> set[str]:
        templates = (self.send, self.send_hex, self.expect, self.expect_hex, self.match, self.reject)
        return {name for name, _ in _PLACEHOLDER.findall(" ".join(templates))}

    def command(self, values: Values) -> bytes:
        return _fill_text(self.send, values) or _fill_hex(self.send_hex, values)

    def literal_reply(self, values: Values) -> bytes:
        return _fill_text(self.expect, values) or _fill_hex(self.expect_hex, values)

    def wanted(self, values: Values) -> bytes:
        """A regular expression; empty if the step has no reply."""
        return _fill_text(self.match, values) or re.escape(self.literal_reply(values))

    def unwanted(self, values: Values) -> bytes:
        return _fill_text(self.reject, values)


Steps = Annotated[tuple[Step, ...], Field(max_length=32)]


class Protocol(Document):
    format: FormatOne = 1
    name: str
    baud: int = Field(gt=0, le=100_000_000)
    boot_s: Number = Field(3, ge=0, le=30)
    """How long `identify` is repeated after opening, which resets many boards."""
    timeout_s: Number = Field(0.5, gt=0, le=30)
    settle_ms: Number = Field(0, ge=0, le=5000)
    refresh_ms: Number | None = Field(None, ge=100)
    """The last `light_on` or `all_off` is sent again this often, for devices whose frames expire."""
    device_cutoff_s: Number | None = Field(None, gt=0)
    checksum: Annotated[Literal["nmea"], one_of("nmea")] | None = None
    """`nmea` sends each command as `$command*XX` and a line feed, XX being the XOR of its bytes."""
    frame: Annotated[str, one_of(*ENCODERS)] | None = None
    addresses: int = Field(MAX_ADDRESSES, ge=1, le=MAX_ADDRESSES)
    """How many lights the controller can have."""
    address_base: int = Field(0, ge=0)
    table: str = ""
    """A word of hex for each address. Its bytes are the variables a, b, c and d."""
    errors: tuple[Annotated[Text, Field(min_length=1)], ...] = ()
    """Text in a line with which the controller refuses a command."""
    banner: Pattern = ""
    """What the controller says unasked when it has restarted or taken over the lights."""
    light_on_clears: bool = True
    identify: Steps = ()
    init: Steps = ()
    resync: Steps = ()
    """Run before the first command after a failure."""
    light_on: Steps = Field(min_length=1)
    bands: dict[Band, Steps] = Field(default_factory=dict)
    """Used instead of `light_on` for a light that has a command of its own."""
    all_off: Steps = Field(min_length=1)
    shutter: Steps = ()

    @model_validator(mode="after")
    def _variables_have_values(self) -> Self:
        words = self.table.split()
        if not all(re.fullmatch("([0-9A-Fa-f]{2}){1,4}", word) for word in words):
            raise ValueError("table: each word should be one to four bytes of hex")
        unset = set(TABLE_VARIABLES[min(map(len, words), default=0) // 2 :])
        unset |= set() if self.frame else {"frame"}
        lighting = [*self.light_on, *(step for steps in self.bands.values() for step in steps)]
        others = [*self.identify, *self.init, *self.resync, *self.all_off, *self.shutter]
        for step in lighting + others:
            for name in step.variables & unset:
                raise ValueError(f"{{{name}}} needs the key '{'frame' if name == 'frame' else 'table'}'")
        for step in others:
            for name in () if step.each_light else step.variables & {"address", *TABLE_VARIABLES}:
                raise ValueError(f"{{{name}}} outside light_on needs 'each_light: true'")
        if not any(step.send or step.send_hex for step in self.all_off):
            raise ValueError("all_off sends nothing")
        return self

    @property
    def capacity(self) -> int:
        return min(self.addresses, len(self.table.split()) or self.addresses)

    @property
    def keeps_limit(self) -> bool:
        """Whether the device is told each light's limit, and so needs no guardian."""
        lighting = (self.light_on, *self.bands.values())
        return all(any("limit_ms" in step.variables for step in steps) for steps in lighting)

    def light_values(self, address: int) -> dict[str, int]:
        word = "".join(self.table.split()[address : address + 1])
        columns = dict(zip(TABLE_VARIABLES, bytes.fromhex(word), strict=False))
        return columns | {"address": address + self.address_base}

    def framed(self, command: bytes) -> bytes:
        return b"$%s*%02X\n" % (command, reduce(xor, command, 0)) if self.checksum and command else command


def load_protocol(name: str, beside: Path = Path()) -> Protocol:
    """A profile may be `based_on` a bundled one, and then gives only the keys that differ."""
    path = find_profile("protocol", name, beside)
    return validated(Protocol, _keys_of(path) | {"name": path.stem}, path)


def _keys_of(path: Path) -> dict[str, object]:
    given = read_yaml(path)
    keys = {str(key).lower().replace("-", "_"): value for key, value in given.items()}
    if len(keys) < len(given):
        raise RtilabError(f"{path}: a key is given twice, in different spellings")
    if (base := keys.pop("based_on", None)) is None:
        return keys
    if (base_path := bundled("protocol").get(str(base).lower())) is None:
        raise RtilabError(f"{path}: based_on: {unknown('protocol', str(base), bundled('protocol'))}")
    return _keys_of(base_path) | keys
