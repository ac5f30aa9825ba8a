"""Open whatever a user calls a stack."""

import os
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath
from typing import Any

from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError, some
from rtilab.core.files import PathLike
from rtilab.core.outputs import MANIFEST
from rtilab.stack.brackets import merge_brackets
from rtilab.stack.colour import chart_correction, white_balance, with_colour
from rtilab.stack.encoding import Encoding, named_encoding
from rtilab.stack.exif import relative_exposures
from rtilab.stack.folder_calibration import calibrated, calibration_in, with_directions
from rtilab.stack.images import IMAGE_SUFFIXES
from rtilab.stack.light_list import MAX_LIGHTS, read_light_list
from rtilab.stack.lights import Lights
from rtilab.stack.matching import images_in, pair_with_images
from rtilab.stack.options import StackOptions
from rtilab.stack.ordering import frames_among, shooting_order
from rtilab.stack.region import region_in_frame
from rtilab.stack.stack import Choices, Stack, inspect_frames

FEWEST_UNLISTED = 3


def open_stack(source: PathLike | Stack, **options: Any) -> Stack:
    """Open the frames and their lights. The pixels are checked when they are first read.

    Parameters
    ----------
    source : path or Stack
        A capture folder, a folder of images or a light list.
    encoding : str, optional
        "srgb", "linear" or a gamma such as "2.2", in place of what the files say.
    scale : float, optional
        Millimetres per pixel.
    skip : str or sequence of str, optional
        Names or patterns of frames to leave out.
    calibration : path, optional
        Another folder's calibration.yaml.
    white : (x, y, width, height), optional
        A white or grey patch to make neutral, in pixels from the top left corner.
    chart : bool
        Correct the colour by a 24-patch ColorChecker in the frame.
    no_align : bool
        Take the frames as they lie, even if they moved.
    trust_lights : bool
        Use the lights even if they do not fit the pictures.

    Returns
    -------
    Stack
        N frames, whose `lights.directions` are (N, 3) unit vectors: x right, y up, z to the camera.
    """
    given = validated(StackOptions, options)
    forced = named_encoding(given.encoding) if given.encoding else None
    if not isinstance(source, Stack | str | os.PathLike):
        raise RtilabError(f"a stack is a path or a Stack, not {type(source).__name__}; see Stack.from_arrays")
    if given.white and given.chart:
        raise RtilabError("`white` and `chart` both correct the colour: choose one")
    calibration = given.calibration
    if isinstance(source, Stack):
        stack = replace(source, info=replace(source.info, encoding=forced)) if forced else source
        stack = _skipping(stack, given.skip)
    else:
        # The order of a calibration's lights counts every frame that was shot.
        is_by_order = calibration and Path(source).is_dir() and not light_lists_in(Path(source))
        stack = open_frames(Path(source), forced, () if is_by_order else given.skip)
        if not stack.is_capture:
            calibration = calibration or calibration_in(
                stack.path if stack.path.is_dir() else stack.path.parent
            )
        if calibration and not stack.lights.are_known:
            stack = with_directions(stack, calibration)
        stack = _skipping(stack, given.skip) if is_by_order else stack
    was = stack.choices
    choices = Choices(given.no_align or was.no_align, given.trust_lights or was.trust_lights)
    stack = stack if choices == was else replace(stack, choices=choices)
    if not (stack.lights.are_known or isinstance(source, Stack)):
        from rtilab.stack.spheres.lighting import with_sphere_lights

        stack = with_sphere_lights(stack)
    stack = calibrated(stack, calibration) if calibration else stack
    return _with_true_colour(replace(stack, scale_mm=given.scale) if given.scale else stack, given)


def _with_true_colour(stack: Stack, given: StackOptions) -> Stack:
    if given.white:
        patch = region_in_frame(given.white, stack.info.width, stack.info.height)
        matrix, note = white_balance(stack, patch), f"white was balanced on {','.join(map(str, patch))}"
    elif given.chart:
        matrix, left = chart_correction(stack)
        note = f"colour was corrected by the ColorChecker, whose patches now err by ΔE2000 {left:.1f}"
    else:
        return stack
    return with_colour(stack.checked(), matrix).noting(note)


