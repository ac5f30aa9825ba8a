"""`rtilab calibrate`: measure lights and scale, and store them with a rig or as a light list."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rtilab.acquire.calibration import Calibration, MeasuredLed, calibration_file
from rtilab.acquire.profiles import bundled
from rtilab.acquire.rig import Rig, load_rig
from rtilab.acquire.setup.check_picture import check_picture
from rtilab.acquire.setup.highlights import TRUSTED
from rtilab.acquire.setup.measure import Measurement, Numbers, Targets, measure, numbers, scale_of
from rtilab.acquire.setup.mirror import degrees_between
from rtilab.core.documents import write_document
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike, check_output_folder, write_csv, write_durably, write_json
from rtilab.core.outputs import check_folder, check_outside_captures, filling
from rtilab.core.version import VERSION
from rtilab.shape.spheres import Sphere
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.encoding import named_encoding
from rtilab.stack.images import write_png
from rtilab.stack.journal import now
from rtilab.stack.light_list import MAX_LIGHTS, format_lp
from rtilab.stack.lights import Lights, angles
from rtilab.stack.matching import images_in, natural_order
from rtilab.stack.opening import MANIFEST, light_lists_in, open_stack
from rtilab.stack.stack import Stack, common_info

if TYPE_CHECKING:
    from rtilab.acquire.events import Subscriber

LIGHT_LIST, REFUSED = "lights.lp", "check-refused.png"
FILES = ("check.png", LIGHT_LIST, "lights.csv", "summary.json")
# A refusal leaves the last good result, and the next good one removes its picture.
KIND, REFUSAL_KIND = "calibrate", "calibrate refusal"
# More than a drawing is usually out by: the lights are probably wired in another order.
FAR_MOVED_DEG = 15


@dataclass(frozen=True, eq=False)
class CalibrationResult:
    lights: Lights | None
    """None if only the scale was given."""
    scale_mm: float | None
    rows: list[dict[str, Any]] = field(default_factory=list)
    """One for each light: direction, confidence, degrees from the listed direction, and gain."""
    spheres: list[Sphere] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    record: dict[str, object] = field(default_factory=dict)

    def summary(self) -> dict[str, object]:
        return {
            "format": 1,
            "rtilab": VERSION,
            **self.record,
            "scale_mm": self.scale_mm,
            "spheres": [sphere._asdict() for sphere in self.spheres],
            "lights": self.rows,
            "notes": self.notes,
            "files": list(map(str, self.files)),
        }


def calibrate(
    stack: PathLike | Stack | None = None,
    out: PathLike | None = None,
    *,
    rig: PathLike | Rig | None = None,
    sphere: bool = True,
    circles: Sequence[Numbers] = (),
    card: bool = False,
    length: Numbers | None = None,
    sphere_mm: float | None = None,
    focal_mm: float | None = None,
    encoding: str | None = None,
    on_event: "Subscriber | None" = None,
) -> CalibrationResult:
    """Measure directions from a mirror `sphere`, gains from a white `card`, and the scale.

    With a `rig` the result is stored beside its profile, and the frames are shot now unless a `stack` is
    given. A folder of photographs with no light list gets one. `circles` are `X,Y,R`, `length` is
    `X1,Y1,X2,Y2,MM`, and `focal_mm` is the 35 mm equivalent.
    """
    given_scale = scale_of(length) if length else None
    given_circles = tuple(Sphere(*numbers(circle, "X,Y,R")) for circle in circles)
    targets = Targets(sphere, given_circles, card, sphere_mm, given_scale, focal_mm)
    _check_choices(targets, has_rig=rig is not None, has_stack=stack is not None)
    loaded = None if rig is None else _own_rig(rig)
    if loaded and not (sphere or card):
        return CalibrationResult(None, given_scale, files=[_store(loaded, [], given_scale)])
    if out is not None:
        check_output_folder(out)
    if loaded:
        targets = replace(
            targets, scale_mm=given_scale or loaded.scale_mm, dome_radius_mm=loaded.dome_radius_mm
        )
    if isinstance(stack, Stack):
        if stack.arrays and out is None:
            raise RtilabError("a stack of arrays has no folder of its own: give `out`")
        frames, is_listed = open_stack(stack, encoding=encoding), True
    else:
        frames, is_listed = _open(
            Path(stack) if stack is not None else _shoot(loaded, out, on_event), encoding
        )
    source = frames.path
    home = source.parent if source.is_file() else source
    # Among the frames, the results would replace the stack's list and pass for a frame.
    if (
        out is not None
        and frames.files
        and Path(out).resolve() in (home.resolve(), frames.frames[0].parent.resolve())
    ):
        out = None
    folder = Path(out or home / ("results/calibration" if frames.is_capture else "calibration"))
    check_folder(folder, KIND, FILES, frames.files)
    check_folder(folder, REFUSAL_KIND, [REFUSED])
    if not is_listed and out is None:
        check_outside_captures(source)
    labels = _light_numbers(frames, loaded)
    if loaded:
        directions = np.array([loaded.leds[number - 1].direction for number in labels])
        frames = replace(frames, lights=Lights(directions, loaded.light_source))
    has_directions = is_listed or loaded is not None
    if not (sphere or has_directions):
        raise RtilabError(f"{source} has no light list, so the card needs a sphere or `rig` to go with it")
    measured = measure(frames, targets, has_directions=has_directions)
    picture = check_picture(measured, labels, frames.lights.directions if has_directions else None)
    if measured.is_trusted.mean() < 0.5:
        with filling(folder, REFUSAL_KIND) as scratch:
            write_png(scratch / REFUSED, picture)
        raise RtilabError(
            f"only {measured.is_trusted.sum()} of {len(frames)} frames show one clear highlight: see "
            f"{folder / REFUSED}, give `circles` if it is wrong, and use a glossy black ball in a dark room"
        )
    result = _result(frames, measured, labels, has_directions)
    result.record["options"] = {
        "sphere": sphere,
        "circles": given_circles,
        "card": card,
        "sphere_mm": sphere_mm,
    }
    kept = np.flatnonzero(measured.is_trusted | has_directions)
    light_list = format_lp([frames.frames[i].name for i in kept], measured.lights.directions[kept])
    result.files.extend(folder / name for name in FILES)
    with filling(folder, KIND, frames.files, also_replaces=REFUSAL_KIND) as scratch:
        write_png(scratch / "check.png", picture)
        (scratch / LIGHT_LIST).write_text(light_list, encoding="utf-8")
        write_csv(scratch / "lights.csv", result.rows)
        write_json(scratch / "summary.json", result.summary())
    if loaded:
        scale_mm = measured.scale_mm if length or sphere_mm else None
        result.files.append(_store(loaded, _measured_leds(loaded, measured, labels), scale_mm))
    elif not is_listed and out is None:
        write_durably(source / LIGHT_LIST, light_list.encode())
        result.files.append(source / LIGHT_LIST)
    elif is_listed and not frames.is_capture:
        result.notes.append(f"the stack keeps its own light list; the measured one is {folder / LIGHT_LIST}")
    return result


def _check_choices(targets: Targets, *, has_rig: bool, has_stack: bool) -> None:
    if not (has_rig or has_stack):
        raise RtilabError("give a folder of photographs, or `rig` to shoot them now")
    for name, value in (("`sphere_mm`", targets.sphere_mm), ("`focal_mm`", targets.focal_mm)):
        if value is not None and not 0 < value < math.inf:
            raise RtilabError(f"{name} must be above 0, not {value:g}")
    if targets.sphere_mm and targets.scale_mm:
        raise RtilabError("`length` and `sphere_mm` both give the scale: choose one")
    if not targets.sphere and (targets.circles or targets.sphere_mm):
        raise RtilabError("`sphere=False` contradicts `circles` and `sphere_mm`")
    if not (targets.sphere or targets.card or (targets.scale_mm and has_rig)):
        raise RtilabError("`sphere=False` leaves nothing to measure: add `card=True`, or `length` with `rig`")


def _own_rig(rig: PathLike | Rig) -> Rig:
    loaded = load_rig(rig)
    if loaded.source is None or loaded.source in bundled("rig").values():
        raise RtilabError(
            f"rig {loaded.name} has no profile of your own to calibrate: write one with 'rtilab init'"
        )
    check_output_folder(loaded.folder)
    return loaded


def _shoot(rig: Rig | None, out: PathLike | None, on_event: "Subscriber | None") -> Path:
    from rtilab.acquire.capture import capture
    from rtilab.acquire.plan import Plan
    from rtilab.acquire.session import folder_for

    assert rig is not None
    folder = folder_for(Path(out) if out else rig.folder / "calibrations", rig.name)
    try:
        return capture(
            Plan(name="calibration", dome=True, segment=False),
            rig,
            folder,
            name="calibration",
            on_event=on_event,
        ).folder
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()


def _open(path: Path, encoding: str | None) -> tuple[Stack, bool]:
    """The frames, and whether they came with directions."""
    if not path.is_dir() or (path / MANIFEST).is_file() or light_lists_in(path):
        return open_stack(path, encoding=encoding), True
    frames = tuple(natural_order(images_in(path)))
    if not 0 < len(frames) <= MAX_LIGHTS:
        raise RtilabError(f"{path} holds {len(frames)} images; 1 to {MAX_LIGHTS} are supported")
    overhead = Lights(np.tile([0.0, 0, 1], (len(frames), 1)), "none")
    return Stack(
        path, frames, overhead, common_info(frames, named_encoding(encoding) if encoding else None)
    ), False


def _light_numbers(stack: Stack, rig: Rig | None) -> list[int]:
    """The rig's number for each frame's LED."""
    if stack.is_capture:
        folder = CaptureFolder(stack.path)
        lights = [folder.manifest.shots[index].light for index in folder.stacked]
        if rig and (max(lights) > len(rig.leds) or folder.manifest.rig.get("name") != rig.name):
            raise RtilabError(
                f"{stack.path} was shot on rig {folder.manifest.rig.get('name')}, not this {rig.name}"
            )
        return lights
    if rig is None:
        return list(range(1, len(stack) + 1))
    white = [number for number, led in enumerate(rig.leds, 1) if led.band == "white"]
    if len(stack) != len(white):
        raise RtilabError(
            f"{stack.path} has {len(stack)} frames, but rig {rig.name} has {len(white)} white lights"
        )
    in_order = natural_order(list(stack.frames))
    return [white[in_order.index(frame)] for frame in stack.frames]


def _result(
    stack: Stack, measured: Measurement, labels: list[int], has_directions: bool
) -> CalibrationResult:
    lights, confidence, notes = measured.lights, measured.confidence, list(stack.notes)
    azimuth, elevation = angles(lights.directions)
    moved = degrees_between(lights.directions, stack.lights.directions)
    columns = {
        "azimuth": azimuth,
        "elevation": elevation,
        "confidence": confidence,
        "moved": moved if has_directions and confidence is not None else None,
        "gain": lights.gains,
    }
    rows = [
        {"light": label, "file": frame.name}
        | {name: round(float(values[i]), 3) for name, values in columns.items() if values is not None}
        for i, (label, frame) in enumerate(zip(labels, stack.frames, strict=True))
    ]
    if doubtful := [stack.frames[i].name for i in np.flatnonzero(~measured.is_trusted)]:
        outcome = "the listed direction is kept" if has_directions else f"left out of {LIGHT_LIST}"
        notes.append(f"no clear highlight in {some(doubtful)}: {outcome}")
    if has_directions and np.median(moved) > FAR_MOVED_DEG:
        notes.append(
            f"the lights are about {np.median(moved):.0f}° from where they were listed: "
            "the camera is turned, or the LEDs are wired in another order"
        )
    record: dict[str, object] = {
        "stack": str(stack.path),
        "encoding": stack.info.encoding.name,
        "listed_lights": stack.lights.source,
        "focal_px": measured.focal_px,
    }
    spheres = [view.sphere for view in measured.views]
    return CalibrationResult(lights, measured.scale_mm, rows, spheres, notes, record=record)


def _measured_leds(rig: Rig, measured: Measurement, labels: list[int]) -> list[dict[str, Any]]:
    lights, leds, level = measured.lights, [], 1.0
    earlier = [rig.leds[number - 1].gain for number in labels]
    if lights.gains is not None and all(earlier):
        # Gains are relative, so those of a few lights must stay level with the others'.
        level = float(np.median(np.array(earlier)))
    for index, (azimuth, elevation) in enumerate(zip(*angles(lights.directions), strict=True)):
        led: dict[str, Any] = {"address": rig.leds[labels[index] - 1].address}
        if measured.confidence is not None and (confidence := measured.confidence[index]) >= TRUSTED:
            led |= {
                "azimuth": round(azimuth, 2),
                "elevation": round(elevation, 2),
                "confidence": round(confidence, 2),
            }
        if lights.gains is not None and lights.falloff is not None:
            led |= {
                "gain": round(level * lights.gains[index], 4),
                "falloff": lights.falloff[index].round(4).tolist(),
            }
        leds.append(led)
    return leds


def _store(rig: Rig, leds: list[dict[str, Any]], scale_mm: float | None) -> Path:
    """Add to the rig's calibration; what was not measured again stays."""
    assert rig.source
    old = rig.calibration or Calibration(rtilab=VERSION, created="")
    by_address = {light.address: light.model_dump() for light in old.lights}
    for led in leds:
        by_address[led["address"]] = by_address.get(led["address"], {}) | led
    lights = tuple(MeasuredLed(**by_address[address]) for address in sorted(by_address))
    calibration = Calibration(rtilab=VERSION, created=now(), scale_mm=scale_mm or old.scale_mm, lights=lights)
    write_document(path := calibration_file(rig.source), calibration)
    return path
