"""What a report says of how the frames were made, and whether they are intact."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rtilab.acquire.look import read_exposure
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike, sha256
from rtilab.core.outputs import MANIFEST
from rtilab.core.threads import thread_map
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.journal import ShotRecord, StoredFile
from rtilab.stack.lights import angles
from rtilab.stack.manifest import Subject
from rtilab.stack.opening import open_stack
from rtilab.stack.stack import Stack
from rtilab.stack.subject import subject_of
from rtilab.stack.verify import altered_files, find_problems, seal_of

FEWEST_FRAMES = 3
_NUMBER_FORMS = {"aperture": "f/{:.2g}", "focal length": "{:.4g} mm", "level": "{:.3f}", "clipped": "{:.1%}"}
_LABELS = {"iso": "ISO", "max_on_s": "longest time lit, s"}
_TOLD_EVENTS = {
    "started": "Run started",
    "paused": "Paused",
    "fault": "Fault",
    "replaced": "Frame set aside",
    "lost": "Frame lost",
    "ambient": "Ambient frame taken",
    "edited": "Record edited",
    "finished": "Run ended",
}


@dataclass(frozen=True)
class Frame:
    number: int
    file: str
    azimuth: float
    elevation: float
    sha256: str
    checks: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Record:
    subject: Subject
    frames: list[Frame]
    settings: dict[str, dict[str, str]]
    """Tables of name and value, by heading."""
    created: str = ""
    """Empty unless the stack is a capture, whose checksums date from then."""
    problems: list[str] = field(default_factory=list)
    events: list[tuple[str, str]] = field(default_factory=list)
    other_files: list[tuple[str, str]] = field(default_factory=list)
    """Names and checksums of RAW twins, the ambient frame, the manifest, and other files if altered."""
    altered: dict[str, str] = field(default_factory=dict)
    is_sealed: bool = False
    """Whether the checksums cover the date, names and settings too."""


def opened_with_record(
    source: PathLike | Stack, given: Subject, reading: Mapping[str, Any]
) -> tuple[Stack, Record]:
    """Of a capture, only the frames that are intact, so that the page can tell of the others."""
    if isinstance(source, str | os.PathLike) and (Path(source) / MANIFEST).is_file():
        record = _capture_record(capture := CaptureFolder(Path(source)), given)
        return open_stack(_intact_part(capture, record), **reading), record
    stack = open_stack(source, **reading)
    return stack, _capture_record(CaptureFolder(stack.path), given) if stack.is_capture else _record(
        stack, given
    )


def _intact_part(capture: CaptureFolder, record: Record) -> Stack:
    def is_intact(shot: ShotRecord) -> bool:
        return not any(stored.file in record.altered for stored in (shot, *shot.twins))

    intact = {index: frame for index, frame in capture.frames.items() if is_intact(frame)}
    if (lost := len(capture.frames) - len(intact)) and len(intact) < FEWEST_FRAMES:
        raise RtilabError(
            f"{capture.path}: too few frames are intact: {some(record.problems, separator='; ')}"
        )
    capture.frames = intact
    capture.brackets = {index: tuple(filter(is_intact, each)) for index, each in capture.brackets.items()}
    capture.ambient = capture.ambient if capture.ambient and is_intact(capture.ambient) else None
    stack = capture.stack()
    return replace(
        stack, notes=(*stack.notes, *[f"altered or missing frames were left out: {lost}"] * bool(lost))
    )


def _record(stack: Stack, given: Subject) -> Record:
    if stack.arrays:
        sums = [hashlib.sha256(stack.read(index).data).hexdigest() for index in range(len(stack))]
    else:
        sums = thread_map(sha256, stack.frames, "Checking")
    azimuths, elevations = angles(stack.lights.directions)
    frames = [
        Frame(i + 1, path.name, azimuths[i], elevations[i], sums[i]) for i, path in enumerate(stack.frames)
    ]
    settings = {} if stack.arrays else {"Camera": dict(_flattened(read_exposure(stack.frames[0])))}
    return Record(given.over(subject_of(stack)), frames, settings)


def _capture_record(capture: CaptureFolder, given: Subject) -> Record:
    manifest, shots = capture.manifest, sorted(capture.frames.items())
    azimuths, elevations = angles(manifest.lights.directions)
    frames = [Frame(i + 1, s.file, azimuths[i], elevations[i], s.sha256, s.checks or {}) for i, s in shots]
    others: list[StoredFile] = [twin for _, shot in shots for twin in shot.twins]
    others += [capture.ambient, *capture.ambient.twins] if capture.ambient else []
    altered, seal = altered_files(capture), seal_of(capture)
    others += [stored for stored in capture.extras if stored.file in altered]
    sums = {stored.file: stored.sha256 for stored in others} | ({MANIFEST: seal} if seal else {})
    # The lights are listed frame by frame, and the analysis under its own heading.
    rig = {key: value for key, value in manifest.rig.items() if key not in ("format", "lights")}
    plan = {
        key: value
        for key, value in manifest.plan.items()
        if key not in ("format", "analysis", "object", "objects")
    }
    tables = {"Camera": manifest.camera, "Rig": rig, "Plan": plan}
    return Record(
        given.over(manifest.object).over(Subject(name=capture.path.resolve().name)),
        frames,
        {heading: dict(_flattened(table)) for heading, table in tables.items()},
        _readable_time(manifest.created),
        find_problems(capture, altered),
        [_event(entry) for entry in capture.entries if entry["event"] in _TOLD_EVENTS],
        list(sums.items()),
        altered,
        seal is not None,
    )


def _readable_time(stamp: str) -> str:
    return stamp[:19].replace("T", " ") + (
        " UTC" if stamp.endswith("+00:00") else stamp[19:].lstrip(".0123456789")
    )


def _event(entry: Mapping[str, Any]) -> tuple[str, str]:
    frame = f"frame {index + 1}" if isinstance(index := entry.get("index"), int) else ""
    details = [frame, *(str(entry.get(key) or "") for key in ("outcome", "reason", "message"))]
    text = ": ".join(filter(None, [_TOLD_EVENTS[entry["event"]], *details]))
    return _readable_time(str(entry.get("time", ""))), text


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        label = prefix + _LABELS.get(key, key).replace("_", " ")
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{label} ")
        elif text := as_text(value, key):
            yield label, text


def as_text(value: object, key: str = "") -> str:
    """A setting as a person would write it; empty if it is not set."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float() if key == "shutter":
            return f"1/{1 / value:.0f} s" if 0 < value < 0.3 else f"{value:g} s"
        case float():
            return _NUMBER_FORMS.get(key, "{:.6g}").format(value)
        case list() | tuple():
            return ", ".join(map(as_text, value))
        case Mapping():
            return "(" + ", ".join(" ".join(pair) for pair in _flattened(value)) + ")"
    return str(value)
