"""What is asked of a worker, and what it leaves in an item's folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rtilab.core.documents import Document, FormatOne, validated
from rtilab.core.errors import RtilabError

RECORD = "item.json"
THUMBNAIL = "thumbnail.jpg"
SCRATCH = ".unfinished"


@dataclass(frozen=True)
class Job:
    """Plain data with absolute paths, to be sent to another process or machine."""

    analysis: str
    options: dict[str, Any]
    rtilab: str
    settings: str
    source: str
    files: list[str]
    stamp: str
    known_content: str | None
    """If the files still have this content, the result in `folder` stands."""
    out: str
    folder: str
    is_large: bool
    timeout: float | None


class Share(Document):
    name: str
    share: float
    colour: str
    area_mm2: float | None = None
    share_uncertainty: float | None = None
    aside: bool = False
    appearance: str | None = None
    description: str | None = None


class Findings(Document):
    values: dict[str, float | int | str | None]
    """The item's cells in the table."""
    classes: tuple[Share, ...] = ()
    notes: tuple[str, ...] = ()
    name: str = ""
    accession: str = ""
    """From the object's record."""
    altered: tuple[str, ...] = ()
    """What in a capture is not as it was saved."""


class Record(Document):
    format: FormatOne = 1
    settings: str
    """Digest of the analysis, the version, the options and the files that they name."""
    stamp: str
    content: str
    outputs: dict[str, int]
    """The size of each file written."""
    findings: Findings


def whole_record(folder: Path) -> Record | None:
    """The record of the result in `folder`, unless it or any output is missing or damaged."""
    try:
        record = validated(Record, json.loads((folder / RECORD).read_bytes()))
        is_whole = all((folder / name).stat().st_size == size for name, size in record.outputs.items())
    except (OSError, ValueError, RecursionError, RtilabError):
        return None
    return record if is_whole else None
