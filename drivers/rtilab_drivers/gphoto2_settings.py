"""Camera settings under the names and labels that libgphoto2 gives them for each maker."""

import re
from typing import Literal, NamedTuple

from rtilab.acquire.shutter import label_number

# The first name that the camera knows is used.
SETTING_NAMES = {
    "shutter": ["shutterspeed2", "shutterspeed"],
    "aperture": ["aperture", "f-number"],
    "iso": ["iso"],
    "whitebalance": ["whitebalance"],
    "format": ["imageformat", "imagequality"],
    "target": ["capturetarget"],
}
# A Sony's own "card" sends nothing to the computer.
TARGET_LABELS = {"card": ("memory card", "card+sdram"), "ram": ("internal ram", "sdram")}
# A third of a stop is 26%; labels of one value, such as 1/60 and 0.0166s, differ by less than this.
TOLERANCE = 0.08
# These get the D90's words for other values, so that their Off reads "High".
_MISLABELLED_NIKONS = r"\b(D850|Z ?[67])$"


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

    def judge(self, setting: Setting, model: str) -> Literal["steady", "unsteady", "unknown"]:
        steady, value = re.compile(self.steady, re.IGNORECASE), setting.value
        if setting.name == "dlighting" and setting.choices[:1] == ["Extra high"]:
            if not re.search(_MISLABELLED_NIKONS, model):
                return "unknown"
            return "steady" if value == "High" else "unsteady"
        if re.match("unknown|undefined", value, re.IGNORECASE):
            # libgphoto2 has no word for some values of newer cameras. Manual it does name.
            has_manual = self.key in ("mode", "focus") and any(map(steady.match, setting.choices))
            return (
                "unsteady" if has_manual and value in setting.choices and value != "Undefined" else "unknown"
            )
        return "steady" if steady.match(value) else "unsteady"


_MODE_NAMES = ["autoexposuremode", "autoexposuremodedial", "expprogram"]
_SINGLE = r"(?!.*(contin|burst|bracket|timelapse|pictures|video))"
RULES = [
    Rule("mode", _MODE_NAMES, r"(m|manual|c\d|u\d|custom)$", "turn the mode dial to M"),
    Rule("shutter", SETTING_NAMES["shutter"], r"(?!65535|429496)\d", "choose a timed shutter speed"),
    Rule("focus", ["focusmode", "focusmode2"], "manual|mf|preset mf", "switch the lens to manual focus"),
    Rule("focus", ["continuousaf"], "off", "switch continuous autofocus off"),
    # A Fuji's automatic ISOs are -1, -2 and -3.
    Rule("iso", ["iso"], "(?!-|.*auto)", "choose a fixed ISO"),
    Rule("iso", ["autoiso", "isoauto"], "off", "switch automatic ISO off"),
    Rule("whitebalance", ["whitebalance"], "one-push|(?!.*(auto|awb))", "choose a fixed white balance"),
    Rule("drive", ["drivemode", "capturemode"], _SINGLE, "choose single-shot drive"),
    Rule("drive", ["burstnumber"], "1([.]0*)?$", "set the burst number to 1"),
    Rule("drive", ["aeb", "bracketing"], "off", "switch bracketing off"),
    Rule("tone", ["alomode", "dlighting", "dro"], "off|x3|.*disabled", "switch the tone optimiser off"),
    Rule("target", ["capturetarget"], "(?!card$)", "save to the computer too, with 'set: {target: card}'"),
]  # fmt: skip
DEVELOPING_ONLY = ("tone", "whitebalance")
"""The keys of the rules that leave a RAW file as it is."""


def is_mislabelled(setting: Setting) -> bool:
    """Nikons with finer JPEG grades get an older body's words for formats: "NEF (Raw)" is then a JPEG."""
    return setting.name == "imagequality" and "Unknown value 0003" in setting.choices


def is_raw_alone(picture_format: Setting) -> bool:
    is_named_raw = re.fullmatch(r"[cms]?RAW|NEF \(Raw\)", picture_format.value)
    return bool(is_named_raw) and not is_mislabelled(picture_format)


def label_for(value: str, labels: list[str]) -> str | None:
    """The camera's own word for a value."""
    typed = value.strip().lower()
    for label in labels:
        if label.lower() in TARGET_LABELS.get(typed, (typed,)):
            return label
    if not (wanted := label_number(value)):
        return None
    errors = {label: abs(offered / wanted - 1) for label in labels if (offered := label_number(label))}
    return min((label for label in errors if errors[label] < TOLERANCE), key=errors.__getitem__, default=None)
