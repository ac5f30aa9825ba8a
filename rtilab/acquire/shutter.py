"""A camera's shutter speeds as numbers, and changing between them during a capture."""

import math
import re
from collections.abc import Callable
from fractions import Fraction

from rtilab.acquire.devices import Camera
from rtilab.core.errors import RtilabError

# Nikon and Sony give Bulb and Time as 65535/65535 and the like.
_UNTIMED = ("65535/", "429496")
_UNITS = {"ms": Fraction(1, 1000), "m": Fraction(60)}


def label_number(label: str) -> float | None:
    """From labels such as `1/250`, `0.0100s`, `250 ms`, `2m`, `0"5`, `f/5.6` and `2,5`; None for `Bulb`."""
    text = re.sub(r'(?<=\d)[,"](?=\d)', ".", label.strip().lower().removeprefix("f").removeprefix("/"))
    found = re.fullmatch(r'([\d.]{1,20})(?:/([\d.]{1,20}))? *(ms|m|s|"|)', text)
    if not found or text.startswith(_UNTIMED):
        return None
    number, divisor, unit = found.groups()
    try:
        # Canon's word for a third of a second.
        amount = Fraction(1, 3) if (number, divisor) == ("0.3", None) else Fraction(number)
        return float(amount / Fraction(divisor or 1) * _UNITS.get(unit, 1))
    except (ValueError, ZeroDivisionError):
        return None


def shutter_speeds(camera: Camera) -> dict[float, str]:
    """The labels that can be set, by their seconds."""
    labels = camera.setting_choices().get("shutter", ())
    if not (speeds := {seconds: label for label in labels if (seconds := label_number(label))}):
        raise RtilabError(f"the shutter of {camera.describe()} cannot be set from here, only by hand")
    return speeds


class Shutter:
    """Leaves the camera alone until a shot wants another speed than the one that it was set to."""

    def __init__(self, camera: Camera, on_change: Callable[[str | None], None] = lambda _: None) -> None:
        """`on_change` gets the label to go back to before the first change, and None once back."""
        self._camera, self._on_change = camera, on_change
        self.usual_s = camera.exposure_s()
        self._usual = camera.current_settings().get("shutter", "")
        self._speeds: dict[float, str] = {}
        self._label: str | None = self._usual
        self._is_borrowed = False

    def nearest(self, seconds: float) -> float:
        self._speeds = self._speeds or shutter_speeds(self._camera)
        return min(self._speeds, key=lambda offered: abs(math.log(offered / seconds)))

    def set(self, seconds: float | None) -> dict[str, str]:
        """To the nearest speed, or with None the usual one. Returns the setting if it is unusual."""
        nearest = seconds and self.nearest(seconds)
        label = self._speeds[nearest] if nearest else self._usual
        if label != self._label:
            if not self._is_borrowed:
                self._on_change(self._usual)
            # Should the change fail halfway, the speed is not known.
            self._is_borrowed, self._label = True, None
            self._camera.change_setting("shutter", label)
            self._label = label
        return {"shutter": label} if seconds else {}

    def restore(self) -> None:
        if self._is_borrowed:
            self.set(None)
            self._on_change(None)
            self._is_borrowed = False
