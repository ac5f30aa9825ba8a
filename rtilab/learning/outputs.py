"""How `classify` names its files when it is given several inputs."""

from collections.abc import Sequence
from pathlib import Path

from rtilab.core.files import PathLike
from rtilab.core.text import as_file_name


def prefixes(inputs: Sequence[PathLike]) -> list[str]:
    """Nothing for a single input; otherwise 001-NAME-, 002-NAME- and so on."""
    if len(inputs) == 1:
        return [""]
    return [f"{number:03d}-{as_file_name(Path(each).stem)}-" for number, each in enumerate(inputs, 1)]


def under_any_prefix(*names: str) -> list[str]:
    """Patterns for the files of an earlier run, however many inputs it had."""
    return [*names, *(f"[0-9][0-9][0-9]*-{name}" for name in names)]
