"""Users' text on its way to a terminal or a file name."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

_OTHER_FLAGS = {"circles": "circle", "focal_mm": "focal"}


def printable(text: str) -> str:
    """One line, with no control character that a terminal would obey."""
    flat = re.sub(r"\s*[\r\n]+\s*", " ", text)
    return "".join("?" if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in flat)


def as_file_name(text: str) -> str:
    """Letters, digits and single hyphens; empty if the text has none of the first two."""
    return re.sub(r"\W+", "-", unicodedata.normalize("NFC", text))[:60].strip("-")


def numbered_prefixes(inputs: Sequence[str | os.PathLike[str]]) -> list[str]:
    """For the files made from each input: nothing for a single one, else 001-NAME-, 002-NAME- and so on."""
    if len(inputs) == 1:
        return [""]
    return [f"{number:03d}-{as_file_name(Path(each).stem)}-" for number, each in enumerate(inputs, 1)]


def as_flags(message: str) -> str:
    """Messages name options as Python does, in backticks: `dome_radius`. A terminal shows --dome-radius."""

    def flag(match: re.Match[str]) -> str:
        name = _OTHER_FLAGS.get(match[1], match[1]).replace("_", "-")
        return f"--no-{name}" if match[2] == "False" else f"--{name}"

    return re.sub(r"`([a-z_]+)(?:=(True|False))?`", flag, message)
