"""Users' text on its way to a terminal or a file name."""

import re
import unicodedata


def printable(text: str) -> str:
    """One line, with no control character that a terminal would obey."""
    flat = re.sub(r"\s*[\r\n]+\s*", " ", text)
    return "".join("?" if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in flat)


def as_file_name(text: str) -> str:
    """Letters, digits and single hyphens; empty if the text has none of the first two."""
    return re.sub(r"\W+", "-", unicodedata.normalize("NFC", text))[:60].strip("-")
