"""What a report says of how the frames were made, and whether they are intact."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from rtilab.acquire.look import read_exposure
from rtilab.core.files import sha256
from rtilab.core.threads import thread_map
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.lights import angles
from rtilab.stack.stack import Stack
from rtilab.stack.verify import find_problems

_NUMBER_FORMS = {"aperture": "f/{:.2g}", "focal length": "{:.4g} mm", "level": "{:.3f}", "clipped": "{:.1%}"}
_LABELS = {"iso": "ISO", "max_on_s": "longest time lit, s"}
_TOLD_EVENTS = {
    "started": "Run started",
    "paused": "Paused",
    "fault": "Fault",
    "replaced": "Frame set aside",
    "lost": "Frame lost",
    "ambient": "Ambient frame taken",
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
    name: str
    notes: str
    frames: list[Frame]
    settings: dict[str, dict[str, str]]
    """Tables of name and value, by heading."""
    created: str = ""
    """Empty unless the stack is a capture, whose checksums date from then."""
    problems: list[str] = field(default_factory=list)
    events: list[tuple[str, str]] = field(default_factory=list)
    other_files: list[tuple[str, str]] = field(default_factory=list)
    """Names and checksums of RAW twins and the ambient frame."""


def read_record(stack: Stack, name: str | None, notes: str | None) -> Record:
    if stack.is_capture:
        return _capture_record(CaptureFolder(stack.path), name, notes)
    if stack.arrays:
        sums = [hashlib.sha256(stack.read(index).data).hexdigest() for index in range(len(stack))]
    else:
        sums = thread_map(sha256, stack.frames, "Checking")
    azimuths, elevations = angles(stack.lights.directions)
    frames = [
        Frame(i + 1, path.name, azimuths[i], elevations[i], sums[i]) for i, path in enumerate(stack.frames)
    ]
    folder = stack.path.resolve() if stack.path.is_dir() else stack.path.resolve().parent
    settings = {} if stack.arrays else {"Camera": dict(_flattened(read_exposure(stack.frames[0])))}
    return Record(name or (stack.path if stack.arrays else folder).name, notes or "", frames, settings)


def _capture_record(capture: CaptureFolder, name: str | None, notes: str | None) -> Record:
    manifest, shots = capture.manifest, sorted(capture.frames.items())
    azimuths, elevations = angles(manifest.lights.directions)
    frames = [Frame(i + 1, s.file, azimuths[i], elevations[i], s.sha256, s.checks or {}) for i, s in shots]
    others = [twin for _, shot in shots for twin in shot.twins]
    others += [capture.ambient, *capture.ambient.twins] if capture.ambient else []
    # The lights are listed frame by frame, and the analysis under its own heading.
    rig = {key: value for key, value in manifest.rig.items() if key not in ("format", "lights")}
    plan = {
        key: value
        for key, value in manifest.plan.items()
        if key not in ("format", "analysis", "object", "objects")
    }
    tables = {"Camera": manifest.camera, "Rig": rig, "Plan": plan}
    return Record(
        name or manifest.object.name or capture.path.resolve().name,
        manifest.object.notes if notes is None else notes,
        frames,
        {heading: dict(_flattened(table)) for heading, table in tables.items()},
        _readable_time(manifest.created),
        find_problems(capture),
        [_event(entry) for entry in capture.entries if entry["event"] in _TOLD_EVENTS],
        [(stored.file, stored.sha256) for stored in others],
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
