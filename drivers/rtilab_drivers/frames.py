"""Encoders for controllers that take the level of every light at once."""

from collections.abc import Callable

LEAST_DMX_CHANNELS = 24


def _as_rgb(levels: bytes) -> bytes:
    return bytes(level for level in levels for _ in "rgb")


def adalight(levels: bytes) -> bytes:
    high, low = divmod(len(levels) - 1, 256)
    return b"Ada" + bytes([high, low, high ^ low ^ 0x55]) + _as_rgb(levels)


def enttec(levels: bytes) -> bytes:
    payload = b"\0" + levels.ljust(LEAST_DMX_CHANNELS, b"\0")
    return b"\x7e\x06" + len(payload).to_bytes(2, "little") + payload + b"\xe7"


ENCODERS: dict[str, Callable[[bytes], bytes]] = {"adalight": adalight, "enttec": enttec}
