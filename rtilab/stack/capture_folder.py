"""Read a capture folder."""

from pathlib import Path
from typing import Any

from rtilab.core.documents import read_document, validated
from rtilab.core.errors import RtilabError
from rtilab.stack.encoding import Encoding
from rtilab.stack.journal import FrameRecord, StoredFile, read_journal
from rtilab.stack.manifest import Manifest
from rtilab.stack.opening import MANIFEST
from rtilab.stack.stack import Stack, common_info

JOURNAL = "journal.jsonl"
LIGHT_LIST = "frames/lights.lp"


class CaptureFolder:
    """The manifest, and what the journal says is on disk."""

    def __init__(self, path: Path) -> None:
        if not (path / MANIFEST).is_file():
            raise RtilabError(f"{path} is not a capture folder: it has no {MANIFEST}")
        self.path = path
        self.manifest = read_document(Manifest, path / MANIFEST)
        self.entries: list[dict[str, Any]] = []
        self.frames: dict[int, FrameRecord] = {}
        self.extras: list[StoredFile] = []
        """Journalled files that are not current frames."""
        for entry in read_journal(path / JOURNAL):
            self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        self.entries.append(entry)
        place = f"{self.path / JOURNAL}, line {len(self.entries)}"
        if entry["event"] == "frame":
            record = validated(FrameRecord, _only(entry, FrameRecord), place)
            if not 0 <= record.index < len(self.manifest.shots):
                raise RtilabError(f"{place}: the plan has no frame {record.index + 1}")
            self.frames[record.index] = record
        elif entry["event"] in ("replaced", "extra"):
            self.extras.append(validated(StoredFile, _only(entry, StoredFile), place))
        if entry["event"] in ("replaced", "lost") and (old := self.frames.pop(entry.get("index", -1), None)):
            self.extras.extend(old.twins)

    @property
    def missing(self) -> list[int]:
        """Indices of the shots that have no frame."""
        return [index for index in range(len(self.manifest.shots)) if index not in self.frames]

    @property
    def is_complete(self) -> bool:
        """Every shot is there, or the plan ended early because the map had settled."""
        last = self.entries[-1] if self.entries else {}
        return not self.missing or (last.get("event"), last.get("outcome")) == ("finished", "settled")

    def stack(self, encoding: Encoding | None = None, only: int | None = None) -> Stack:
        """The frames saved so far, or `only` the one with that index."""
        if not self.frames:
            raise RtilabError(f"{self.path} holds no frames yet")
        indices = sorted(self.frames) if only is None else [only]
        frames = tuple(self.path / self.frames[index].file for index in indices)
        notes = () if self.is_complete else (f"the capture lacks {len(self.missing)} of its planned frames",)
        lights, info = self.manifest.lights.pick(indices), common_info(frames, encoding)
        return Stack(self.path, frames, lights, info, self.manifest.scale_mm, notes, is_capture=True)


def _only(entry: dict[str, Any], model: type[StoredFile]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key in model.model_fields}
