"""Read a capture folder."""

from pathlib import Path
from typing import Any

from rtilab.core.documents import read_document, validated
from rtilab.core.errors import RtilabError
from rtilab.stack.ambient import Ambient
from rtilab.stack.encoding import Encoding
from rtilab.stack.journal import FrameRecord, ShotRecord, StoredFile, read_journal
from rtilab.stack.manifest import Manifest
from rtilab.stack.opening import MANIFEST
from rtilab.stack.raw import UnknownRaw, is_raw, raw_layout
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
        """By index, in the order in which they were shot."""
        self.ambient: ShotRecord | None = None
        self.extras: list[StoredFile] = []
        """Journalled files that are not current frames."""
        self._latest: dict[int, ShotRecord] = {}
        self._catch_up()

    def _catch_up(self) -> None:
        for entry in read_journal(self.path / JOURNAL)[len(self.entries) :]:
            self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        self.entries.append(entry)
        event, place = entry["event"], f"{self.path / JOURNAL}, line {len(self.entries)}"
        # Other threads read `frames` while a capture runs, so it is replaced and never changed.
        if event == "frame":
            record = validated(FrameRecord, _only(entry, FrameRecord), place)
            if not 0 <= record.index < len(self.manifest.shots):
                raise RtilabError(f"{place}: the plan has no frame {record.index + 1}")
            self._latest[record.index] = record
            self.frames = self.frames | {record.index: record}
        elif event in ("ambient", "extra", "replaced"):
            shot = validated(ShotRecord, _only(entry, ShotRecord), place)
            self.extras += [shot, *shot.twins]
            if event == "ambient":
                self.ambient = shot
            elif event == "replaced" and isinstance(index := entry.get("index"), int):
                self._latest[index] = shot
        if event in ("replaced", "lost"):
            self.frames = {index: kept for index, kept in self.frames.items() if index != entry.get("index")}

    @property
    def missing(self) -> list[int]:
        """Indices of the shots that have no frame."""
        return [index for index in range(len(self.manifest.shots)) if index not in self.frames]

    @property
    def outcome(self) -> str | None:
        """How the last run ended; None if it was cut off or is still going."""
        last = self.entries[-1] if self.entries else {}
        return last.get("outcome") if last.get("event") == "finished" else None

    @property
    def is_complete(self) -> bool:
        """The last run ended well, with every shot there or with a map that had settled."""
        return self.outcome == "settled" or (self.outcome == "complete" and not self.missing)

    @property
    def stacked(self) -> list[int]:
        """Indices of the frames to analyse: those under white light if any, as bands cannot be compared."""
        bands = {index: self.manifest.shots[index].band for index in sorted(self.frames)}
        chosen = "white" if "white" in bands.values() else next(iter(bands.values()), None)
        return [index for index, band in bands.items() if band == chosen]

    def files_of(self, shot: ShotRecord) -> list[Path]:
        return [self.path / stored.file for stored in (shot, *shot.twins)]

    def stack(self, encoding: Encoding | None = None, only: int | None = None) -> Stack:
        """The frames saved so far, or `only` the latest one with that index."""
        shots = {i: self.frames[i] for i in self.stacked} if only is None else {only: self._latest[only]}
        if not shots:
            raise RtilabError(f"{self.path} holds no frames yet")
        files, notes = self._best_files([*shots.values(), *filter(None, [self.ambient])])
        if self.ambient:
            notes.append("the ambient frame was subtracted")
        if only is None and (others := len(self.frames) - len(shots)):
            band = self.manifest.shots[next(iter(shots))].band
            notes.append(f"only the frames under {band} light were used, and not the other {others}")
        if self.missing and not self.is_complete:
            notes.append(f"the capture lacks {len(self.missing)} of its planned frames")
        return Stack(
            self.path,
            tuple(files[: len(shots)]),
            self.manifest.lights.pick(list(shots)),
            common_info(files, encoding),
            self.manifest.scale_mm,
            tuple(notes),
            is_capture=True,
            steps=(Ambient(files[-1]),) if self.ambient else (),
            other_files=tuple(files[len(shots) :]),
        )

    def _best_files(self, shots: list[ShotRecord]) -> tuple[list[Path], list[str]]:
        """RAW twins if every shot has one, else the files in frames/; and a note of which."""
        plain = [self.path / shot.file for shot in shots]
        twins = [raw for shot in shots if (raw := next(filter(is_raw, self.files_of(shot)[1:]), None))]
        if len(twins) < len(shots):
            return plain, ["the RAW twins were not used: some frames have none"] if twins else []
        try:
            raw_layout(twins[0])
        except UnknownRaw as error:
            return plain, [f"the RAW twins were not used: {error}"]
        return twins, ["the RAW twins in extras/ were used"]


def _only(entry: dict[str, Any], model: type[StoredFile]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key in model.model_fields}
