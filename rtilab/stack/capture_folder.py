"""Read a capture folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.documents import read_document, validated
from rtilab.core.errors import RtilabError
from rtilab.core.outputs import MANIFEST
from rtilab.stack.ambient import Ambient
from rtilab.stack.colour import with_colour
from rtilab.stack.encoding import Encoding
from rtilab.stack.journal import BracketRecord, FrameRecord, ShotRecord, StoredFile, read_journal
from rtilab.stack.manifest import Manifest, shaded_shots
from rtilab.stack.merging import merged
from rtilab.stack.raw import UnknownRaw, is_raw, raw_layout
from rtilab.stack.stack import Stack, common_info

JOURNAL = "journal.jsonl"
LIGHT_LIST = "frames/lights.lp"
_BESIDE_RUNS = ("manifest", "edited", "shutter")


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
        self.brackets: dict[int, tuple[BracketRecord, ...]] = {}
        """The further exposures of those frames."""
        self.usual_shutter: str | None = None
        """The speed to go back to, if a run that was cut off may have left the camera at another."""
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
        elif event == "bracket":
            bracket = validated(BracketRecord, _only(entry, BracketRecord), place)
            self.extras += [bracket, *bracket.twins]
            self.brackets = self.brackets | {bracket.index: (*self.brackets.get(bracket.index, ()), bracket)}
        elif event == "shutter":
            self.usual_shutter = entry.get("usual")
        elif event in ("ambient", "extra", "replaced"):
            shot = validated(ShotRecord, _only(entry, ShotRecord), place)
            self.extras += [shot, *shot.twins]
            if event == "ambient":
                self.ambient = shot
            elif event == "replaced" and isinstance(index := entry.get("index"), int):
                self._latest[index] = shot
        if event in ("replaced", "lost"):
            self.frames = {index: kept for index, kept in self.frames.items() if index != entry.get("index")}
            self.brackets = {index: kept for index, kept in self.brackets.items() if index in self.frames}

    @property
    def missing(self) -> list[int]:
        """Indices of the shots that have no frame."""
        return [index for index in range(len(self.manifest.shots)) if index not in self.frames]

    @property
    def outcome(self) -> str | None:
        """How the last run ended; None if it was cut off or is still going."""
        last: dict[str, Any] = next(
            (each for each in reversed(self.entries) if each["event"] not in _BESIDE_RUNS), {}
        )
        return last.get("outcome") if last.get("event") == "finished" else None

    @property
    def is_complete(self) -> bool:
        """The last run ended well, with every shot there or with a map that had settled."""
        return self.outcome == "settled" or (self.outcome == "complete" and not self.missing)

    @property
    def stacked(self) -> list[int]:
        """Indices of the frames that analyses compare: those of the main band, or failing that the first."""
        bands = self._by_band()
        return bands.get(self.manifest.main_band) or next(iter(bands.values()), [])

    def _by_band(self) -> dict[str, list[int]]:
        bands: dict[str, list[int]] = {}
        for index in sorted(self.frames):
            bands.setdefault(self.manifest.shots[index].band, []).append(index)
        return bands

    def files_of(self, shot: ShotRecord) -> list[Path]:
        return [self.path / stored.file for stored in (shot, *shot.twins)]

    def stack(self, encoding: Encoding | None = None, only: int | None = None) -> Stack:
        """The frames saved so far, merged with their brackets; or `only` that frame, as last shot."""
        if not (indices := self.stacked if only is None else [only]):
            raise RtilabError(f"{self.path} holds no frames yet")
        stack = self._stack_of(indices, encoding, self.brackets if only is None else {})
        own = self.manifest.shots[indices[0]].band
        if (colour := self.manifest.colour) and own == "white" and stack.info.is_colour:
            stack = with_colour(stack, np.array(colour))
        bands = {
            band: self._stack_of(each, encoding, {}) for band, each in self._by_band().items() if band != own
        }
        is_short = self.missing and not self.is_complete
        notes = [f"the capture lacks {len(self.missing)} of its planned frames"] if is_short else []
        return replace(stack, bands=bands, notes=(*stack.notes, *notes))

    def _stack_of(
        self, indices: list[int], encoding: Encoding | None, brackets: dict[int, tuple[BracketRecord, ...]]
    ) -> Stack:
        others = [bracket for index in indices for bracket in brackets.get(index, ())]
        shots = [self.manifest.shots[index] for index in indices]
        # The ambient frame has the main band's exposure.
        ambient = (
            [self.ambient] if self.ambient and shots[0].exposure_s == self.manifest.main_exposure_s else []
        )
        records = [*(self._latest[index] for index in indices), *others, *ambient]
        files, notes = self._best_files(records)
        frames = dict(zip(indices, files, strict=False))
        stack = Stack(
            self.path,
            tuple(frames.values()),
            self.manifest.lights.pick(indices),
            common_info(files, encoding),
            self.manifest.scale_mm,
            (*notes, *["the ambient frame was subtracted"] * len(ambient)),
            is_capture=True,
            steps=(Ambient(files[-1]),) if ambient else (),
            other_files=(files[-1],) if ambient else (),
            checksums={
                self.path / each.file: each.sha256 for shot in records for each in (shot, *shot.twins)
            },
            # Any other frame may rightly be dark, or like its neighbour.
            is_checked=shots[0].band != self.manifest.main_band
            or indices[0] not in shaded_shots(self.manifest.shots),
        )
        exposures: dict[Path, dict[Path, float]] = {}
        for bracket, file in zip(others, files[len(indices) :], strict=False):
            exposures.setdefault(frames[bracket.index], {})[file] = bracket.ratio
        return merged(stack, exposures)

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
