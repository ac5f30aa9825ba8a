"""`rtilab calibrate`: measure lights and scale, and store them with a rig or as a light list."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rtilab.acquire.profiles import bundled
from rtilab.acquire.rig import Rig, load_rig
from rtilab.acquire.setup.calibration_frames import light_numbers, placed_highlight, shoot_every_light
from rtilab.acquire.setup.calibration_result import LIGHT_LIST, CalibrationResult, result_of
from rtilab.acquire.setup.calibration_store import folder_calibration, measured_leds, store_with_rig
from rtilab.acquire.setup.check_picture import check_picture
from rtilab.acquire.setup.measure import Numbers, Targets, measure, numbers, scale_of
from rtilab.core.documents import write_document
from rtilab.core.errors import RtilabError
from rtilab.core.files import PathLike, check_output_folder, read_json, write_csv, write_durably, write_json
from rtilab.core.outputs import check_folder, check_outside_captures, filling
from rtilab.core.ownership import results_in
from rtilab.stack.encoding import named_encoding
from rtilab.stack.folder_calibration import FOLDER
from rtilab.stack.folder_calibration import NAME as CALIBRATION
from rtilab.stack.images import write_png
from rtilab.stack.light_list import format_lp
from rtilab.stack.lights import UNKNOWN, Lights
from rtilab.stack.opening import light_lists_in, open_frames, open_stack
from rtilab.stack.region import RegionLike, parse_region
from rtilab.stack.spheres.finding import Sphere
from rtilab.stack.stack import Stack

if TYPE_CHECKING:
    from rtilab.acquire.events import Subscriber

REFUSED = "check-refused.png"
FILES = ("check.png", LIGHT_LIST, "lights.csv", "summary.json", CALIBRATION)
# A refusal leaves the last good result, and the next good one removes its picture.
KIND, REFUSAL_KIND = "calibrate", "calibrate refusal"


def calibrate(
    stack: PathLike | Stack | None = None,
    out: PathLike | None = None,
    *,
    rig: PathLike | Rig | None = None,
    sphere: bool = True,
    circles: Sequence[Numbers] = (),
    highlights: Sequence[str | tuple[str | int, float, float]] = (),
    card: bool = False,
    white: RegionLike | None = None,
    chart: bool = False,
    length: Numbers | None = None,
    sphere_mm: float | None = None,
    focal_mm: float | None = None,
    encoding: str | None = None,
    on_event: "Subscriber | None" = None,
) -> CalibrationResult:
    """Measure directions from a mirror `sphere`, gains and white balance from a `card`, and the scale.

    Args:
        stack: Frames that show the targets. Without it, they are shot now on `rig`.
        out: A folder for the results. By default a plain folder keeps them, and gets a light list if it
            has none.
        rig: A profile of your own, beside which the calibration is stored.
        sphere: Whether to look for mirror balls.
        circles: Each ball's outline as `X,Y,R` in pixels, instead of finding it.
        highlights: `FRAME,X,Y` in pixels, for each frame whose highlight is placed by hand.
        card: Whether a flat matte card fills the frame.
        white: A grey rectangle, `X,Y,W,H` in pixels, which gives the colour.
        chart: Whether a ColorChecker gives the colour.
        length: `X1,Y1,X2,Y2,MM`: two points in pixels, and their distance in millimetres.
        sphere_mm: The largest ball's diameter in millimetres, which gives the scale.
        focal_mm: The 35 mm equivalent focal length; by default from EXIF.
        encoding: As for `open_stack`.
        on_event: Gets the runner's events while frames are shot.
    """
    given_scale = scale_of(length) if length else None
    given_circles = tuple(Sphere(*numbers(circle, "X,Y,R")) for circle in circles)
    targets = Targets(sphere, given_circles, card, sphere_mm, given_scale, focal_mm, chart=chart)
    targets = replace(targets, white=parse_region(white)) if white else targets
    _check_choices(targets, has_rig=rig is not None, has_stack=stack is not None)
    loaded = None if rig is None else _own_rig(rig)
    if loaded and not (sphere or card or white or chart):
        return CalibrationResult(None, given_scale, files=[store_with_rig(loaded, [], given_scale, None)])
    if out is not None:
        check_output_folder(out)
    if loaded:
        targets = replace(
            targets, scale_mm=given_scale or loaded.scale_mm, dome_radius_mm=loaded.dome_radius_mm
        )
    if isinstance(stack, Stack):
        if stack.arrays and out is None:
            raise RtilabError("a stack of arrays has no folder of its own: give `out`")
        frames = open_stack(stack, encoding=encoding)
    else:
        if stack is None:
            assert loaded
            stack = shoot_every_light(loaded, out, on_event)
        path = Path(stack)
        # A list that was measured here before is measured afresh.
        use_list = not (sphere and out is None and _has_own_list(path))
        frames = open_frames(path, named_encoding(encoding) if encoding else None, use_list=use_list)
    is_listed = frames.lights.are_known
    source = frames.path
    home = source.parent if source.is_file() else source
    # Among the frames, the results would replace the stack's list and pass for a frame.
    if (
        out is not None
        and frames.files
        and Path(out).resolve() in (home.resolve(), frames.frames[0].parent.resolve())
    ):
        out = None
    folder = Path(out or home / ("results/calibration" if frames.is_capture else FOLDER))
    check_folder(folder, KIND, FILES, frames.files)
    check_folder(folder, REFUSAL_KIND, [REFUSED])
    if not is_listed and out is None:
        check_outside_captures(source)
    labels = light_numbers(frames, loaded)
    if loaded:
        directions = np.array([loaded.leds[number - 1].direction for number in labels])
        frames = replace(
            frames, lights=Lights(directions, loaded.light_source, exposures=frames.lights.exposures)
        )
    has_directions = is_listed or loaded is not None
    if card and not (sphere or has_directions):
        raise RtilabError(f"{source} has no light list, so the card needs a sphere or `rig` to go with it")
    if highlights and not sphere:
        raise RtilabError("`sphere=False` contradicts `highlights`")
    placed = dict(placed_highlight(highlight, frames, labels) for highlight in highlights)
    measured = measure(frames, replace(targets, highlights=placed))
    picture = check_picture(measured, labels, frames.lights.directions if has_directions else None)
    if measured.is_trusted.mean() < 0.5:
        with filling(folder, REFUSAL_KIND) as scratch:
            write_png(scratch / REFUSED, picture)
        raise RtilabError(
            f"only {measured.is_trusted.sum()} of {len(frames)} frames show one clear highlight: see "
            f"{folder / REFUSED}, give `circles` if it is wrong, and use a glossy black ball in a dark room"
        )
    result = result_of(frames, measured, labels, has_directions)
    result.record["options"] = {
        "sphere": sphere,
        "circles": given_circles,
        "card": card,
        "sphere_mm": sphere_mm,
    }
    kept = np.flatnonzero(measured.is_trusted | has_directions)
    light_list = format_lp([frames.frames[i].name for i in kept], measured.lights.directions[kept])
    has_list = sphere or has_directions
    result.files.extend(folder / name for name in FILES if has_list or name != LIGHT_LIST)
    to_keep = folder_calibration(frames, measured, earlier=folder / CALIBRATION)
    with filling(folder, KIND, frames.files, also_replaces=REFUSAL_KIND) as scratch:
        write_png(scratch / "check.png", picture)
        if has_list:
            (scratch / LIGHT_LIST).write_bytes(light_list.encode())
        write_document(scratch / CALIBRATION, to_keep)
        write_csv(scratch / "lights.csv", result.rows)
        write_json(scratch / "summary.json", result.summary())
    if loaded:
        scale_mm = measured.scale_mm if length or sphere_mm else None
        result.files.append(
            store_with_rig(loaded, measured_leds(loaded, measured, labels), scale_mm, measured.colour)
        )
    elif sphere and not is_listed and out is None:
        write_durably(source / LIGHT_LIST, light_list.encode())
        result.files.append(source / LIGHT_LIST)
    elif sphere and is_listed and not frames.is_capture:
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
    if not (targets.sphere or targets.card or targets.scale_mm or targets.white or targets.chart):
        raise RtilabError(
            "`sphere=False` leaves nothing to measure: add `card`, `length`, `white` or `chart`"
        )
    if targets.white and targets.chart:
        raise RtilabError("`white` and `chart` both give the colour: choose one")


def _own_rig(rig: PathLike | Rig) -> Rig:
    loaded = load_rig(rig)
    if loaded.source is None or loaded.source in bundled("rig").values():
        raise RtilabError(
            f"rig {loaded.name} has no profile of your own to calibrate: write one with 'rtilab init'"
        )
    check_output_folder(loaded.folder)
    return loaded


def _has_own_list(folder: Path) -> bool:
    own, reported = folder / LIGHT_LIST, folder / FOLDER / LIGHT_LIST
    return (
        reported.is_file()
        and light_lists_in(folder) == [own]
        and LIGHT_LIST in results_in(reported.parent).get(KIND, {})
        and read_json(reported.with_name("summary.json")).get("listed_lights") == UNKNOWN
        and own.read_bytes() == reported.read_bytes()
    )
