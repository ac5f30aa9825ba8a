"""Camera settings under the names and labels that libgphoto2 gives them for each maker."""

import re
from fractions import Fraction
from typing import NamedTuple

# The first name that the camera knows is used.
SETTING_NAMES = {
    "shutter": ["shutterspeed2", "shutterspeed"],
    "aperture": ["aperture", "f-number"],
    "iso": ["iso"],
    "whitebalance": ["whitebalance"],
    "format": ["imageformat", "imagequality"],
    "target": ["capturetarget"],
}
TARGET_LABELS = {"card": ("memory card", "card"), "ram": ("internal ram", "sdram")}
# A third of a stop is 26%; labels of one value, such as 1/60 and 0.0166s, differ by less than this.
TOLERANCE = 0.08


class Setting(NamedTuple):
    name: str
    value: str
    choices: list[str]
    is_locked: bool


class Rule(NamedTuple):
    """A setting that can make frames differ, and the labels under which it does not."""

    key: str
    names: list[str]
    steady: str
    remedy: str

    def allows(self, label: str) -> bool:
        # libgphoto2 has no word for some values of newer cameras, and these cannot be judged.
        return bool(re.match(f"unknown|undefined|{self.steady}", label, re.IGNORECASE))


_MODE_NAMES = ["autoexposuremode", "autoexposuremodedial", "expprogram"]
_SINGLE = r"(?!.*(contin|burst|bracket|timelapse|pictures|video))"
RULES = [
    Rule("mode", _MODE_NAMES, r"(m|manual|c\d|u\d|custom)$", "turn the mode dial to M"),
    Rule("focus", ["focusmode", "focusmode2"], "manual|mf", "switch the lens to manual focus"),
    Rule("focus", ["continuousaf"], "off", "switch continuous autofocus off"),
    Rule("iso", ["iso"], "(?!.*auto)", "choose a fixed ISO"),
    Rule("iso", ["autoiso", "isoauto"], "off", "switch automatic ISO off"),
    Rule("whitebalance", ["whitebalance"], "one-push|(?!.*(auto|awb))", "choose a fixed white balance"),
    Rule("drive", ["drivemode", "capturemode"], _SINGLE, "choose single-shot drive"),
    Rule("drive", ["burstnumber"], "1([.]0*)?$", "set the burst number to 1"),
    Rule("drive", ["aeb", "bracketing"], "off", "switch bracketing off"),
    Rule("tone", ["alomode", "dlighting", "dro"], "off|x3|.*disabled", "switch the tone optimiser off"),
]  # fmt: skip


def number(label: str) -> float | None:
    """From labels such as `1/250`, `0.0100s`, `f/5.6` and `2,5`; None for `Bulb`."""
    text = label.strip().lower().removeprefix("f").removeprefix("/").rstrip('s" ').replace(",", ".")
    if not re.fullmatch(r"[\d./]{1,20}", text):
        return None
    try:
        top, _, bottom = text.partition("/")
        return float(Fraction(top) / Fraction(bottom or 1))
    except (ValueError, ZeroDivisionError):
        return None


def label_for(value: str, labels: list[str]) -> str | None:
    """The camera's own word for a value."""
    spellings = (value.strip().lower(), *TARGET_LABELS.get(value.strip().lower(), ()))
    for label in labels:
        if label.lower() in spellings:
            return label
    if not (wanted := number(value)):
        return None
    errors = {label: abs(offered / wanted - 1) for label in labels if (offered := number(label))}
    return min((label for label in errors if errors[label] < TOLERANCE), key=errors.__getitem__, default=None)