def light_lists_in(folder: Path) -> list[Path]:
    """The folder's .lp files, or failing that its .dome files."""
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    lp, dome = ([path for path in files if path.suffix.lower() == suffix] for suffix in (".lp", ".dome"))
    return lp or dome


def open_frames(
    path: Path, encoding: Encoding | None = None, skip: tuple[str, ...] = (), *, use_list: bool = True
) -> Stack:
    """The frames in shooting order, with no folder's calibration. Without a list, the lights are unknown."""
    if not path.exists():
        raise RtilabError(f"{path} does not exist")
    if (path / MANIFEST).is_file():
        from rtilab.stack.capture_folder import CaptureFolder

        return _skipping(CaptureFolder(path).stack(encoding), skip)
    if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
        raise RtilabError(f"{path} is one image; give the folder that holds the frames and their light list")
    lists = [path] if path.is_file() else light_lists_in(path) if use_list else []
    if len(lists) > 1:
        raise RtilabError(f"{path} holds several light lists ({some([p.name for p in lists])}); name one")
    if lists:
        pairing = pair_with_images(listed := read_light_list(lists[0]))
        # In name order, a result does not depend on the order of the rows.
        order = shooting_order([str(frame) for frame in pairing.paths])
        frames, lights = (
            [pairing.paths[i] for i in order],
            listed.lights.pick([pairing.rows[i] for i in order]),
        )
        notes, width_mm = [*listed.notes, *pairing.notes], listed.image_width_mm
    else:
        frames, notes = _unlisted_frames(path)
        lights, width_mm = Lights.unknown(len(frames)), None
    # A frame that is skipped may be damaged, so it is not even inspected.
    skipped = _named(frames, skip)
    kept = [index for index in range(len(frames)) if index not in skipped]
    infos = inspect_frames([frames[index] for index in kept], encoding)
    scale = width_mm / infos[0].width if width_mm else None
    stack = Stack(path, tuple(frames), lights, infos[0], scale, tuple(notes), other_files=tuple(lists))
    stack = stack.without(dict.fromkeys(skipped, "skipped"))
    stack = merge_brackets(stack) if lists else stack
    by_frame = {frames[index]: info.exposure for index, info in zip(kept, infos, strict=True)}
    if (exposures := relative_exposures([by_frame[frame] for frame in stack.frames])) is None:
        return stack
    return replace(stack, lights=replace(stack.lights, exposures=exposures)).noting(
        f"the EXIF has exposures that differ by up to {exposures.max() / exposures.min():.2g} times, "
        "which were divided out"
    )


def _unlisted_frames(folder: Path) -> tuple[list[Path], list[str]]:
    frames = frames_among(images := images_in(folder))
    if not FEWEST_UNLISTED <= len(frames) <= MAX_LIGHTS:
        raise RtilabError(
            f"{folder} holds no light list (.lp or .dome) and is not a capture folder; without one, "
            f"a stack is {FEWEST_UNLISTED} to {MAX_LIGHTS} images, not {len(frames)}"
        )
    strays = [image.name for image in images if image not in frames]
    return frames, [f"not taken for frames: {some(strays)}"] if strays else []


def _named(frames: Sequence[Path], names: tuple[str, ...]) -> set[int]:
    """By file name, with or without its extension, or by a pattern such as `*_test.jpg`."""
    chosen: set[int] = set()
    for name in names:
        wanted = PureWindowsPath(name.strip()).name.casefold()
        found = {
            index
            for index, frame in enumerate(frames)
            if wanted in (frame.name.casefold(), frame.stem.casefold())
            or fnmatchcase(frame.name.casefold(), wanted)
        }
        if not found and "," not in name:
            raise RtilabError(
                f"`skip` names no frame: '{name}' is not among {some([f.name for f in frames], 4)}"
            )
        chosen |= found or _named(frames, tuple(name.split(",")))
    if len(chosen) == len(frames):
        raise RtilabError("`skip` leaves no frame")
    return chosen


def _skipping(stack: Stack, names: tuple[str, ...]) -> Stack:
    return stack.without(dict.fromkeys(_named(stack.frames, names), "skipped"))
